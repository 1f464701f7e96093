"""A company with one record of every kind, so that every path in the APIs can be filled in."""

import re
from dataclasses import dataclass
from datetime import timedelta

from escalations_api.domain.machine_facts import MachineKey
from floorline_contracts.base import now
from floorline_contracts.bus import SERVICES
from tests.support.api import Account
from tests.support.plant import add_hook, apply_line, line_with_workcenters, route
from tests.support.waiting import until

#: In the name or the data of every record, so that a leak shows wherever it comes out.
MARK = "zq7"

MAILING = 'function main(c) { email.sendWithTemplate("zq7", {}, { to: "zq7@plant.example" }); }'


@dataclass
class Furnished:
    admin: Account
    #: What stands in a path after each of these words.
    values: dict[str, list[str]]

    def fill(self, template):
        def fill_run(match):
            count = match[2].count("{")
            return "/".join([match[1], *self.values[match[1]][:count]])

        return re.sub(r"([\w-]+)((?:/\{\w+\})+)", fill_run, template)

    def parameters(self, template):
        pairs = zip(template.split("/"), self.fill(template).split("/"), strict=True)
        return {name.strip("{}"): value for name, value in pairs if name.startswith("{")}


async def first_of(api, path):
    return (await until(lambda: api.items(path)))[-1]["id"]


async def stop_of(site, admin):
    """Only a machine can report a stop, so this one is written into the log's table of modes."""
    database, machine = (
        await site.database("escalations-api"),
        MachineKey(admin.company_id, "site-1", MARK, "cut-01"),
    )
    await until(
        lambda: database.value(
            "UPDATE machines SET observed_until = now() WHERE id = $1 RETURNING true", machine.id
        )
    )
    await database.execute(
        "INSERT INTO machine_modes VALUES ($1, now() - interval '2 days', 'idle')", machine.id
    )
    timeline = await admin.rows.get(
        "/api/oee/timeline",
        params={"siteId": "site-1", "machineId": "cut-01", "since": (now() - timedelta(days=1)).isoformat()},
    )
    return timeline["items"][0]["stops"][0]


async def mark_as_container(site, admin, unit_id):
    """Only a machine can fill a container, so the log's facts of this unit are changed to say so."""
    await (await site.database("escalations-api")).execute(
        "UPDATE facts SET station = 'cut-01', body = body::jsonb || $3::jsonb"
        " WHERE company_id = $1 AND unit_id = $2",
        *(admin.company_id, unit_id, {"counted": True, "quantity": 1}),
    )


async def furnish(site, plex, receiver):
    admin = await site.company()
    rows, outbox, hooks, webhooks = admin.rows, admin.outbox, admin.hooks, admin.webhooks
    line = line_with_workcenters(MARK)
    await apply_line(admin, line)
    await outbox.put("/api/plex", plex.settings)
    await hooks.put(f"/api/email-templates/{MARK}", {"subject": MARK, "text": MARK})
    await hooks.put(f"/api/secrets/{MARK}", {"value": "a secret's value"})
    await hooks.put(f"/api/allowed-hosts/{MARK}.example", {})
    hook = await add_hook(admin, "after", MAILING)
    wanted = {"name": MARK, "url": f"{receiver.url}/{MARK}", "events": ["operator.login"]}
    webhook = await webhooks.post("/api/webhooks", wanted)
    await webhooks.put(f"/api/entities/station/{MARK}", {"name": MARK})
    await webhooks.post("/api/events", {"id": MARK, "type": "operator.login", "data": {"stationId": MARK}})
    scrap = {"quantity": 1, "reason": MARK, "container": MARK}
    write = await outbox.post("/api/writes", {"kind": "scrap", "workcenter": f"{MARK}-cut", "request": scrap})
    moved = {
        "container": MARK,
        "materialRequest": MARK,
        "transportOrder": MARK,
        "request": {"location": MARK},
    }
    move = await outbox.post("/api/moves", {"kind": "container_move", **moved})
    started = await admin.gateway.post("/api/routes", route(MARK, f"U-{MARK}", line_id=MARK))
    certificate = {"url": f"opc.tcp://{MARK}.example", "fingerprint": "0" * 64}
    trusted = await admin.gateway.post("/api/trusted-certificates", certificate)
    trace = [{"unitId": MARK, "materials": [{"material": MARK, "lot": MARK}]}]
    facts = {"units": [{"unitId": MARK}], "trace": trace}
    row = await rows.post("/api/escalations", {"role": MARK, "type": "handoff", "metadata": facts})
    steps = (await rows.get(f"/api/trace/units/{MARK}"))["steps"]
    await mark_as_container(site, admin, MARK)
    await rows.post(f"/api/packages/box-{MARK}/add", {"units": [MARK]})
    suspect = {"units": [{"unitId": f"held-{MARK}"}]}
    await rows.post("/api/escalations", {"role": MARK, "type": "check", "metadata": suspect})
    hold = await rows.post("/api/holds", {"units": [f"held-{MARK}"], "reason": MARK})
    await rows.put(f"/api/sites/{MARK}", {"timeZone": "UTC"})
    client = {"issuer": receiver.url, "clientId": MARK, "clientSecret": "a secret's value"}
    await rows.put("/api/sign-on", client | {"name": MARK, "groups": [{"group": MARK, "roles": [MARK]}]})
    stop = await stop_of(site, admin)
    user = await rows.post("/api/users", {"name": MARK, "roles": [MARK]})
    token = await rows.post(f"/api/users/{user['id']}/tokens", {})
    station = {"siteId": "site-1", "lineId": MARK, "stationId": "cut-01"}
    tablet = await rows.post("/api/tablets", {"name": MARK, **station})
    for service in SERVICES:  # no call can park an event
        await (await site.database(service)).execute(
            "INSERT INTO dead_letters (id, company_id, topic, seq, event, error)"
            " VALUES ($1, $2, '', 1, '{}', $3)",
            *(f"parked_{admin.company_id}", admin.company_id, MARK),
        )
    await outbox.when(f"/api/moves/{move['id']}", state="sent")
    ids = {
        "escalations": row["id"],
        "facts": next(step["factId"] for step in steps if step["kind"] == "work"),
        "origins": MARK,
        "labels": MARK,
        "packages": f"box-{MARK}",
        "holds": hold["id"],
        "users": user["id"],
        "tokens": token["id"],
        "tablets": tablet["id"],
        "writes": write["id"],
        "moves": move["id"],
        "workcenters": f"{MARK}-cut",
        "scripts": hook["scriptId"],
        "hooks": hook["id"],
        "executions": await first_of(hooks, "/api/executions"),
        "emails": await first_of(hooks, "/api/emails"),
        "allowed-hosts": f"{MARK}.example",
        "webhooks": webhook["id"],
        "log": await first_of(webhooks, "/api/log"),
        "routes": started["id"],
        "machines": "cut-01",
        "materials": "film",
        "trusted-certificates": trusted["id"],
        "stops": stop["id"],
        "parked-events": f"parked_{admin.company_id}",
    }
    named = ("lots", "units", "material-requests", "transport-orders", "email-templates", "secrets", "events")
    values = {word: [str(value)] for word, value in (ids | dict.fromkeys(named, MARK)).items()}
    return Furnished(
        admin, values | {"lines": ["site-1", MARK], "sites": [MARK], "entities": ["station", MARK]}
    )
