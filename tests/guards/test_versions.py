"""Every set-up record has an ETag, and refuses a change or a removal that names an older one."""

import asyncio
from collections import Counter
from dataclasses import dataclass

import pytest

from floorline_contracts.bus import SERVICES
from tests.support.plant import line_with_workcenters

SOURCE = "function main() {} function book() {}"
PLEX = {"baseUrl": "", "username": "floorline", "password": "the first"}
SIGN_ON = {"name": "Acme", "issuer": "", "clientId": "floorline", "clientSecret": "the first", "groups": []}
TABLET = {"name": "Packing", "siteId": "site-1", "lineId": "one", "stationId": "packer"}
WEBHOOK = {"name": "MES", "url": "", "events": ["operator.login"]}


@dataclass
class Kind:
    api: str
    list_path: str | None
    #: None for a record that is added by POST and changed by PATCH.
    path: str | None
    body: dict
    change: dict


KINDS = {
    "person": Kind("rows", "/api/users", None, {"name": "ana", "roles": []}, {"roles": ["packer"]}),
    "password": Kind(
        "rows", "/api/users", None, {"name": "ana", "roles": [], "password": "a" * 8}, {"password": "b" * 8}
    ),
    "tablet": Kind("rows", "/api/tablets", None, TABLET, {"lockAfter": "90s"}),
    "site": Kind("rows", "/api/sites", "/api/sites/site-1", {"timeZone": "UTC"}, {"timeZone": "Asia/Tokyo"}),
    "sign-on": Kind("rows", None, "/api/sign-on", SIGN_ON, {"clientSecret": "the second"}),
    "line": Kind(
        "gateway", "/api/lines", "/api/lines/site-1/one", line_with_workcenters("one"), {"hopTimeout": "7m"}
    ),
    "workcenter": Kind(
        "outbox", "/api/workcenters", "/api/workcenters/Cut", {"siteId": "site-1"}, {"approve": ["scrap"]}
    ),
    "plex": Kind("outbox", None, "/api/plex", PLEX, {"password": "the second"}),
    "erp script": Kind("outbox", None, "/api/erp-script", {"name": "ERP", "scriptId": ""}, {"name": "Other"}),
    "script": Kind("hooks", "/api/scripts", None, {"name": "One", "source": SOURCE}, {"name": "Two"}),
    "hook": Kind(
        "hooks",
        "/api/hooks",
        None,
        {"transaction": "shop_floor.scrap", "when": "before", "scriptId": ""},
        {"enabled": False},
    ),
    "template": Kind(
        "hooks",
        "/api/email-templates",
        "/api/email-templates/a",
        {"subject": "A", "text": "A"},
        {"text": "B"},
    ),
    "secret": Kind("hooks", "/api/secrets", "/api/secrets/a", {"value": "a" * 6}, {"value": "b" * 6}),
    "host": Kind("hooks", "/api/allowed-hosts", "/api/allowed-hosts/mes.example", {}, {"note": "MES"}),
    "webhook": Kind("webhooks", "/api/webhooks", None, WEBHOOK, {"headers": {"X-Key": "a secret"}}),
    "entity": Kind("webhooks", "/api/entities", "/api/entities/station/a", {"name": "A"}, {"name": "B"}),
}


@pytest.fixture
async def admin(shared_site):
    await shared_site.ensure(*SERVICES)
    return await shared_site.company()


