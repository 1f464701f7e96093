"""Today's services start on the release's database, find everything whole, and finish its work.

capture.py shows how each record came about. This file checks only through the public APIs, so that it holds
through any change to the services. If it fails, mend the migration: the release's files are not to be edited.
"""

import json
import re
from collections import Counter
from contextlib import AsyncExitStack
from decimal import Decimal
from urllib.parse import parse_qs

from aiohttp import web

from floorline_sim.mail import MailCatcher
from floorline_sim.plex import PlexStandIn
from floorline_sim.receiver import Receiver
from tests.support.api import Account
from tests.support.waiting import until
from tests.upgrade import pruning
from tests.upgrade.comparison import comparable, differences, list_differences, with_intended_changes
from tests.upgrade.machine import ManualMachine
from tests.upgrade.release import Release

SERVICES = ("escalations-api", "outbox-sender", "hook-runner", "webhook-dispatcher", "line-gateway")
SETTINGS = {
    # The machines stay away until the records have been compared, however long that takes.
    "command_expiry_sec": 600,
    "quiet_after_sec": 600,
    "recovered_after_sec": 0,
    "mail_from": "floorline@plant.example",
}
KEPT_KINDS = ("status", "master_unit_build")


class Plant:
    def __init__(self, site, release, plex, receiver, mail):
        self.site, self.release, self.context = site, release, release.context
        self.plex, self.receiver, self.mail = plex, receiver, mail
        tokens = self.context["tokens"]
        self.accounts = {name: Account(site, "", "", "", name, token) for name, token in tokens.items()}
        self.admin = self.accounts["admin"]
        self.machines = {}

    async def rows(self, row_type, unit_id=None, **filters):
        if unit_id:
            filters["facets"] = json.dumps({"units": [{"unitId": unit_id}]})
        return await self.admin.rows.items("/api/escalations", type=row_type, **filters)

    async def row(self, row_type, unit_id=None, status="pending", **filters):
        [row] = await until(lambda: self.rows(row_type, unit_id, status=status, **filters))
        return row

    async def resolve(self, name, row, **resolution):
        await self.accounts[name].rows.post(
            f"/api/escalations/{row['id']}/resolve", {"resolution": resolution}
        )

    async def pack(self, unit_id):
        await self.resolve("pat", await self.row("handoff", unit_id, role="packer"), received=True)

    async def ending_of(self, key):
        [route] = await until(lambda: self.admin.gateway.items("/api/routes", key=key, status="finished"))
        return {unit["unitId"]: unit["status"] for unit in route["units"]}

    async def write_reaches(self, container, state):
        return await self.admin.outbox.when(self.context["writes"][container], state=state)

    async def units_with(self, lot):
        response = await self.admin.rows.send("GET", f"/api/trace/lots/{lot}")
        assert response.is_success, response.text
        return sorted(unit["unitId"] for unit in response.json()["units"])

    async def after_hook_runs(self, count):
        """Waits until the after hook has called so often, and gives the container of each call's write."""
        await until(lambda: len(self.receiver.at("/mes")) >= count)
        writes = {f"write:{write['id']}": write for write in await self.admin.outbox.items("/api/writes")}
        return sorted(writes[call.body.decode()]["request"]["container"] for call in self.receiver.at("/mes"))


async def unapplied_events_take_effect(plant):
    async def reports_are_traced():
        assert await plant.units_with("COIL-UNREAD") == ["U21"]
        assert await plant.units_with("COIL-UNRELAYED") == ["U22"]
        return True

    await until(reports_are_traced)
    assert await plant.ending_of("reported") == {"U21": "done", "U22": "done"}
    assert await plant.ending_of("packed") == {"U23": "done"}
    assert await plant.ending_of("decided") == {"U24": "scrapped"}
    await plant.row("handoff", "U25")
    await plant.write_reaches("S-ANSWER-UNRELAYED", "sent")
    assert await plant.after_hook_runs(3) == ["S-ANSWER-UNRELAYED", "S-HOOK-QUEUED", "S-HOOK-UNREAD"]

    webhook = plant.context["webhooks"]["active"]
    await until(lambda: len(plant.receiver.at("/active")) >= 3)
    await plant.admin.webhooks.when(webhook["path"], backlog=0)
    deliveries = plant.receiver.at("/active")
    assert all(delivery.is_signed_with(webhook["secret"]) for delivery in deliveries)
    assert sorted((each.json()["type"], each.json()["data"]["unitId"]) for each in deliveries) == [
        ("operation.completed", "U21"),
        ("operation.completed", "U22"),
        ("write.declined", None),
    ]


