"""Runs a plant on the release, stops it in the middle of its work, and saves what it has stored.

capture.sh runs this file inside an export of the release. Every import here, `tests.support` included, is
therefore the release's, and must not follow a rename in today's code.
"""

import asyncio
import json
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import AsyncExitStack
from decimal import Decimal
from pathlib import Path

import asyncpg

from floorline_cli.stack.programs import POSTGRES
from floorline_contracts.bus import SERVICES
from floorline_contracts.exact_json import dumps
from floorline_sim.mail import MailCatcher
from floorline_sim.plex import PlexStandIn
from floorline_sim.receiver import Receiver
from tests.stack.up import floorline_up
from tests.support.api import Account
from tests.support.servers import running_servers
from tests.support.site import Site
from tests.support.waiting import until
from tests.upgrade.machine import SOFTWARE, ManualMachine, new_memory, now

#: The correlation id of everything that an unapplied event will change. No answer about it is recorded.
UNAPPLIED = "unapplied"
LINE_1 = {"siteId": "site-1", "lineId": "line-1"}
STACK_FILES = (
    "access.json",
    "postgres/access.json",
    "rabbitmq/access.json",
    "mosquitto/access.json",
    "mosquitto/data/dynamic-security.json",
)
SETTINGS = {
    "command_expiry_sec": 600,
    "gap_after_sec": 2,
    "offline_after_sec": 1,
    "quiet_after_sec": 600,
    "keep_unwanted_events": "1s",  # they would be half of the dump
    "mail_from": "floorline@plant.example",
}
SECRETS = {
    "plexPassword": "test-only Plex password",
    "scriptSecret": "test-only-script-secret",
    "webhookHeader": "test-only-webhook-key",
    "oauthSecret": "test-only-oauth-secret",
}
ACCOUNTS = {
    "olga": [{"role": "line-operator", **LINE_1}],
    "pat": ["packer", "bonder"],
    "quinn": ["quality", {"role": "approver", "siteId": "site-1"}],
    "planner": ["integrator", {"role": "label-cell", "access": "park", **LINE_1}],
}

BEFORE_HOOK = """function main({ request }) {
  if (request.container === "S-VETOED") return { veto: true, reason: "Quality wants to see it." };
  if (request.reason) return { patch: { reason: request.reason + "/night" } };
}"""
AFTER_HOOK = """function main({ ref, request }) {
  http.post("%s/mes", ref, { headers: { "X-Key": secrets.get("mes") } });
  if (request.container?.startsWith("S-MAIL")) {
    email.sendWithTemplate("scrapped", request, { to: "quality@plant.example" });
  }
}"""


def machine_spec(process, **fields):
    return {
        "machineId": f"{process}-01",
        "process": process,
        "role": f"{process}-cell",
        "cycleSec": 6,
        "queueDepth": 4,
        "recipes": {process.upper(): ["1", "2"]},
        "allowedSoftware": [SOFTWARE],
        **fields,
    }


# Optional fields, here and below, get other values than their defaults, so that losing one shows.
LINES = {
    "line-1": [
        machine_spec("cut", workcenter="cut", bookProduction=True, statusKeys={"running": 11}),
        machine_spec("bond", carrier="bind", manualRole="bonder"),
        machine_spec("label", queueDepth=1),
    ],
    "line-2": [machine_spec("press", workcenter="press")],
}
LINE_FIELDS = {
    "roles": {"operator": "line-operator", "exit": "packer", "receivers": ["bonder"]},
    "hopTimeout": "2h",
    "decisionTimeout": "3d",
    "scrapReasons": {"jam": "Machine jam"},
}


