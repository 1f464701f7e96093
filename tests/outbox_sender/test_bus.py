"""What the sender takes from the line and tells the other services."""

import asyncio
import secrets

import pytest

from floorline_contracts.escalations import CreateEscalation, ResolveEscalation
from floorline_contracts.hooks import ReadHistory, RunAfterHooks, RunBeforeHooks, Verdict
from floorline_contracts.keys import WriteKey
from floorline_contracts.writes import (
    MoveEvent,
    SubmitWrite,
    WriteEvent,
    WriteQueued,
    WriteRefused,
    WriteSent,
    WriteSuperseded,
)
from floorline_runtime.problems import Unavailable
from tests.outbox_sender.plant import Plant, move, scrap, status
from tests.support.waiting import until

HOOK_WAIT_SEC = 10  # two tests wait it out, and every other verdict has to come sooner


class Neighbours:
    """`verdicts` are hook-runner's next answers, exceptions for it to raise, or futures for it to wait on."""

    def __init__(self):
        self.verdicts = []

    async def answer(self, call):
        verdict = self.verdicts.pop(0) if self.verdicts else Verdict()
        if isinstance(verdict, Exception):
            raise verdict
        return await verdict if isinstance(verdict, asyncio.Future) else verdict


@pytest.fixture(scope="module")
async def others(module_site):
    others = Neighbours()
    await module_site.start("outbox-sender", hook_wait_sec=HOOK_WAIT_SEC)
    others.gateway = await module_site.play("line-gateway")
    others.rows = await module_site.play("escalations-api")
    others.webhooks = await module_site.play("webhook-dispatcher")
    others.hooks = await module_site.play(
        "hook-runner", lambda runtime: runtime.calls.answer(RunBeforeHooks, others.answer)
    )
    return others


@pytest.fixture
async def plant(module_site, others):
    others.verdicts.clear()
    async with Plant(module_site) as plant:
        yield plant


def from_the_line(plant, key="route-1/U1", **fields):
    defaults = scrap() | {"surface": "escalation", "unit_id": "U1", "correlation_id": "route-1"}
    return SubmitWrite(company_id=plant.admin.company_id, key=key, **defaults | fields)


async def heard(peer, kind, plant, count=1):
    await until(lambda: len(peer.got(kind, plant.admin.company_id)) >= count)
    return peer.got(kind, plant.admin.company_id)


async def test_a_write_from_the_line_is_sent_once_and_reported(plant, others):
    others.verdicts.append(Verdict(patch={"quantity": 3}, notes=["A hook changed quantity."]))
    await others.gateway.emit(from_the_line(plant), from_the_line(plant))

    queued, sent = await heard(others.gateway, WriteEvent, plant, 2)
    assert (queued.type, sent.type, sent.correlation_id) == ("write.queued", "write.sent", "route-1")
    assert (sent.data.key, sent.data.unit_id, sent.data.request["quantity"]) == ("route-1/U1", "U1", 3)
    assert sent.data.result == "Sent to Plex (transaction 1). A hook changed quantity."
    [after] = await heard(others.hooks, RunAfterHooks, plant)
    assert (after.target.ref, after.target.surface) == (f"write:{sent.data.id}", "escalation")
    assert (after.target.user, after.correlation_id) == ("", "route-1")
    assert len(await plant.api.items("/api/writes")) == len(plant.plex.ledger) == 1


async def test_what_the_line_gets_wrong_is_stored_reported_and_can_be_retried(plant, others):
    await others.gateway.emit(
        from_the_line(plant, "unknown", workcenter="bond"),
        from_the_line(plant, "invalid", request={"quantity": -1}),
        from_the_line(plant, secrets.token_hex(4000), workcenter=secrets.token_hex(4000), status_key=2**70),
    )
    unknown, invalid, oversized = [e.data for e in await heard(others.gateway, WriteRefused, plant, 3)]
    assert unknown.result == "Refused: there is no workcenter bond. Add it, then retry."
    assert "request.quantity: Input should be greater than 0" in invalid.result
    assert "workcenter: String should have at most 200 characters" in oversized.result

    await plant.workcenter("bond", siteId="south", approve=["scrap"])
    await plant.do("retry", {"id": unknown.id})
    await plant.reaches({"id": unknown.id}, "awaiting_approval", siteId="south")
    await plant.do("approve", {"id": unknown.id})
    await plant.do("retry", {"id": invalid.id}, request={"quantity": 0}, expect=422)
    await plant.do("retry", {"id": invalid.id}, request=scrap("S2")["request"])
    results = {
        event.data.key: event.data.result for event in await heard(others.gateway, WriteSent, plant, 2)
    }
    assert "admin corrected the request." in results["invalid"]


async def test_moves_have_events_of_their_own(plant, others):
    await plant.send(move(materialRequest="MR-1"))
    queued, sent = await heard(others.webhooks, MoveEvent, plant, 2)
    assert (queued.type, sent.type, sent.data.material_request) == ("move.queued", "move.sent", "MR-1")


async def test_history_gives_the_latest_of_a_kind_as_hooks_saw_them(plant, others):
    others.verdicts += [Verdict(), Verdict(), Verdict(stopped="Stopped by a hook: no")]
    await plant.send(scrap("S1"))
    await plant.send(scrap("S2"))
    await plant.send(scrap("S3"), "stopped")
    await plant.send(move())

    call = ReadHistory(company_id=plant.admin.company_id, transaction="shop_floor.scrap", limit=2)
    stopped, sent = (await others.hooks.runtime.calls.ask("outbox-sender", call, timeout=30)).attempts
    assert (stopped.target.request["container"], stopped.result) == ("S3", None)
    assert (sent.target.request["container"], sent.result["state"]) == ("S2", "sent")


