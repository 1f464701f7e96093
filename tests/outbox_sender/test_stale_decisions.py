"""Each attempt starts from the base request, and a decision counts only for the attempt that was seen."""

import pytest

from floorline_contracts.base import now
from floorline_contracts.hooks import Verdict
from floorline_runtime.problems import Conflict
from outbox_sender.domain import decisions
from outbox_sender.domain.calls import CallNotMade, CallReport, after_late_call
from outbox_sender.domain.commands import Decision, Retry, Settlement
from outbox_sender.domain.hooks import apply_verdict
from outbox_sender.domain.outcomes import Accepted
from tests.outbox_sender.plant import move, path, production, scrap
from tests.outbox_sender.test_decisions import WAITS, entry

TIMES_TEN = "return {patch: {quantity: context.request.quantity * 10}}"

DECISIONS = [
    ("awaiting_approval", lambda write, seen: decisions.approve(write, "ana", seen)),
    ("awaiting_approval", lambda write, seen: decisions.decline(write, "ana", seen)),
    ("failed", lambda write, seen: decisions.retry(write, "ana", Retry(), seen)),
    ("unconfirmed", lambda write, seen: settle(write, seen, booked=False)),
    ("unconfirmed", lambda write, seen: settle(write, seen, booked=True)),
    ("queued", lambda write, seen: settle(write, seen, booked=True, after_restore=True)),
]


def settle(write, seen, *, booked, after_restore=False):
    return decisions.settle(
        write, "ana", Settlement(booked=booked), seen, at=now(), after_restore=after_restore
    )


@pytest.mark.parametrize(("state", "decide"), DECISIONS)
def test_a_decision_on_another_attempt_or_request_is_refused(state, decide):
    write = entry(state=state, attempt=2, request={"quantity": 5})
    for stale in (Decision(), Decision(attempt=3), Decision(attempt=2, seen_request={"quantity": 50})):
        with pytest.raises(Conflict) as refusal:
            decide(write, stale)
        assert refusal.value.code == "stale-decision"
    assert decide(write, Decision(attempt=2, seen_request={"quantity": 5})).after.state != state


def test_an_unconfirmed_call_that_was_never_made_is_followed_by_a_new_attempt():
    write = entry(state="unconfirmed", call_id="mine", due_at=now())
    change, _ = after_late_call(write, CallReport("mine", CallNotMade()), WAITS)
    assert (change.after.state, change.after.attempt) == ("queued", 2)


def test_a_late_answer_records_the_request_that_was_booked():
    retried = entry(state="queued", attempt=2, due_at=now(), request={"quantity": 3})
    change, _ = after_late_call(retried, CallReport("old", Accepted(), request={"quantity": 30}), WAITS)
    assert (change.after.state, change.after.request) == ("sent", {"quantity": 30})


def test_a_patched_request_that_is_approved_is_what_a_retry_sends():
    write = entry(state="awaiting_approval", request={"quantity": 30}, base_request={"quantity": 3})
    failed = decisions.approve(write, "ana", Decision()).after.replace(state="failed")
    assert decisions.retry(failed, "bo", Retry(), Decision()).after.request == {"quantity": 30}


def test_a_request_that_the_first_release_stored_with_its_patch_is_not_patched_again():
    patched = apply_verdict(entry(request={"quantity": 30}), Verdict(patch={"quantity": 300}))
    assert patched.request == {"quantity": 30}


async def test_hooks_read_an_approved_write_and_may_return_it_unchanged(plant):
    await plant.workcenter(approve=["scrap"])
    await plant.hook("const {quantity} = context.request; return {veto: quantity > 50, patch: {quantity}}")
    await plant.hook("return {}", when="after")
    large, small = [await plant.do("approve", await plant.submit(scrap(quantity=n))) for n in (500, 5)]

    await plant.reaches(large, "stopped")
    assert [run["request"]["quantity"] for run in await plant.runs(small, 2)] == [5, 5]


async def test_no_patch_is_applied_twice_and_the_history_keeps_every_request(plant):
    hook = await plant.hook(TIMES_TEN, "production")
    plant.plex.fail("refuse", times=3)
    write = await plant.send(production(3), "failed")
    await plant.do("retry", write)
    await plant.reaches(write, "failed", attempt=2)
    await plant.do("retry", write, request={"quantity": 4})
    await plant.reaches(write, "failed", attempt=3)
    await plant.do("retry", write)
    await plant.reaches(write, "sent", request={"quantity": 40}, baseRequest={"quantity": 4})

    assert [inputs["Quantity"] for inputs in plant.calls("production")] == [30, 30, 40, 40]
    steps = reversed(await plant.api.items(f"{path(write)}/history"))
    assert [step["request"]["quantity"] for step in steps] == [3, 30, 3, 30, 4, 40, 4, 40]
    tested = await plant.admin.hooks.post(f"/api/hooks/{hook['id']}/test", {})
    assert tested["patch"] == {"quantity": 40}


async def test_a_moves_own_next_try_starts_from_what_was_submitted(plant):
    await plant.hook("return {patch: {location: context.request.location + '/top'}}", "container_move")
    plant.plex.fail("refuse", source="containerMove")
    await plant.send(move())
    assert [inputs["Location"] for inputs in plant.calls("containerMove")] == ["A-01/top"] * 2


async def test_an_answer_about_the_first_attempt_does_not_settle_the_second(plant):
    plant.plex.fail("500", times=2)
    write = await plant.send(scrap(), "unconfirmed")
    await plant.do("settle", write, booked=False)
    await plant.do("retry", write)
    before = await plant.reaches(write, "unconfirmed", attempt=2)

    assert (await plant.do("settle", write, booked=False, attempt=1, expect=409))["code"] == "stale-decision"
    many = {"ids": [write["id"]], "booked": False}
    assert (await plant.api.post("/api/writes/settle", many))["skipped"][0]["code"] == "stale-decision"
    assert await plant.read(write) == before
    assert (await plant.api.post("/api/writes/settle", many | {"attempts": {write["id"]: 2}}))["items"]


async def test_a_rows_answer_that_lost_to_a_colleagues_changes_nothing_and_is_reported(plant):
    plant.plex.fail("500", times=2)
    write = await plant.send(scrap(), "unconfirmed")
    row = await plant.row("write-unconfirmed")
    async with (await plant.site.database("outbox-sender")).transaction() as tx:
        # The lock keeps the answer on the bus.
        await tx.execute("SELECT FROM stream_cursors WHERE topic = 'escalations-api.alerts' FOR UPDATE")
        await plant.answer(row, booked=True)
        await plant.do("settle", write, booked=False)
        await plant.do("retry", write)
        await plant.reaches(write, "unconfirmed", attempt=2)

    assert "came after attempt 1 had been settled" in (await plant.row("plex-conflict"))["description"]
    assert (await plant.read(write))["state"] == "unconfirmed"
    assert (await plant.row("write-unconfirmed"))["metadata"]["attempt"] == 2


async def test_resuming_a_pause_that_has_been_replaced_changes_nothing(plant):
    seen = (await plant.api.post("/api/sender/pause", {}))["paused"]["since"]
    await plant.api.post("/api/sender/resume", {"since": seen})
    await plant.pause()
    assert (await plant.api.post("/api/sender/resume", {"since": seen}, expect=409))[
        "code"
    ] == "stale-decision"
    assert (await plant.api.get("/api/sender"))["paused"]