async def every_answer_is_as_recorded(plant):
    found = []
    for call in plant.release.answers:
        api = plant.accounts[call["account"]].api(call["service"])
        path, params, recorded = call["path"], call["params"], comparable(call["path"], call["answer"])
        recorded = with_intended_changes(call["service"], recorded)
        place = f"{call['service']} {path}"
        if list(recorded) == ["items"]:
            today = comparable(path, {"items": await api.items(path, **params)})
            found += list_differences(recorded["items"], today["items"], place)
        else:
            found += differences(recorded, comparable(path, await api.get(path, params=params)), place)
    assert not found, "\n".join(found)


async def the_audit_has_names(plant):
    records = [record for name in SERVICES for record in await plant.admin.api(name).items("/api/audit")]
    assert [record for record in records if re.search(r"_[0-9a-f]{12}", record["targetName"])] == []
    found = await plant.admin.rows.items("/api/audit", search="GONE")
    assert [(each["action"], each["targetName"]) for each in found] == [
        ("user.changed", "gone"),
        ("user.created", "gone"),
    ]


async def accounts_keep_their_passwords_and_limits(plant):
    async def signs_in(name, password):
        url = plant.site.replica("escalations-api").url
        response = await plant.site.http.post(url, data={"name": name, "password": password})
        plant.site.http.cookies.clear()
        return response.is_redirect

    for name, password in plant.context["passwords"].items():
        assert await signs_in(name, password), name
    assert not await signs_in("pat", plant.context["passwords"]["olga"])
    assert not await signs_in("gone", "test-only password")
    on_line_2 = await plant.row("handoff-error", "U24", "resolved")
    await plant.accounts["olga"].rows.get(f"/api/escalations/{on_line_2['id']}", expect=404)


async def idempotency_keys_are_remembered(plant):
    for call in plant.context["repeatable"]:
        again = await plant.admin.api(call["service"]).post(
            call["path"], call["body"], headers=call["headers"]
        )
        assert again["id"] == call["id"], call
    event = {"id": "posted-1", "type": "operation.completed", "data": {"unitId": "U0", "orderId": "ORDER-1"}}
    assert (await plant.admin.webhooks.post("/api/events", event))["repeated"]


async def the_webhooks_backlog_arrives_in_order(plant):
    async def issue_token(_request):
        return web.json_response({"access_token": "issued", "token_type": "Bearer", "expires_in": 3600})

    webhook, receiver = plant.context["webhooks"]["paused"], plant.receiver
    receiver.answer_always("/token", issue_token)
    assert not receiver.at("/paused")
    await plant.admin.webhooks.post(f"{webhook['path']}/resume")
    await plant.admin.webhooks.when(webhook["path"], backlog=0)

    deliveries, queued = receiver.at("/paused"), plant.release.answer(f"{webhook['path']}/queue")["items"]
    assert [(each.headers["webhook-id"], int(each.headers["webhook-sequence"])) for each in deliveries] == [
        (message["eventId"], message["sequence"]) for message in queued
    ]
    assert [each.body.decode() for each in deliveries] == [
        f'<unit for="Åkesson &amp; Sons">U{number}</unit>' for number in (0, 1, 2, 1, 2, 5, 6, 7)
    ]
    for delivery in deliveries:
        assert delivery.is_signed_with(webhook["secret"])
        assert delivery.headers["X-Key"] == plant.context["webhookHeader"]
        assert delivery.headers["Authorization"] == "Bearer issued"
    assert parse_qs(receiver.at("/token")[0].body.decode())["client_secret"] == [plant.context["oauthSecret"]]


