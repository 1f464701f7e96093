"""Lanes spread evenly over the replicas that can work."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from floorline_runtime import balancer, lanes
from floorline_runtime.faults import DependencyFault
from floorline_runtime.shares import plan_handovers
from tests.support.waiting import until

KEYS = [f"key {n}" for n in range(7)]
UNREACHABLE = DependencyFault.unreachable("mqtt")
REFUSED = DependencyFault.login_refused("mqtt", "FLOORLINE_MQTT_URL")


@given(st.dictionaries(st.integers(1, 20), st.integers(0, 30), min_size=1, max_size=6))
def test_a_plan_evens_the_load_and_then_moves_nothing(held):
    plan, after = plan_handovers(held), Counter(held)
    for giver, taker in plan:
        after[giver] -= 1
        after[taker] += 1
    assert max(after.values()) - min(after.values()) <= 1
    assert not {giver for giver, _ in plan} & {taker for _, taker in plan}
    assert plan_handovers(after) == []
    assert plan_handovers(dict(reversed(held.items()))) == plan


class Replica:
    """Works on each of its keys for as long as it may. `fault` is that of its own broker connection."""

    def __init__(self, working, fault):
        self.fault, self._working = fault, working

    def wire(self, runtime):
        async def all_keys():
            return KEYS

        self.runtime, self.lanes = runtime, runtime.lanes("test", self._work, all_keys)
        runtime.health.depends_on("mqtt", lambda: self.fault)

    async def _work(self, lane):
        self._working.append((lane.key, +1))
        while lane.active:
            await lane.pause(60)
        self._working.append((lane.key, -1))


@pytest.fixture
async def add_replica(site, monkeypatch):
    monkeypatch.setattr(balancer, "_EVERY_SEC", 0.2)
    monkeypatch.setattr(balancer, "_GRACE_SEC", 0.5)
    monkeypatch.setattr(lanes, "_SETTLED_SEC", 0)
    working = []

    async def add(fault=None):
        replica = Replica(working, fault)
        await site.play("hook-runner", replica.wire, lease_timeout_sec=10)
        return replica

    yield add
    workers = Counter()
    for key, change in working:
        workers[key] += change
        assert workers[key] <= 1


def loads(*replicas):
    return [len(replica.lanes.running) for replica in replicas]


async def test_lanes_spread_to_new_replicas_and_leave_those_that_cannot_work(add_replica):
    first = await add_replica()
    await until(lambda: loads(first) == [7])
    second, third = await add_replica(), await add_replica()
    await until(lambda: sorted(loads(first, second, third)) == [2, 2, 3])

    first.fault = UNREACHABLE
    await until(lambda: sorted(loads(second, third)) == [3, 4])
    assert loads(first) == [0]

    first.fault = None
    await second.runtime.workers.drain(5)
    await until(lambda: sorted(loads(first, third)) == [3, 4])


async def test_while_the_server_is_down_for_all_only_a_refused_login_holds_nothing(add_replica):
    refused, cut_off = await add_replica(REFUSED), await add_replica(UNREACHABLE)
    await until(lambda: loads(refused, cut_off) == [0, 7])

    refused.fault = None
    await until(lambda: loads(refused, cut_off) == [7, 0])
    refused.fault = cut_off.fault = REFUSED
    await until(lambda: loads(refused, cut_off) == [0, 0])
    assert await refused.runtime.db.values("SELECT name FROM leases WHERE holder IS NOT NULL") == []