async def race(api, method, path, body, headers):
    """Sends one request three times at once, and returns the one answer that is not a 412."""
    answers = await asyncio.gather(*(api.send(method, path, body, headers=headers) for _ in range(3)))
    assert Counter(answer.status_code for answer in answers) == {200: 1, 412: 2}, answers[0].text
    return next(answer for answer in answers if answer.is_success)


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
async def test_only_the_version_that_was_read_is_changed_or_removed(admin, receiver, kind):
    api, body = getattr(admin, kind.api), dict(kind.body)
    body |= dict.fromkeys(body.keys() & {"url", "baseUrl", "issuer"}, receiver.url)
    if "scriptId" in body:
        body["scriptId"] = (await admin.hooks.post("/api/scripts", KINDS["script"].body))["id"]
    if kind.path:
        path, method, change = kind.path, "PUT", body | kind.change
        added = await race(api, "PUT", path, body, {"If-None-Match": "*"})
    else:
        added = await api.send("POST", kind.list_path, body)
        path, method, change = f"{kind.list_path}/{added.json()['id']}", "PATCH", kind.change
    read = await api.send("GET", path)
    old = {"If-Match": read.headers["etag"]}
    assert read.headers["etag"] == read.json()["etag"] == added.headers["etag"]

    changed = await race(api, method, path, change, old)

    audit = await api.items("/api/audit")
    refusal = await api.call(method, path, body if kind.path else {}, headers=old, expect=412)
    assert refusal["code"] == "version-conflict"
    assert await api.get(path) == changed.json()
    assert await api.items("/api/audit") == audit
    assert not {"passwordHash", "passwordVersion", "credentialsVersion"} & changed.json().keys()
    if kind.list_path:
        assert changed.headers["etag"] in [item["etag"] for item in await api.items(kind.list_path)]
    if kind is not KINDS["site"]:  # a site cannot be removed
        await api.delete(path, headers=old, expect=412)
        either = {"If-Match": f"{old['If-Match']}, {changed.headers['etag']}"}
        await api.delete(path, headers=either)
        await api.call(method, path, change, headers=either, expect=412 if kind.path else 404)
        await api.get(path, expect=404)


async def test_a_webhooks_queue_is_no_part_of_its_version_and_outlasts_a_stale_removal(admin, receiver):
    added = await admin.webhooks.post("/api/webhooks", WEBHOOK | {"url": receiver.url})
    path = f"/api/webhooks/{added['id']}"
    await admin.webhooks.post(f"{path}/pause")
    await admin.webhooks.post("/api/events", {"id": "1", "type": "operator.login", "data": {}})
    await admin.webhooks.when(path, backlog=1, etag=added["etag"])

    await admin.webhooks.patch(path, {"name": "Renamed"})
    await admin.webhooks.delete(path, headers={"If-Match": added["etag"]}, expect=412)

    assert (await admin.webhooks.get(path))["backlog"] == 1


async def test_a_plcs_password_is_part_of_its_lines_version(admin):
    path, source = "/api/lines/site-1/one", {"url": "opc.tcp://127.0.0.1:1", "user": "plc"}
    source["tags"] = {"good": {"address": "ns=1;s=Good"}}
    line = line_with_workcenters("one")
    line["machines"].append({"machineId": "press", "process": "press", "cycleSec": 1, "source": source})
    old = {"If-Match": (await admin.gateway.put(path, line))["etag"]}
    password = f"{path}/machines/press/source/password"

    answers = await asyncio.gather(
        *(admin.gateway.send("PUT", password, {"password": each}, headers=old) for each in "ab")
    )

    saved, refused = sorted(answers, key=lambda answer: answer.status_code)
    assert (saved.status_code, refused.status_code) == (204, 412)
    assert saved.headers["etag"] == (await admin.gateway.get(path))["etag"]
    await admin.gateway.put(path, line, headers=old, expect=412)
    await admin.gateway.delete(password, headers=old, expect=412)
    assert (await admin.gateway.get(f"{path}/connector"))["passwords"] == ["press"]


@pytest.mark.parametrize("owner", ["machines/cut-01", "connector"])
async def test_of_two_first_credentials_only_one_is_issued(admin, owner):
    await admin.gateway.put("/api/lines/site-1/one", line_with_workcenters("one"))
    path, first = f"/api/lines/site-1/one/{owner}/credentials", {"If-None-Match": "*"}
    answers = await asyncio.gather(*(admin.gateway.send("POST", path, {}, headers=first) for _ in range(2)))
    assert sorted(answer.status_code for answer in answers) == [201, 412]
    await admin.gateway.delete(path)
    await admin.gateway.post(path, headers=first)