async def machines_reconnect(plant, opened):
    for name, memory in plant.context["machines"].items():
        machine = ManualMachine(plant.site.mosquitto.port, memory)
        plant.machines[name] = await opened.enter_async_context(machine)
        await machine.resend()  # a repeat, except that label-01 fills the gap in its events


async def routes_end(plant):
    cut, bond, label, press = (plant.machines[f"{name}-01"] for name in ("cut", "bond", "label", "press"))

    await bond.finish("U7", "FILM-9")
    await bond.release("U7")
    await cut.finish("U8", "COIL-2")
    await cut.release("U8")
    await bond.process("U8", "FILM-9")
    await plant.pack("U7")
    await plant.pack("U8")  # U7 went on while U8 was still due, so each has a hop of its own
    assert await plant.ending_of("in-flight") == {"U7": "done", "U8": "done"}

    await plant.resolve("olga", await plant.row("handoff-error", "U6"), decision="retry")
    await bond.job_of("U6")
    await cut.release("U6")
    await bond.process("U6", "FILM-9")
    await plant.pack("U6")
    assert await plant.ending_of("jammed") == {"U6": "done"}
    assert [job["recipe"] for job in bond.received("dispatch")] == [{"id": "BOND", "version": "1"}]
    assert not cut.received("dispatch")

    await plant.resolve("olga", await plant.row("handoff-error", "U5"), decision="scrap")
    assert await plant.ending_of("rejected") == {"U5": "scrapped"}
    await plant.resolve("pat", await plant.row("handoff", "U11", role="bonder"), received=True)
    assert await plant.ending_of("by-hand") == {"U11": "done"}
    await label.process("U9", "INK-1")
    assert await plant.ending_of("waiting") == {"U9": "done"}
    await press.process("U25", "COIL-3")
    assert await plant.ending_of("added") == {"U25": "done"}

    async def recalls_span_the_upgrade():
        assert await plant.units_with("COIL-2") == ["U6", "U7", "U8"]
        assert await plant.units_with("FILM-9") == ["U6", "U7", "U8"]
        return True

    await until(recalls_span_the_upgrade)


async def a_workflows_rows_are_carried_out(plant):
    label = plant.machines["label-01"]
    assert await label.job_of("U10") == "own-job"
    await label.process("U10", "INK-1")
    handoff = await plant.row("handoff", "U10", "resolved")
    assert handoff["resolution"] == {"received": True, "receiver": "label-01", "units": ["U10"]}
    assert (await plant.row("machine-command", status="resolved"))["resolution"] == {"status": "accepted"}
    assert label.received("changeover") == [{"recipe": {"id": "LABEL", "version": "1"}}]


async def people_answer_the_other_rows(plant):
    bond = plant.machines["bond-01"]
    await plant.resolve("olga", await plant.row("line-alarm", subtype="critical"))
    assert await until(lambda: bond.received("ack-alarm")) == [{"alarmId": "heater"}]
    assert (await plant.row("line-alarm", subtype="critical"))["metadata"]["acknowledgedBy"] == "olga"
    await bond.emit("alarm-cleared", alarmId="heater")
    await plant.resolve("olga", await plant.row("off-route", "U4"))
    await plant.resolve("pat", await plant.row("question"), boxes=3)

    [dead_letter] = await plant.admin.hooks.items("/api/parked-events")
    await plant.admin.hooks.post(f"/api/parked-events/{dead_letter['id']}/requeue")
    [refused] = await plant.admin.hooks.items("/api/emails", state="failed")
    await plant.admin.hooks.post(f"/api/emails/{refused['id']}/retry")


async def leave_approved_writes_unpatched(hooks):
    """The upgrade step for a hook that took an empty `request` as the sign of an approval."""
    [hook] = [each for each in await hooks.items("/api/hooks") if each["when"] == "before"]
    path = f"/api/scripts/{hook['scriptId']}"
    source = (await hooks.get(path))["source"].replace("{ request }", "{ request, details }")
    await hooks.patch(path, {"source": source.replace("if (request.reason)", "if (!details.approved)")})