class Plant:
    def __init__(self, site, admin, database, plex, receiver, mail):
        self.site, self.admin, self.database = site, admin, database
        self.plex, self.receiver, self.mail = plex, receiver, mail
        self.accounts = {"admin": admin}
        self.passwords, self.machines, self.webhooks, self.writes, self.repeatable = {}, {}, {}, {}, []

    async def open_row(self, row_type, unit_id=None, **filters):
        if unit_id:
            filters["facets"] = json.dumps({"units": [{"unitId": unit_id}]})
        filters |= {"type": row_type, "status": "pending"}
        return (await until(lambda: self.admin.rows.items("/api/escalations", **filters)))[0]

    async def resolve(self, name, row, **resolution):
        await self.accounts[name].rows.post(
            f"/api/escalations/{row['id']}/resolve", {"resolution": resolution}
        )

    async def post_repeatable(self, api, path, body, headers=None):
        """Makes a call that has an idempotency key, and notes it for the test to repeat."""
        answer = await api.post(path, body, headers=headers)
        call = {"service": api.service, "path": path, "body": body, "headers": headers, "id": answer["id"]}
        self.repeatable.append(call)
        return answer

    async def start_route(self, key, stations, *numbers, **fields):
        """Unit `U7` has the quantity 7, so each booking in Plex can be told from the others."""
        units = [{"unitId": f"U{n}", "container": f"S-U{n}", "quantity": n} for n in numbers]
        route = {"key": key, **LINE_1, "stations": stations, "units": units, "orderRef": "ORDER-1", **fields}
        return await self.post_repeatable(self.admin.gateway, "/api/routes", route)

    async def route_reaches(self, route, status):
        await self.admin.gateway.when(f"/api/routes/{route['id']}", status=status)

    async def scrap(self, container, state, workcenter="bench", **fields):
        request = {"quantity": Decimal("1.50"), "reason": "Burr", "container": container}
        body = {"kind": "scrap", "workcenter": workcenter, "request": request, **fields}
        write = await self.admin.outbox.post("/api/writes", body)
        self.writes[container] = f"/api/writes/{write['id']}"
        return await self.admin.outbox.when(self.writes[container], state=state)

    async def count(self, rows):
        return await self.database.fetchval(f"SELECT count(*) FROM {rows}")

    async def stored(self, rows):
        await until(lambda: self.count(rows))

    async def drained(self, *tables):
        async def all_empty():
            return not any([await self.count(table) for table in tables])

        await until(all_empty)


async def set_up_accounts(plant):
    rows = plant.admin.rows
    for name, roles in ACCOUNTS.items():
        password = plant.passwords[name] = f"test-only password of {name}"
        new = {"name": name, "fullName": f"{name.title()} Müller", "password": password, "roles": roles}
        user = await rows.post("/api/users", new)
        issued = await rows.post(f"/api/users/{user['id']}/tokens", {"name": "tablet", "expiresIn": "30d"})
        plant.accounts[name] = Account(plant.site, "", "", user["id"], name, issued["token"])
    gone = await rows.post(
        "/api/users", {"name": "gone", "password": "test-only password", "roles": ["packer"]}
    )
    await rows.patch(f"/api/users/{gone['id']}", {"disabled": True})
    await plant.accounts["olga"].rows.put("/api/me/station", {"stationId": "cut-01", **LINE_1})


async def set_up_plex_and_hooks(plant):
    outbox, hooks = plant.admin.outbox, plant.admin.hooks
    await outbox.put("/api/plex", plant.plex.settings | {"timeoutSec": 30, "concurrency": 2})
    workcenters = {
        "cut": {"statuses": [{"name": "Running", "key": 11}]},
        "press": {},
        "bench": {"maxQuantity": 100, "scrapReasons": ["Burr"]},
        "audited": {"approve": ["scrap"]},
    }
    for key, (name, fields) in enumerate(workcenters.items(), 101):
        workcenter = {"siteId": "site-1", "plexKey": key, "plexCode": name.upper(), **fields}
        await outbox.put(f"/api/workcenters/{name}", workcenter)

    await hooks.put("/api/secrets/mes", {"value": SECRETS["scriptSecret"]})
    await hooks.put(f"/api/allowed-hosts/127.0.0.1:{plant.receiver.port}", {"note": "The MES"})
    template = {"subject": "Scrapped {{container}}", "text": "{{reason}}", "html": "<p>{{reason}}</p>"}
    await hooks.put("/api/email-templates/scrapped", template)
    for when, source in (("before", BEFORE_HOOK), ("after", AFTER_HOOK % plant.receiver.url)):
        first_version = {"name": f"{when} scrap", "source": "function main() {}", "timeLimitSec": 60}
        script = await hooks.post("/api/scripts", first_version)
        await hooks.patch(f"/api/scripts/{script['id']}", {"source": source})
        hook = {"transaction": "shop_floor.scrap", "when": when, "scriptId": script["id"], "note": "Nights"}
        await hooks.post(
            "/api/hooks", hook | ({"required": True, "timeLimitSec": 30} if when == "before" else {})
        )


