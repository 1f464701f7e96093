"""200 routes with random faults, while the leader is killed and frozen."""

import asyncio
import random
from collections import Counter
from functools import partial

import pytest

from floorline_contracts import mqtt
from tests.line_gateway.lines import STATIONS, line
from tests.line_gateway.plant import running
from tests.support.waiting import until

ROUTES = 200
QUICK = {"lease_timeout_sec": 3, "command_expiry_sec": 6, "gap_after_sec": 3}
# With few places the routes would go one round trip at a time, which takes minutes on a busy computer.
DEEP = {"queueDepth": 25}
FILE = line(cut=DEEP, bond=DEEP | {"manualRole": "bonder"}, inspect=DEEP, hopTimeout="40s")


def arm_a_fault(dice, sim, unit):
    machine = sim[dice.choice(STATIONS[:3])]
    faults = [
        lambda: machine.jam("in", [unit]),
        lambda: sim[dice.choice(STATIONS[:2])].jam("out", [unit]),
        lambda: machine.reject(unit),
        lambda: machine.refuse(units=[unit]),
        lambda: machine.withdraw(units=[unit]),
        lambda: machine.connection.duplicate_events(3),
        lambda: machine.connection.delay_events(1, 0.05),
        lambda: machine.connection.drop_events(1),
    ]
    dice.choice(faults)()


async def play_the_people(plant, dice):
    while True:
        rows = await plant.admin.rows.items(
            "/api/escalations", status="pending", role=["line-operator", "packer", "bonder"]
        )
        for row in rows:
            choices = [*row["metadata"].get("decisions", []), "retry", "retry"]
            answer = {"received": True} if row["type"] == "handoff" else {}
            if row["type"] == "handoff-error":
                answer = {"decision": dice.choice([c for c in choices if c in row["metadata"]["decisions"]])}
            if row["subtype"] != "sequence-gap":
                response = await plant.admin.rows.send(
                    "POST", f"/api/escalations/{row['id']}/resolve", {"resolution": answer}
                )
                assert response.status_code in (200, 409), response.text
        await asyncio.sleep(0.5)


@pytest.mark.timeout(600)
async def test_every_route_ends_and_no_job_runs_twice(site):
    dice = random.Random(5)
    await site.start("escalations-api")
    replicas = await site.start("line-gateway", replicas=2, **QUICK)
    async with running(site, FILE, resend_sec=2) as plant:
        history = plant.sim.history

        async def leader():
            """Its replica and its term."""
            lead = (await plant.board())["leader"]
            assert lead
            by_pid = {str(replica.child.pid): replica for replica in replicas}
            replica = by_pid.get(lead["replica"].split(":")[-1])
            return replica and (replica, lead["term"])

        async def start_routes(numbers):
            for n in numbers:
                if dice.random() < 0.25:
                    arm_a_fault(dice, plant.sim, f"U{n}-{dice.randrange(2)}")
                await plant.start(f"order-{n}", f"U{n}-0", f"U{n}-1")

        async def until_work_goes_on(after_term):
            await until(lambda: sum(t.command.term > after_term for t in history.commands("dispatch")) > 10)

        people = asyncio.create_task(play_the_people(plant, random.Random(6)))
        try:
            await start_routes(range(60))
            await until_work_goes_on(after_term=0)
            killed, term = await until(leader)
            await killed.kill()
            await start_routes(range(60, 120))
            await killed.start()

            await start_routes(range(120, 160))
            await until_work_goes_on(term)
            frozen, term = await until(leader)
            frozen.freeze()
            await start_routes(range(160, ROUTES))
            await until_work_goes_on(term)
            frozen.thaw()

            async def all_ended():
                assert not people.done() or people.result()
                # A late reject can set a finished route running again.
                if any(each.connection.unacked for each in plant.sim.machines.values()):
                    return False
                return not (await plant.gateway.get("/api/routes?status=running&limit=1"))["items"]

            async def has_got_on(entries):
                return len(history.entries) > entries + 100 or await all_ended()

            while not await all_ended():
                await until(partial(has_got_on, len(history.entries)), timeout=120)
            assert (await until(leader))[1] > term
        finally:
            people.cancel()

        assert (history.run_twice(), history.dispatched_twice()) == ([], [])
        assert len({told.command.term for told in history.commands("dispatch")}) >= 3
        routes = await plant.gateway.items("/api/routes", status="finished")
        ends = {unit["unitId"]: unit["status"] for route in routes for unit in route["units"]}
        assert len(routes) == ROUTES
        assert set(ends.values()) == {"done", "manual", "scrapped"}, Counter(ends.values())
        finishes = [event for event in history.events() if isinstance(event, mqtt.Finished)]
        packed = {e.unit_id for e in finishes if e.result == "reject" and ends[e.unit_id] == "done"}

        async def each_packed_reject_had_been_given_up():
            """A result that comes after the operator's retry cannot touch the new attempt. She is told."""
            rows = await plant.rows("line-alarm", subtype="late-arrival")
            return packed <= {unit["unitId"] for row in rows for unit in row["metadata"]["units"]}

        await until(each_packed_reject_had_been_given_up)

        async def the_recall_is_whole():
            report = await plant.admin.rows.get("/api/trace/lots/LOT-BOND-01")
            bonded = {event.unit_id: ends[event.unit_id] for event in history.events("finished", "bond-01")}
            assert {unit["unitId"]: unit["status"] for unit in report["units"]} == bonded
            return not await plant.rows("handoff", status="pending")

        await until(the_recall_is_whole)
        assert [error for replica in replicas for error in replica.errors] == []
