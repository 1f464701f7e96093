"""Runs `floorline export` and `apply`, and furnishes a company with every kind of set-up record."""

import asyncio
import base64
import json

from typer.testing import CliRunner

from floorline_cli.main import app
from floorline_contracts.bus import SERVICES
from floorline_contracts.exact_json import dumps, loads
from floorline_sim.example import example_line

VETO = '// Größe\r\nfunction main() { return { veto: !secrets.get("erp-key") }; }\r\n'
ERP = 'const URL = "https://erp.example/test";\nfunction book() {}\n'
OPC_UA = {"url": "opc.tcp://127.0.0.1:1", "user": "floorline", "tags": {"good": {"address": "ns=1;s=Count"}}}
SCRAP = {"transaction": "shop_floor.scrap", "when": "before"}

#: What an export of the furnished company names.
ENVIRONMENT = {
    "PLANT_PERSON_JOSE_NUNEZ_PASSWORD": "password of José",
    "PLANT_PERSON_JOSE_NUNEZ_BADGE": "B7300418826",
    "PLANT_PLEX_PASSWORD": "password at Plex",
    "PLANT_PLC_SITE_1_LINE_1_OPC_TCP_FLOORLINE_127_0_0_1_1_PASSWORD": "password at the PLC",
    "PLANT_SECRET_ERP_KEY": "key of the ERP",
    "PLANT_SIGN_ON_CLIENTSECRET": "secret at the provider",
    "PLANT_WEBHOOK_MES_HEADERS_X_KEY": "key of the MES",
    "PLANT_WEBHOOK_MES_OAUTH_CLIENTSECRET": "secret of the client",
    "PLANT_WEBHOOK_MES_SECRET": "whsec_" + base64.b64encode(b"k" * 32).decode(),
    "PLANT_WEBHOOK_MES_SECRET_2": "whsec_" + base64.b64encode(b"l" * 32).decode(),
}


def stack_of(admin):
    """A folder whose stack.json leads a command to the account's install."""
    stack = admin.site.folder / admin.user_id
    stack.mkdir(exist_ok=True)
    urls = {service: admin.site.replica(service).url for service in SERVICES}
    (stack / "stack.json").write_text(json.dumps({"urls": urls, "adminToken": admin.token}))
    return stack


async def floorline(admin, command, folder, *options, env=ENVIRONMENT, status=0):
    arguments = [command, str(folder), "--dir", str(stack_of(admin)), *options]
    # In a thread, since each command runs an event loop of its own.
    result = await asyncio.to_thread(CliRunner().invoke, app, arguments, env=env, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def read(file):
    return loads(file.read_bytes())


def write(file, value):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(dumps(value))


def edit(file, **fields):
    """A field that is given as None is taken out."""
    write(file, {name: value for name, value in (read(file) | fields).items() if value is not None})


async def audit_of(admin):
    return [record for service in SERVICES for record in await admin.api(service).items("/api/audit")]


async def furnish(admin, url):
    """`url` is that of a server that stands for Plex, the sign-on provider and the webhooks' receiver."""
    rows, hooks, outbox, webhooks, gateway = (
        admin.rows,
        admin.hooks,
        admin.outbox,
        admin.webhooks,
        admin.gateway,
    )
    shift = {"name": "Early", "from": "06:00", "to": "14:00", "breaks": [{"from": "09:00", "to": "09:15"}]}
    await rows.put("/api/sites/site-1", {"timeZone": "America/Detroit", "shifts": [shift]})
    jose = {
        "name": "José Núñez",
        "language": "es",
        "roles": ["packer", {"role": "quality", "siteId": "site-1"}],
    }
    await rows.post("/api/users", jose | {"password": "password of José", "badge": "B7300418826"})
    leaver = await rows.post("/api/users", {"name": "CON", "roles": []})
    await rows.patch(f"/api/users/{leaver['id']}", {"disabled": True})
    provider = {
        "name": "Acme",
        "issuer": f"{url}/realm",
        "clientId": "test",
        "clientSecret": "secret at the provider",
    }
    await rows.put("/api/sign-on", provider | {"groups": [{"group": "QA", "roles": jose["roles"]}]})
    await rows.post(
        "/api/tablets", {"name": "Pack", "siteId": "site-1", "lineId": "line-1", "stationId": "packer"}
    )

    await hooks.put("/api/secrets/erp-key", {"value": "key of the ERP"})
    await hooks.put("/api/allowed-hosts/erp.example", {"note": "The ERP"})
    await hooks.put(
        "/api/email-templates/scrap", {"subject": "Scrap", "text": "A\nB", "html": "<p>{{a}}</p>"}
    )
    scripts = [("Veto", VETO), ("Veto", "function main() {}"), ("../Old", "function main() {}"), ("ERP", ERP)]
    ids = [(await hooks.post("/api/scripts", {"name": name, "source": text}))["id"] for name, text in scripts]
    added = [await hooks.post("/api/hooks", SCRAP | {"scriptId": script_id}) for script_id in ids[:3]]
    await hooks.post(f"/api/hooks/{added[1]['id']}/move", {"direction": "up"})
    await hooks.patch(f"/api/hooks/{added[2]['id']}", {"enabled": False})
    await hooks.patch(f"/api/scripts/{ids[2]}", {"active": False})

    line = example_line()
    line["machines"][0]["workcenter"] = "Press 1/A"
    line["machines"].append({"machineId": "press-1", "process": "stamp", "source": OPC_UA})
    for key, name in enumerate(["Press 1/A", "press 1:a", "%2E%2E", "冲压"], 1):
        workcenter = {"siteId": "site-1", "plexKey": 2**53 + key, "plexCode": "P", "approve": ["scrap"]}
        await outbox.put(f"/api/workcenters/{name}", workcenter)
    await outbox.put(
        "/api/plex", {"baseUrl": f"{url}/test", "username": "test", "password": "password at Plex"}
    )
    await gateway.put("/api/lines/site-1/line-1", line)
    password = {"password": "password at the PLC"}
    await gateway.put("/api/lines/site-1/line-1/machines/press-1/source/password", password)
    await gateway.post("/api/trusted-certificates", {"url": OPC_UA["url"], "fingerprint": "a" * 64})

    await webhooks.put("/api/entities/order/A/1", loads('{"lot": 4711.10, "tiny": 1e-7}'))
    mes = {"name": "MES", "url": f"{url}/test", "events": ["write.sent"], "maxAttempts": None}
    await webhooks.post(
        "/api/webhooks",
        mes
        | {
            "headers": {"X-Key": "key of the MES", "Content-Type": "application/json"},
            "oauth": {
                "tokenUrl": f"{url}/token",
                "clientId": "plant",
                "clientSecret": "secret of the client",
            },
            "payload": {"formatter": "json", "template": '{\n"id": {{event.id}}\n}'},
        },
    )
    await webhooks.post(
        "/api/webhooks", mes | {"payload": {"formatter": "csv", "template": "a,b\r\n1,2\r\n"}}
    )