async def test_a_patch_from_before_its_approval_does_not_change_an_approved_write(plant, others):
    await plant.workcenter(approve=["scrap"])
    others.verdicts.append(Verdict(patch={"quantity": 9}))
    write = await plant.do("approve", await plant.submit(scrap(quantity=1)))
    assert (await plant.reaches(write, "sent", attempt=2))["request"]["quantity"] == 1


async def test_a_hook_runner_that_stumbles_is_asked_again(plant, others):
    others.verdicts += [RuntimeError(), Verdict(stopped="Stopped by a hook: no")]
    assert (await plant.send(scrap(), "stopped"))["attempt"] == 1


async def test_without_a_verdict_a_write_is_not_sent_until_it_is_retried(plant, others):
    others.verdicts += [RuntimeError()] * 100
    write = await plant.send(scrap(), "not_sent")
    assert write["result"] == "Not sent to Plex: the hooks could not be read."
    assert not plant.plex.calls

    others.verdicts.clear()
    await plant.do("retry", write)
    await plant.reaches(write, "sent", attempt=2)


async def test_while_hook_runner_is_away_a_write_waits_and_admins_are_told(plant, others):
    back = asyncio.Future()
    others.verdicts += [Unavailable("Postgres is not answering."), RuntimeError(), *[back] * 100]
    write = await plant.submit(scrap())
    await plant.reaches(write, "queued", result="Queued until its hooks can be read.")
    [raised] = await heard(others.rows, CreateEscalation, plant)
    assert (raised.escalation.type, raised.escalation.role) == ("hooks-unreachable", "admin")

    back.set_result(Verdict())
    await plant.reaches(write, "sent", attempt=1)
    [resolved] = await heard(others.rows, ResolveEscalation, plant)
    assert resolved.key == raised.escalation.key


async def test_a_lines_statuses_supersede_only_those_of_the_same_machine(plant, others):
    def status_of(machine, key):
        name = str(WriteKey("north", "line-1", machine, "machine", f"status_{key}"))
        return from_the_line(plant, name, kind="status", request={}, status_key=key, surface="plc")

    await plant.pause()
    await others.gateway.emit(*(status_of(f"press-{key % 2}", key) for key in range(400)))
    await heard(others.gateway, WriteSuperseded, plant, 398)
    await plant.resume()
    await plant.send(scrap())
    assert [inputs["Workcenter_Status_Key"] for inputs in plant.plex.bookings("status")] == [398, 399]


async def test_a_status_is_kept_for_the_booking_that_follows_it_and_a_persons_is_never_superseded(
    plant, others
):
    def of_the_press(name, body):
        key = str(WriteKey("north", "line-1", "press", "machine", name))
        fields = {"kind": body["kind"], "request": body["request"], "status_key": body.get("statusKey")}
        return from_the_line(plant, key, surface="plc", **fields)

    await plant.pause()
    for key in (1, 2):
        await plant.submit(status(key))
    bodies = [status(3), status(4), scrap(), status(5), status(6)]
    for count, body in enumerate(bodies, 1):
        await others.gateway.emit(of_the_press(str(count), body))
        await heard(others.gateway, WriteQueued, plant, 2 + count)
    await plant.resume()
    await plant.send(scrap())
    assert [call.inputs.get("Workcenter_Status_Key") for call in plant.plex.calls] == [1, 2, 4, None, 6, None]
    old, _ = await plant.api.items("/api/writes", state="superseded")
    assert "final" in (await plant.do("retry", old, expect=409))["detail"]


async def test_a_machines_failed_status_and_a_decisions_unconfirmed_scrap_reach_the_admins(plant, others):
    plant.plex.fail("refuse", source="status")
    plant.plex.fail("500", source="scrap")
    key = str(WriteKey("north", "line-1", "press", "machine", "status"))
    failing = from_the_line(plant, key, kind="status", request={}, status_key=1, surface="plc")
    await others.gateway.emit(failing, from_the_line(plant))
    raised = {
        (e.escalation.type, e.escalation.role) for e in await heard(others.rows, CreateEscalation, plant, 2)
    }
    assert raised == {("writes-unsent", "admin"), ("write-unconfirmed", "admin")}


async def test_a_verdict_that_postgres_could_not_store_ends_only_its_own_write(plant, others):
    others.verdicts += [Verdict(patch={"description": "a\0b"}), Verdict(stopped="Stopped by a hook: a\0b")]
    assert "NUL character" in (await plant.send(scrap(), "refused"))["result"]
    await plant.send(scrap(), "stopped")
    await plant.send(scrap())


async def test_retention_removes_only_finished_writes(plant):
    plant.plex.fail("500")
    unconfirmed = await plant.send(scrap(), "unconfirmed")
    await plant.send(scrap())
    assert len(await plant.api.items("/api/writes")) == 2

    db = await plant.site.database("outbox-sender")
    age = "UPDATE entries SET updated_at = now() - interval '8 days' WHERE company_id = $1 AND state = 'sent'"
    await db.execute(age, plant.admin.company_id)

    [pruner] = await plant.site.start("outbox-sender", keep_writes="7d")

    async def is_pruned():
        return await plant.api.items("/api/writes") == [unconfirmed]

    await until(is_pruned)
    await pruner.stop()