async def set_up_webhooks(plant):
    api, url = plant.admin.webhooks, plant.receiver.url
    await api.put("/api/entities/order/ORDER-1", {"customer": "Åkesson & Sons"})
    paused = {
        "events": ["operation.completed"],
        "rules": [{"variable": "event.correlationId", "comparer": "!=", "value": UNAPPLIED}],
        "payload": {"formatter": "xml", "template": '<unit for="{{order.customer}}">{{unitId}}</unit>'},
        "headers": {"X-Key": SECRETS["webhookHeader"]},
        "oauth": {
            "tokenUrl": f"{url}/token",
            "clientId": "floorline",
            "clientSecret": SECRETS["oauthSecret"],
            "scope": "units",
            "sendIn": "body",
        },
        "maxAttempts": None,
        "remindAfter": "48h",
    }
    active = {
        "events": ["operation.completed", "write.declined", "route.cancelled"],
        "rules": [{"variable": "event.correlationId", "comparer": "in", "value": [UNAPPLIED, "cancelled"]}],
        "orderBy": "event.type",
        "concurrency": 2,
        "timeoutSec": 30,
    }
    for name, fields in (("paused", paused), ("active", active)):
        webhook = await api.post("/api/webhooks", {"name": name, "url": f"{url}/{name}", **fields})
        plant.webhooks[name] = {"path": f"/api/webhooks/{webhook['id']}", "secret": webhook["secret"]}
    await api.post(f"{plant.webhooks['paused']['path']}/pause")
    posted = {"id": "posted-1", "type": "operation.completed", "data": {"unitId": "U0", "orderId": "ORDER-1"}}
    await api.post("/api/events", posted)


async def set_up_lines(plant, opened):
    for line_id, specs in LINES.items():
        path = f"/api/lines/site-1/{line_id}"
        await plant.admin.gateway.put(path, {**LINE_1, "lineId": line_id, "machines": specs, **LINE_FIELDS})
        for name in (spec["machineId"] for spec in specs):
            login = await plant.admin.gateway.post(f"{path}/machines/{name}/credentials", {})
            machine = ManualMachine(plant.site.mosquitto.port, new_memory(name, login))
            plant.machines[name] = await opened.enter_async_context(machine)
            await plant.admin.gateway.when(f"{path}/machines/{name}", online=True)


async def end_some_routes(plant):
    cut, bond = plant.machines["cut-01"], plant.machines["bond-01"]
    route = await plant.start_route("finished", ["cut-01", "bond-01", "packer"], 1, 2)
    for unit_id in ("U1", "U2"):
        await cut.process(unit_id, "COIL-1", measurements={"lengthMm": 120.25})
    for unit_id, lot in (("U1", "FILM-7"), ("U2", "FILM-8")):
        await bond.start(unit_id, carrierId=f"C-{unit_id}")
        await bond.finish(unit_id, lot, measurements={"tempC": 181.5, "passes": 2})
        await bond.release(unit_id)
    await plant.stored("escalations_api.lots WHERE lot = 'FILM-8'")
    trace = [{"unitId": "U1", "materials": [{"material": "box", "lot": "BOX-1"}]}]
    await plant.resolve(
        "pat", await plant.open_row("handoff", "U1", role="packer"), received=True, trace=trace
    )
    await plant.route_reaches(route, "finished")

    route = await plant.start_route("scrapped", ["cut-01"], 3)
    await cut.jam("U3", "in")
    await plant.resolve("olga", await plant.open_row("handoff-error", "U3"), decision="scrap", note="Bent")
    await plant.route_reaches(route, "finished")
    await until(lambda: plant.receiver.at("/mes"))

    route = await plant.start_route("cancelled", ["cut-01"], 4, correlationId="cancelled")
    await cut.job_of("U4")
    await plant.admin.gateway.post(f"/api/routes/{route['id']}/cancel")
    await plant.open_row("off-route", "U4")