async def each_write_is_booked_once(plant):
    outbox, writes = plant.admin.outbox, plant.context["writes"]
    assert not plant.plex.ledger
    await plant.row("writes-awaiting-approval")
    await leave_approved_writes_unpatched(plant.admin.hooks)
    await plant.resolve("admin", await plant.row("sender-paused"), resume=True)
    await plant.accounts["quinn"].outbox.post(f"{writes['S-AWAITING']}/approve", {})
    for container, booked in (("S-BOOKED", True), ("S-NOT-BOOKED", False)):
        write = await plant.write_reaches(container, "unconfirmed")
        row = await plant.row("write-unconfirmed", correlationId=write["correlationId"])
        await plant.resolve("admin", row, booked=booked)
    await plant.write_reaches("S-BOOKED", "sent")
    await plant.write_reaches("S-NOT-BOOKED", "not_sent")
    await outbox.post(f"{writes['S-NOT-BOOKED']}/retry", {})

    async def all_have_ended():
        entries = await outbox.items("/api/writes") + await outbox.items("/api/moves")
        unsent = Counter(entry["state"] for entry in entries if entry["state"] != "sent")
        assert unsent == {"stopped": 1, "declined": 1, "failed": 1}
        return True

    await until(all_have_ended)
    await plant.resolve("admin", await plant.row("writes-unsent", subtype="failed"))
    assert sorted(
        (each["Serial_No"], each["Scrap_Reason"], each["Scrap_Quantity"])
        for each in plant.plex.bookings("scrap")
    ) == [
        ("S-AWAITING", "Burr", Decimal("1.5")),  # a hook cannot change what was approved
        ("S-HOOKED", "Burr/night", Decimal("1.5")),
        ("S-MAIL-QUEUED", "Burr/night", Decimal("1.5")),
        ("S-NOT-BOOKED", "Burr/night", Decimal("1.5")),  # a retry does not apply the patch twice
        ("S-U24", "Machine jam/night", 24),
        ("S-U5", "Too short/night", 5),
        ("S-UNREAD", "Burr/night", 1),
        ("S-UNRELAYED", "Burr/night", 1),
    ]
    produced = [(each["Workcenter_Key"], each["Quantity"]) for each in plant.plex.bookings("production")]
    assert sorted(produced) == [(101, 6), (101, 7), (101, 8), (103, 40)]
    assert plant.plex.bookings("containerMove") == [{"Serial_No": "S-TO-MOVE", "Location": "Line side"}]
    assert not plant.plex.bookings("status")  # the release booked the mode that cut-01 is still in


async def each_after_hook_runs_once(plant):
    booked_now = [booking["Serial_No"] for booking in plant.plex.bookings("scrap")]
    booked_before = ["S-BOOKED", "S-DEAD-LETTER", "S-ANSWER-UNRELAYED", "S-HOOK-QUEUED", "S-HOOK-UNREAD"]
    expected = sorted(booked_now + booked_before)
    assert await plant.after_hook_runs(len(expected)) == expected
    await until(lambda: len(plant.mail.mail) >= 2)
    assert {call.headers["X-Key"] for call in plant.receiver.at("/mes")} == {plant.context["scriptSecret"]}
    subjects = sorted(mail.subject for mail in plant.mail.mail)
    assert subjects == ["Scrapped S-MAIL-QUEUED", "Scrapped S-MAIL-REFUSED"]


async def nothing_is_left(plant):
    async def no_row_is_open():
        pending = await plant.admin.rows.items("/api/escalations", status="pending")
        assert [(row["type"], row["description"]) for row in pending] == []
        return True

    await until(no_row_is_open)
    alarms = sorted(row["subtype"] for row in await plant.rows("line-alarm"))
    assert alarms == ["critical", "critical", "sequence-gap"]  # the release's, and its follow-up
    for row_type in ("machine-offline", "plex-unreachable", "sender-paused", "parked-event"):
        assert len(await plant.rows(row_type)) == 1, f"{row_type} was raised again"
    for service in SERVICES:
        assert await plant.admin.api(service).items("/api/parked-events") == []
        assert plant.site.replica(service).errors == []


