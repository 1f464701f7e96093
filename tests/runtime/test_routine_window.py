"""A busy service batches its routine events, and nothing that a person waits for is held back with them."""

import pytest

from floorline_contracts.escalations import CancelEscalation, CreateEscalation, NewEscalation
from floorline_contracts.lines import LineWorkcentersDeclared
from floorline_runtime.bus import window
from floorline_runtime.bus.window import BUSY_CORRELATIONS, Traffic
from tests.support.waiting import until


def busy_at(seconds, traffic):
    """`traffic` has the correlation ids of each second's routine events."""
    moment, busy = 0.0, []
    routine = Traffic(lambda: moment)
    for second in range(seconds):
        moment = 100.5 + second
        routine.count(traffic.get(second, ()))
        if routine.is_busy():
            busy.append(second)
    return busy


def test_only_many_things_at_once_make_a_service_busy_and_not_for_long():
    many = [f"route-{n}" for n in range(BUSY_CORRELATIONS)]
    assert busy_at(9, {0: many, 1: many}) == [1, 2, 3]
    assert busy_at(9, dict.fromkeys(range(9), many[1:])) == []
    assert busy_at(9, {0: ["one route"] * 10_000}) == []


@pytest.fixture
def busy(monkeypatch):
    monkeypatch.setattr(Traffic, "is_busy", lambda _: True)


async def test_a_jam_goes_ahead_of_routine_requests_and_is_created_once(site, busy, monkeypatch):
    def create(key, kind):
        return CreateEscalation(
            company_id=admin.company_id, escalation=NewEscalation(key=key, type=kind, role="r")
        )

    async def statuses():
        return {row["key"]: row["status"] for row in await admin.rows.items("/api/escalations")}

    async def never(*_):
        return []

    await site.start("escalations-api")
    admin = await site.company()
    with monkeypatch.context() as stalled:
        gateway = await site.play(
            "line-gateway", lambda runtime: stalled.setattr(runtime.relay, "number", never)
        )
        await gateway.emit(create("hop", "handoff"), create("jam", "handoff-error"))
        assert await until(statuses) == {"jam": "pending"}
        [backlog] = [b for b in await gateway.runtime.health._backlogs(None) if b.queue == "unrelayed-events"]
        assert backlog.waiting == 2
        [jam] = await admin.rows.items("/api/escalations")
        await admin.rows.post(f"/api/escalations/{jam['id']}/cancel", {})

    await gateway.emit(CancelEscalation(company_id=admin.company_id, key="hop", reason="Done."))

    async def settled():
        return await statuses() == {"jam": "cancelled", "hop": "cancelled"}

    await until(settled)
    history = await admin.rows.items(f"/api/escalations/{jam['id']}/history")
    assert [entry["action"] for entry in history] == ["parked", "cancelled"]


async def test_routine_events_share_one_wake_up_and_any_other_wakes_the_relay_at_once(
    site, busy, monkeypatch
):
    gateway = await site.play("line-gateway")
    wakes = []
    gateway.runtime.signals.on("lanes.relay", wakes.append)
    routine = CancelEscalation(company_id="co", key="hop", reason="Done.")
    with monkeypatch.context() as long:
        long.setattr(window, "WINDOW_SEC", 3600)
        await gateway.emit(routine)
        await gateway.emit(routine)
        assert len(wakes) == 0
        await gateway.emit(LineWorkcentersDeclared(company_id="co", site_id="s", line_id="l", workcenters=[]))
        assert len(wakes) == 1
    await gateway.emit(routine)
    await until(lambda: len(wakes) == 2)