async def send_some_writes(plant):
    outbox = plant.admin.outbox
    await plant.scrap("S-MAIL-SENT", "sent")
    await until(lambda: plant.mail.mail)
    plant.mail.refuse_next("550 The mailbox is closed")
    await plant.scrap("S-MAIL-REFUSED", "sent")
    await plant.open_row("mail-refused")
    await plant.scrap("S-VETOED", "stopped")
    await plant.scrap("S-AWAITING", "awaiting_approval", "audited")
    await plant.scrap("S-DECLINED", "awaiting_approval", "audited", correlationId=UNAPPLIED)

    # No call can make a dead letter, so the table that the event is to be applied to refuses it for a while.
    jobs = "ALTER TABLE hook_runner.after_jobs"
    await plant.drained("hook_runner.after_jobs")
    await plant.database.execute(f"{jobs} ADD CONSTRAINT broken CHECK (false)")
    await plant.scrap("S-DEAD-LETTER", "sent")
    await plant.open_row("parked-event")
    await plant.database.execute(f"{jobs} DROP CONSTRAINT broken")

    for container, fault in (("S-BOOKED", "500-after"), ("S-NOT-BOOKED", "500")):
        plant.plex.fail(fault, source="scrap")
        await plant.scrap(container, "unconfirmed")
    move = {"kind": "container_move", "container": "S-MOVED", "materialRequest": "MR-1", "siteId": "site-1"}
    sent = await outbox.post("/api/moves", move | {"request": {"location": "Dock"}})
    await outbox.when(f"/api/moves/{sent['id']}", state="sent")
    for container in ("S-HOOK-QUEUED", "S-HOOK-UNREAD", "S-ANSWER-UNRELAYED"):
        plant.plex.fail("500-after", source="scrap")
        await plant.scrap(container, "unconfirmed", correlationId=UNAPPLIED)
    plant.plex.fail("refuse", source="scrap")
    await plant.scrap("S-FAILED", "failed")

    # The write that meets the outage has had its before hook. Those behind it have not.
    await plant.plex.down()
    await plant.scrap("S-HOOKED", "queued")
    await plant.open_row("plex-unreachable")
    await outbox.post("/api/sender/pause")
    await plant.scrap("S-MAIL-QUEUED", "queued")
    queued = move | {"container": "S-TO-MOVE", "request": {"location": "Line side"}}
    await plant.post_repeatable(outbox, "/api/moves", queued, {"Idempotency-Key": "move-2"})
    production = {"kind": "production", "workcenter": "bench", "request": {"quantity": 40}}
    await plant.post_repeatable(outbox, "/api/writes", production, {"Idempotency-Key": "production-1"})