async def old_units_are_traced_into_new_assemblies(plant):
    rows = plant.admin.rows
    [container] = (await rows.get("/api/trace/units/U1"))["names"]
    trace = [{"unitId": "FRAME", "materials": [{"material": "panel", "lot": container}]}]
    await rows.post("/api/escalations", {"role": "welder", "type": "check", "metadata": {"trace": trace}})
    await rows.post("/api/packages/CRATE/add", {"units": ["FRAME"]})
    assert "FRAME" in await plant.units_with("FILM-7")
    assert "FILM-7" in [each["lot"] for each in (await rows.get("/api/trace/origins/CRATE"))["lots"]]


async def only_ended_routes_are_pruned(plant):
    """The steps that follow finish the others."""
    await pruning.routes(plant.site)
    left = {route["key"] for route in await plant.admin.gateway.items("/api/routes")}
    assert left >= {"waiting", "in-flight", "jammed", "rejected", "by-hand", "added", "decided"}
    assert left.isdisjoint({"finished", "cancelled"})


async def recalls_and_refusals_outlast_pruning(plant):
    admin, lots = plant.admin, ("COIL-1", "COIL-2", "FILM-7", "FILM-8", "FILM-9", "BOX-1")

    async def reports():
        recalls = [(await admin.rows.get(f"/api/trace/lots/{lot}"))["units"] for lot in lots]
        return recalls, (await admin.rows.get("/api/trace/origins/CRATE"))["lots"]

    async def is_refused(route, cause):
        assert cause in (await admin.gateway.post("/api/routes", route, expect=409))["detail"]

    before = await reports()
    await pruning.all_but_genealogy(plant.site)
    assert await reports() == before
    assert [each["cause"] for each in (await admin.rows.get("/api/trace/units/U1"))["doubts"]] == ["pruned"]
    assert (await admin.rows.get("/api/trace/units/U3"))["steps"]  # the release scrapped it
    assert [row["status"] for row in await admin.rows.items("/api/escalations")] == ["pending"]
    entries = await admin.outbox.items("/api/writes") + await admin.outbox.items("/api/moves")
    assert [each["state"] for each in entries if each["kind"] not in KEPT_KINDS] == ["failed"]
    routes = {call["body"].get("key"): call["body"] for call in plant.context["repeatable"]}
    await is_refused(routes["finished"], "pruned")
    await is_refused(routes["scrapped"] | {"key": "again"}, "scrapped")

    await pruning.one_level_of_genealogy(plant.site)
    assert (await admin.rows.get("/api/trace/units/U2", expect=404))["code"] == "pruned"
    for lot in lots:
        assert "no longer kept" in (await admin.rows.get(f"/api/trace/lots/{lot}", expect=409))["detail"]


async def test_todays_services_finish_the_work_of_the_release(site):
    async with (
        PlexStandIn() as plex,
        Receiver() as receiver,
        MailCatcher() as mail,
        AsyncExitStack() as opened,
    ):
        release = Release(plex_port=plex.port, receiver_port=receiver.port)
        plex.password = release.context["plexPassword"]
        await plex.down()  # as it was when the release stopped
        await release.load_into(site.database_url)
        site.settings["secret_key"] = release.context["secretKey"]
        await site.start(*SERVICES, smtp_url=f"smtp://127.0.0.1:{mail.port}", **SETTINGS)
        plant = Plant(site, release, plex, receiver, mail)

        await unapplied_events_take_effect(plant)
        await every_answer_is_as_recorded(plant)
        await the_audit_has_names(plant)
        await plex.up()
        await accounts_keep_their_passwords_and_limits(plant)
        await idempotency_keys_are_remembered(plant)
        await only_ended_routes_are_pruned(plant)
        await the_webhooks_backlog_arrives_in_order(plant)
        await machines_reconnect(plant, opened)
        await routes_end(plant)
        await a_workflows_rows_are_carried_out(plant)
        await people_answer_the_other_rows(plant)
        await each_write_is_booked_once(plant)
        await each_after_hook_runs_once(plant)
        await nothing_is_left(plant)
        await old_units_are_traced_into_new_assemblies(plant)
        await recalls_and_refusals_outlast_pruning(plant)
