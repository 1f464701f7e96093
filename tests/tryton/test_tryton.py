"""The script that comes with Floorline books in a real Tryton, whose own stock is the judge."""

import asyncio
from functools import partial

import pytest

from floorline_contracts.escalations import CreateEscalation
from tests.support.waiting import until
from tests.tryton.proxy import FaultyProxy
from tests.tryton.server import running_tryton

WORKCENTERS = [f"press-{number}" for number in range(1, 10)]


@pytest.fixture(scope="module")
async def tryton(module_site):
    async with running_tryton(module_site.folder) as tryton:
        yield tryton


@pytest.fixture(scope="module")
async def inbox(module_site):
    """Stands in for escalations-api, to show whether any person is asked."""
    return await module_site.play("escalations-api")


@pytest.fixture
async def proxy(tryton):
    async with FaultyProxy(tryton) as proxy:
        yield proxy


@pytest.fixture
async def admin(module_site, tryton, proxy, inbox):
    """A company that has followed docs/how-to/connect-another-erp.md."""
    await module_site.ensure("hook-runner", "outbox-sender")
    admin = await module_site.company()
    [example] = (await admin.hooks.get("/api/script-examples"))["items"]
    source = example["source"].replace("https://tryton.example.com/DATABASE", f"{proxy.url}/plant")
    source = source.replace('{ "press-7": "BRACKET" }', str(dict.fromkeys(WORKCENTERS, "BRACKET")))
    await admin.hooks.put("/api/secrets/tryton-key", {"value": tryton.key})
    await admin.hooks.put(f"/api/allowed-hosts/127.0.0.1:{proxy.port}", {})
    admin.script = await admin.hooks.post("/api/scripts", {"name": "Tryton", "source": source})
    await connect(admin, timeoutSec=30)
    for name in WORKCENTERS:
        await admin.outbox.put(f"/api/workcenters/{name}", {"siteId": "north"})
    return admin


async def connect(admin, **limits):
    await admin.outbox.put("/api/erp-script", {"name": "Tryton", "scriptId": admin.script["id"], **limits})


async def submit(admin, kind, lot, quantity, workcenter="press-1"):
    request = {"quantity": quantity} | ({"reason": "Burr", "container": lot} if kind == "scrap" else {})
    body = {"kind": kind, "workcenter": workcenter, "unitId": lot, "request": request}
    return (await admin.outbox.post("/api/writes", body))["id"]


async def test_it_books_and_says_why_tryton_refuses(admin, tryton, proxy):
    async def ended(write_id, state):
        return await admin.outbox.when(f"/api/writes/{write_id}", state=state)

    made = await ended(await submit(admin, "production", "Größe 1", 10), "sent")
    [production] = await tryton.documents(made["id"])
    assert (made["transactionNo"], made["serialNo"]) == (production["number"], "Größe 1")

    for kind, lot, quantity, reason in [
        ("scrap", "Größe 1", 11, "there is not enough in stock"),
        ("scrap", "Nowhere", 1, "there is no lot Nowhere"),
        ("production", "Half", 0.5, "number of digits"),
    ]:
        failed = await ended(await submit(admin, kind, lot, quantity), "failed")
        assert failed["result"].startswith("Failed: Tryton said no")
        assert reason in failed["result"]
    # The refused scrap has left nothing reserved.
    scrapped = await ended(await submit(admin, "scrap", "Größe 1", 10), "sent")
    assert (await tryton.stock("lost_found"))["Größe 1"] == 10
    [shipment] = await tryton.search("stock.shipment.internal", [["reference", "=", scrapped["id"]]], "id")
    on_shipment = [["resource", "=", f"stock.shipment.internal,{shipment['id']}"]]
    assert [note["message"] for note in await tryton.search("ir.note", on_shipment, "message")] == ["Burr"]

    await admin.outbox.post("/api/sender/pause")
    blocked = await submit(admin, "production", "Blocked", 1)
    proxy.faults[blocked, "create"] = "forbid"
    await admin.outbox.post("/api/sender/resume")
    assert "forbidden (403)" in (await ended(blocked, "failed"))["result"]

    await admin.hooks.put("/api/secrets/tryton-key", {"value": "a wrong key"})
    waiting = await submit(admin, "production", "Later", 1)

    async def waits_for_the_key():
        return "Tryton rejects the key" in (await ended(waiting, "queued"))["result"]

    await until(waits_for_the_key)
    await admin.hooks.put("/api/secrets/tryton-key", {"value": tryton.key})
    await admin.outbox.post("/api/erp-script/check")
    await ended(waiting, "sent")