async def leave_routes_unfinished(plant):
    cut, bond, label = (plant.machines[name] for name in ("cut-01", "bond-01", "label-01"))
    await bond.emit("alarm-raised", alarmId="heater", level="critical", text="The heater is cold", code="E7")
    await plant.open_row("line-alarm")

    await plant.start_route("by-hand", ["bond-01"], 11)
    await bond.jam("U11", "in")
    await plant.resolve("olga", await plant.open_row("handoff-error", "U11"), decision="manual")
    await plant.open_row("handoff", "U11", role="bonder")

    await plant.start_route("rejected", ["cut-01", "packer"], 5)
    await cut.process("U5", "COIL-1", result="reject", reason="Too short")
    await plant.open_row("handoff-error", "U5")

    recipes = {"bond-01": {"id": "BOND", "version": "1"}}
    await plant.start_route("jammed", ["cut-01", "bond-01", "packer"], 6, recipes=recipes)
    await cut.start("U6")
    await cut.finish("U6", "COIL-2")
    await bond.job_of("U6")
    await cut.jam("U6", "out")
    decision = await plant.open_row("handoff-error", "U6")
    await plant.accounts["olga"].rows.post(f"/api/escalations/{decision['id']}/claim", {"duration": "2h"})

    await plant.start_route("in-flight", ["cut-01", "bond-01", "packer"], 7, 8)
    await cut.process("U7", "COIL-2")
    await cut.start("U8")
    await bond.start("U7", carrierId="C-U7")

    await label.leave_a_gap()
    await plant.open_row("line-alarm", subtype="sequence-gap")
    await label.go_offline()
    await plant.open_row("machine-offline")
    await plant.start_route("waiting", ["label-01"], 9)
    await plant.open_row("handoff", "U9")
    changeover = {
        "machineId": "label-01",
        "op": "changeover",
        "args": {"recipe": {"id": "LABEL", "version": "1"}},
    }
    own_job = {"units": [{"unitId": "U10"}], "jobId": "own-job"}
    for row_type, metadata in (("handoff", own_job), ("machine-command", changeover)):
        row = {
            "key": f"own/{row_type}",
            "role": "label-cell",
            "type": row_type,
            "metadata": LINE_1 | metadata,
        }
        await plant.accounts["planner"].rows.post("/api/escalations", row)
    question = {
        "key": "own/question",
        "role": "packer",
        "type": "question",
        "description": "How many boxes are left?",
        "priority": 3,
        "timeout": "8h",
        "escalate": {"role": "line-operator", "after": "4h"},
        "formSchema": {"properties": {"boxes": {"type": "integer"}}, "required": ["boxes"]},
    }
    await plant.post_repeatable(plant.admin.rows, "/api/escalations", question)


async def come_to_rest(plant):
    """Waits until every event has been applied and every batch pruned."""
    schemas = [service.replace("-", "_") for service in SERVICES]
    queues = [f"{schema}.{table}" for schema in schemas for table in ("outbox", "stream_batches")]
    await plant.drained(*queues, "line_gateway.inputs", "hook_runner.after_jobs")


async def record_answers(plant):
    """What the release's APIs say, as a list of `{account, service, path, params, answer}`."""
    answers, admin = [], plant.admin

    def note(api, path, params, answer):
        account = next(name for name, each in plant.accounts.items() if each.token == api.token)
        answers.append(
            {"account": account, "service": api.service, "path": path, "params": params, "answer": answer}
        )

    async def one(api, path, *, without=(), **params):
        answer = await api.get(path, params=params)
        note(api, path, params, {name: value for name, value in answer.items() if name not in without})

    async def many(api, path, *details, **params):
        items = [item for item in await api.items(path, **params) if item.get("correlationId") != UNAPPLIED]
        assert items, path
        note(api, path, params, {"items": items})
        for item in items:
            for detail in details:
                await one(api, f"{path}/{item['id']}{detail}")

    for account in plant.accounts.values():
        await one(account.rows, "/api/me")
    await many(admin.rows, "/api/users", "/tokens", machines=False)
    await many(admin.rows, "/api/users", machines=True)
    await many(admin.rows, "/api/escalations", "", "/history")
    await many(admin.rows, "/api/escalations", facets='{"lots":["FILM-7"]}')
    await many(plant.accounts["olga"].rows, "/api/escalations", mine=True)
    for lot in ("COIL-1", "COIL-2", "FILM-7", "FILM-8", "BOX-1"):
        await one(plant.accounts["quinn"].rows, f"/api/trace/lots/{lot}")
    for number in range(1, 12):
        await one(plant.accounts["quinn"].rows, f"/api/trace/units/U{number}")
    for text in ("S-U1", "C-U2"):
        await one(admin.rows, "/api/trace/lookup", text=text)
    await one(admin.rows, "/api/figures", without=("since", "until", "buckets", "pending"), **LINE_1)

    await many(admin.gateway, "/api/lines")
    await one(admin.gateway, "/api/lines/site-1/line-1/board", without=["leader"])
    await many(admin.gateway, "/api/lines/site-1/line-1/messages", machineId="bond-01")
    await many(admin.gateway, "/api/routes")

    await one(admin.outbox, "/api/plex")
    await one(admin.outbox, "/api/sender", without=["outage"])  # each probe words its reason anew
    await many(admin.outbox, "/api/workcenters")
    await many(admin.outbox, "/api/writes", "/history")
    await many(admin.outbox, "/api/moves", "/history")
    await one(admin.outbox, "/api/material-requests/MR-1/history")

    await many(admin.hooks, "/api/scripts", "", "/versions")
    for noun in (
        "hooks",
        "secrets",
        "allowed-hosts",
        "email-templates",
        "emails",
        "executions",
        "parked-events",
    ):
        await many(admin.hooks, f"/api/{noun}")

    await many(admin.webhooks, "/api/webhooks")
    await many(admin.webhooks, f"{plant.webhooks['paused']['path']}/queue")
    await many(admin.webhooks, "/api/log", "/attempts")
    await many(admin.webhooks, "/api/entities")
    await one(admin.webhooks, "/api/events/posted-1")
    for service in SERVICES:
        await many(admin.api(service), "/api/audit")
    return answers


