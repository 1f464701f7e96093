"""What an admin sees of events that could not be applied, and can do about them."""

import asyncio

import pytest

from floorline_contracts.escalations import AddEscalationItem, NewItem
from floorline_contracts.hooks import RunAfterHooks
from tests.hook_runner.plant import write
from tests.support.waiting import until


@pytest.fixture(scope="module")
async def source(module_site):
    await module_site.start("escalations-api")
    return await module_site.play("outbox-sender")


@pytest.fixture
async def admin(module_site, source):
    return await module_site.company()


def for_no_escalation(admin, key):
    return AddEscalationItem(company_id=admin.company_id, key=key, item=NewItem(key="U1"))


async def open_alert(admin):
    [alert] = await until(lambda: admin.rows.items("/api/escalations", type="parked-event", status="pending"))
    return alert


@pytest.mark.parametrize(("ending", "body"), [("resolve", {"resolution": {}}), ("cancel", {})])
async def test_a_dead_letter_raises_an_alert_though_the_last_one_was_answered(admin, source, ending, body):
    await source.emit(for_no_escalation(admin, "first"))
    first = await open_alert(admin)
    await admin.rows.post(f"/api/escalations/{first['id']}/{ending}", body)
    await source.emit(for_no_escalation(admin, "second"))
    assert (await open_alert(admin))["id"] != first["id"]


@pytest.fixture(scope="module")
async def failing(module_site, source):
    """The runtime of a hook-runner that can apply no hook request."""

    async def fail(_tx, _events):
        raise ValueError

    peer = await module_site.play("hook-runner", lambda runtime: runtime.handlers.on(RunAfterHooks, fail))
    return peer.runtime


def hook_request(admin):
    return RunAfterHooks(company_id=admin.company_id, target=write(), result={})


async def test_so_does_one_that_comes_before_its_service_has_heard_of_the_answer(admin, source, failing):
    db = failing.db
    await source.emit(hook_request(admin))
    first = await open_alert(admin)
    async with db.transaction() as tx:
        await tx.execute("SELECT FROM stream_cursors WHERE topic = 'escalations-api.alerts' FOR UPDATE")
        await admin.rows.post(f"/api/escalations/{first['id']}/resolve", {"resolution": {}})
        await source.emit(hook_request(admin))
        count = "SELECT count(*) = 2 FROM dead_letters WHERE company_id = $1"
        await until(lambda: db.value(count, admin.company_id))
    assert (await open_alert(admin))["id"] != first["id"]


async def test_so_does_one_that_is_being_stored_as_its_service_hears_of_the_answer(
    module_site, admin, source, failing
):
    storing, may_commit = asyncio.Event(), asyncio.Event()

    async def delay_the_commit(_tx, _event):
        storing.set()
        await may_commit.wait()

    db = await module_site.database("hook-runner")
    await source.emit(hook_request(admin))
    first = await open_alert(admin)
    failing.handlers.on_dead_letter(RunAfterHooks, delay_the_commit)
    async with db.transaction() as tx:
        await tx.execute("SELECT FROM stream_cursors WHERE topic = 'escalations-api.alerts' FOR UPDATE")
        await admin.rows.post(f"/api/escalations/{first['id']}/resolve", {"resolution": {}})
        await source.emit(hook_request(admin))
        await until(storing.is_set)
    answer_is_applied_or_waits = """
    SELECT NOT EXISTS (SELECT FROM alerts WHERE company_id = $1) OR EXISTS (
        SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'
    )
    """
    await until(lambda: db.value(answer_is_applied_or_waits, admin.company_id))
    may_commit.set()
    assert (await open_alert(admin))["id"] != first["id"]


async def test_a_discarded_dead_letter_goes_into_the_audit_and_the_last_one_closes_the_alert(admin, source):
    await source.emit(for_no_escalation(admin, "first"), for_no_escalation(admin, "second"))
    alert = await open_alert(admin)

    async def both():
        listed = await admin.rows.items("/api/parked-events")
        return len(listed) == 2 and listed

    second, first = (f"/api/parked-events/{each['id']}/discard" for each in await until(both))
    quality, stranger = await admin.user("quentin", "quality"), await admin.site.company()
    await quality.rows.post(first, {"reason": "Not mine to give up"}, expect=403)
    await stranger.rows.post(first, {"reason": "Not mine at all"}, expect=404)
    for no_reason in ({}, {"reason": " "}):
        await admin.rows.post(first, no_reason, expect=422)

    discarded = await admin.rows.post(first, {"reason": "Its row was never made"})
    await admin.rows.post(first, {"reason": "Twice"}, expect=404)
    [record] = await admin.rows.items("/api/audit", action="parked-event.discarded")
    assert (record["by"], record["target"]) == ("admin", discarded["id"])
    assert (record["changes"]["reason"], record["changes"]["event"]["key"]) == (
        "Its row was never made",
        "first",
    )
    assert (await open_alert(admin))["id"] == alert["id"]

    await admin.rows.post(second, {"reason": "Nor was this one's"})
    await admin.rows.when(f"/api/escalations/{alert['id']}", status="resolved")
    assert await admin.rows.items("/api/parked-events") == []