async def test_an_unfinished_record_for_another_request_is_cancelled(admin, tryton):
    await admin.outbox.post("/api/sender/pause")
    write_id = await submit(admin, "production", "Corrected", 7)
    left = await tryton.post("production", {"company": 1, "reference": write_id})
    for action in ("wait", "assign_try", "run"):
        await tryton.post(f"production/{left['id']}/{action}", {})
    await admin.outbox.post("/api/sender/resume")
    await admin.outbox.when(f"/api/writes/{write_id}", state="sent")
    assert sorted(each["state"] for each in await tryton.documents(write_id)) == ["cancelled", "done"]
    assert (await tryton.stock("storage"))["Corrected"] == 7


async def test_a_record_for_another_request_that_is_finished_late_does_not_count_as_sent(
    admin, tryton, proxy
):
    await admin.outbox.post("/api/sender/pause")
    write_id = await submit(admin, "production", "Overtaken", 7)
    left = await tryton.post("production", {"company": 1, "reference": write_id})

    async def finish_it():
        for action in ("wait", "assign_try", "run", "do"):
            await tryton.post(f"production/{left['id']}/{action}", {})

    proxy.faults[write_id, "search"] = finish_it
    await admin.outbox.post("/api/sender/resume")

    async def has_ended():
        write = await admin.outbox.get(f"/api/writes/{write_id}")
        return write["state"] not in ("queued", "sending") and write

    write = await until(has_ended)
    assert (write["state"], "for another request" in write["result"]) == ("unconfirmed", True)
    assert [each["state"] for each in await tryton.documents(write_id)] == ["done"]
    await admin.outbox.post("/api/sender/pause")  # its look-ups would go on during the next test


async def test_each_write_is_in_stock_once_whatever_is_lost_late_or_killed(
    admin, tryton, proxy, inbox, module_site
):
    one_kill_at_a_time = asyncio.Lock()

    async def kill(*services):
        async with one_kill_at_a_time:
            replicas = [module_site.replica(service) for service in services]
            await asyncio.gather(*(replica.kill() for replica in replicas))
            await asyncio.gather(*(replica.start() for replica in replicas))

    # For each workcenter, the faults of a production and of the scrap from its lot.
    # No workcenter has two of the slow ones (a delayed request, a kill), whose waits would add up.
    plans = [
        ({"do": "drop answer"}, {"assign_try": partial(kill, "hook-runner", "outbox-sender")}),
        ({"do": "delay request"}, {"do": "drop answer"}),
        ({"do": partial(kill, "hook-runner")}, {"assign_try": "drop answer"}),
        ({"do": partial(kill, "outbox-sender")}, {"create": "drop answer"}),
        ({"create": "drop answer"}, {"create": "delay request"}),
        ({"wait": "drop answer"}, {"do": "delay request"}),
        ({"assign_try": "drop answer"}, {"wait": "drop answer"}),
        ({"run": "drop answer"}, {"do": "delay answer"}),
        ({"do": "delay answer"}, {"search": "drop answer", "do": "drop request"}),
    ]
    await connect(admin, timeoutSec=4, concurrency=2)
    await admin.outbox.post("/api/sender/pause")
    in_storage, scrapped = await tryton.stock("storage"), await tryton.stock("lost_found")
    for number, (workcenter, plan) in enumerate(zip(WORKCENTERS, plans, strict=True), 1):
        lot = f"L-{number}"
        in_storage[lot], scrapped[lot] = 100 - number, number
        for kind, quantity, faults in zip(("production", "scrap"), (100, number), plan, strict=True):
            write_id = await submit(admin, kind, lot, quantity, workcenter)
            proxy.faults |= {(write_id, step): fault for step, fault in faults.items()}
    await admin.outbox.post("/api/sender/resume")

    async def all_sent():
        async with one_kill_at_a_time:
            writes = await admin.outbox.items("/api/writes")
        assert [write["result"] for write in writes if write["state"] != "sent"] == []
        return writes

    writes = await until(all_sent, timeout=200)
    await proxy.end_delays()

    assert (len(writes), proxy.faults) == (2 * len(plans), {})
    assert (await tryton.stock("storage"), await tryton.stock("lost_found")) == (in_storage, scrapped)
    for write in writes:
        done = [each["number"] for each in await tryton.documents(write["id"]) if each["state"] == "done"]
        assert done == [write["transactionNo"]]
    assert any("a look-up found the booking" in write["result"] for write in writes)
    assert any(write["attempt"] > 1 for write in writes)
    # The rows about the pause and an outage close by themselves. No row is about a write.
    raised = {each.escalation.type for each in inbox.got(CreateEscalation, admin.company_id)}
    assert raised - {"plex-unreachable"} == {"sender-paused"}