async def leave_events_unapplied(plant, locks):
    """Stalls one background task after another by locking what it needs, and gives each some work to miss."""
    press, outbox = plant.machines["press-01"], plant.admin.outbox
    on_line_2 = {"lineId": "line-2", "correlationId": UNAPPLIED}

    async def stall_subscriber(schema):
        await locks.execute(f"SELECT FROM {schema}.stream_cursors FOR UPDATE")

    async def stall_lease(schema, kind):
        assert await locks.fetch(f"SELECT name FROM {schema}.leases WHERE name LIKE '{kind}%' FOR UPDATE")

    async def report(unit_id, stage):
        await press.emit(
            "write", kind="scrap", request={"quantity": 1, "reason": "Burr", "container": f"S-{stage}"}
        )
        await press.finish(unit_id, f"COIL-{stage}")
        await press.release(unit_id)

    await plant.start_route("reported", ["press-01"], 21, 22, **on_line_2)
    await press.start("U21")
    await press.start("U22")
    await plant.start_route("packed", ["packer"], 23, **on_line_2)
    packing = await plant.open_row("handoff", "U23")
    await plant.start_route("decided", ["press-01"], 24, **on_line_2)
    await press.jam("U24", "in")
    decision = await plant.open_row("handoff-error", "U24")
    unconfirmed = await plant.open_row("write-unconfirmed", correlationId=UNAPPLIED)  # the newest of three
    await come_to_rest(plant)
    dispatcher = plant.site.replica("webhook-dispatcher")
    await dispatcher.stop()
    await dispatcher.start()  # it prunes as it starts
    await plant.drained("webhook_dispatcher.events WHERE unwanted")

    await locks.execute("BEGIN; LOCK TABLE hook_runner.leases IN EXCLUSIVE MODE")
    await outbox.post(f"{plant.writes['S-HOOK-QUEUED']}/settle", {"booked": True})
    await plant.stored("hook_runner.after_jobs")

    for schema in ("escalations_api", "outbox_sender", "hook_runner", "webhook_dispatcher"):
        await stall_subscriber(schema)
    await outbox.post(f"{plant.writes['S-HOOK-UNREAD']}/settle", {"booked": True})
    await report("U21", "UNREAD")
    await plant.drained("line_gateway.outbox", "outbox_sender.outbox")

    await stall_lease("line_gateway", "relay")
    await report("U22", "UNRELAYED")
    await plant.stored("line_gateway.outbox")

    await stall_lease("line_gateway", "line")
    await plant.start_route("added", ["press-01"], 25, **on_line_2)
    await plant.resolve("pat", packing, received=True)
    await plant.stored("line_gateway.inputs WHERE input->>'kind' = 'RowEnded' AND input->>'by' = 'pat'")

    await stall_subscriber("line_gateway")
    await plant.resolve("admin", decision, decision="scrap")
    await plant.drained("escalations_api.outbox")

    await stall_lease("escalations_api", "relay")
    await plant.resolve("admin", unconfirmed, booked=True)
    await stall_lease("outbox_sender", "relay")
    await plant.accounts["quinn"].outbox.post(f"{plant.writes['S-DECLINED']}/decline", {})
    await plant.stored("escalations_api.outbox")
    await plant.stored("outbox_sender.outbox")


async def kill_services(plant):
    await asyncio.gather(*(plant.site.replica(service).kill() for service in SERVICES))
    # A statement that waits for a lock outlives its client, and would run once the lock was released.
    sessions = "pg_stat_activity WHERE application_name LIKE 'floorline %'"
    await plant.database.execute(f"SELECT pg_terminate_backend(pid) FROM {sessions}")
    await plant.drained(sessions)


def dump(database_url):
    """Plain SQL, without the settings and psql commands that differ between versions of Postgres."""
    options = ("--no-owner", "--no-privileges", "--rows-per-insert=1000", "--encoding=UTF8")
    sql = subprocess.check_output([POSTGRES.path().with_name("pg_dump"), *options, database_url], text=True)
    noise = r"^(--.*|SET \w+ = .*;|SELECT pg_catalog\.set_config.*|\\(un)?restrict .*|)\n"
    return "-- Made by capture.sh. Do not edit. Its secrets are for tests only.\n" + re.sub(
        noise, "", sql, flags=re.M
    )


def save(plant, answers, stack, target):
    database = dump(plant.site.database_url)
    context = {
        "notice": "Made by capture.sh. Every key, token and password in this folder is for tests only.",
        "stoppedAt": now(),
        "ports": {"plex": plant.plex.port, "receiver": plant.receiver.port},
        "secretKey": plant.site.settings["secret_key"],
        **SECRETS,
        "tokens": {name: account.token for name, account in plant.accounts.items()},
        "passwords": plant.passwords,
        "machines": {name: machine.memory for name, machine in plant.machines.items()},
        "webhooks": plant.webhooks,
        "writes": plant.writes,
        "repeatable": plant.repeatable,
    }
    shutil.rmtree(target, ignore_errors=True)
    for name in STACK_FILES:
        (target / "stack" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(stack / name, target / "stack" / name)
    (target / "database.sql").write_text(database, encoding="utf-8")
    (target / "answers.jsonl").write_bytes(b"".join(dumps(answer) + b"\n" for answer in answers))
    (target / "context.json").write_text(json.dumps(context, indent=2) + "\n")


async def capture(stack, target):
    async with floorline_up(stack) as up:
        await up.ready()
        await up.end(signal.SIGINT)
    access = json.loads((stack / "access.json").read_text())

    # The stack's own servers, but services that can be killed without `floorline up` starting them again.
    async with AsyncExitStack() as opened:
        enter = opened.enter_async_context
        servers = await enter(running_servers(stack))
        site = Site(servers, stack)
        site.database_url = servers.postgres.url
        await enter(site)
        plex = await enter(PlexStandIn(password=SECRETS["plexPassword"]))
        receiver, mail = await enter(Receiver()), await enter(MailCatcher())
        site.settings |= SETTINGS | {
            "database_url": site.database_url,
            "secret_key": access["secret_key"],
            "smtp_url": f"smtp://127.0.0.1:{mail.port}",
        }
        await site.start(*SERVICES)
        database, locks = [await asyncpg.connect(site.database_url) for _ in range(2)]
        opened.callback(database.terminate)
        opened.callback(locks.terminate)
        plant = Plant(
            site, Account(site, "", "", "", "admin", access["admin_token"]), database, plex, receiver, mail
        )
        plant.passwords["admin"] = access["admin_password"]

        await set_up_accounts(plant)
        await set_up_plex_and_hooks(plant)
        await set_up_webhooks(plant)
        await set_up_lines(plant, opened)
        await end_some_routes(plant)
        await send_some_writes(plant)
        await leave_routes_unfinished(plant)
        await come_to_rest(plant)
        answers = await record_answers(plant)
        await leave_events_unapplied(plant, locks)
        await kill_services(plant)
        await locks.execute("ROLLBACK")
        save(plant, answers, stack, target)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(capture(Path(folder) / "stack", Path(sys.argv[1])))
