"""Every call in every OpenAPI document refuses a missing token, a wrong role and another company's ids.

On the same five services: limits hold, one `correlationId` goes through everything, no secret does, and
no generated request gives a 5xx.
"""

import asyncio
import json
import re

import pytest

from floorline_contracts.bus import SERVICES
from tests.guards.furnished import MARK, furnish
from tests.guards.fuzzing import DEEPER, fuzz
from tests.support.plant import add_hook, apply_line, line_with_workcenters, route
from tests.support.waiting import until

OPEN = {"/healthz", "/readyz", "/metrics"}

#: What any account may ask. Each answers with no more than its roles allow.
FOR_ANYONE = re.compile(
    r"GET /api/(me|roles|escalations|figures|sites|trace/lookup|lines|routes)"
    r"|(PUT|DELETE) /api/me/(language|password|station)"
    r"|POST /api/bulk/escalations(/\w+)?"  # each member is refused by itself
)

#: Valid bodies, so that a refusal is for the caller and not for the body. The rest take `{}`.
BODIES = {
    r"POST /api/dry-run": {"calls": []},
    r"POST /api/escalations": {"role": MARK, "type": "question"},
    r"POST /api/bulk/escalations": {"rows": [{"role": MARK, "type": "question"}]},
    r"POST /api/escalations/.*/resolve": {"resolution": {}},
    r"POST /api/escalations/.*/reassign": {"role": "other"},
    r"POST /api/escalations/.*/take-over": {"claimedBy": MARK},
    r"POST /api/escalations/.*/items": {"key": "k"},
    r"POST /api/(writes|moves)/.*/settle": {"booked": True},
    r"POST /api/writes": {"kind": "production", "workcenter": f"{MARK}-cut", "request": {"quantity": 1}},
    r"POST /api/moves": {"kind": "container_move", "container": MARK, "request": {"location": "A"}},
    r"POST /api/parked-events/.*/discard": {"reason": "A test"},
    r"POST /api/trace/facts/.*/correct": {"reason": "A test", "result": "ok"},
    r"POST /api/trace/facts/.*/withdraw": {"reason": "A test"},
    r"POST /api/trace/units/.*/clear-reject": {"note": "A test"},
    r"POST /api/stops/.*/reason": {"revision": "r", "reason": "A test"},
    r"POST /api/stops/.*/split": {"revision": "r", "at": "2020-01-01T00:00:00Z"},
    r"POST /api/packages/.*": {"units": [MARK]},
    r"POST /api/tablets": {"name": MARK, "siteId": "site-1", "lineId": MARK, "stationId": "cut-01"},
    r"POST /api/help": {"kind": "maintenance", "siteId": "site-1", "lineId": MARK, "stationId": "cut-01"},
    r"POST /api/holds": {"lot": MARK, "reason": "A test"},
    r"POST /api/holds/.*/found": {"units": [MARK]},
    r"POST /api/holds/.*/release": {"decision": "use", "note": "A test"},
    r"POST /api/imports/.*": {"csv": "Name\nimported"},
    r"POST /api/hooks/.*/move": {"direction": "up"},
    r"POST /api/webhooks/.*/replay": {"since": "2020-01-01T00:00:00Z"},
    r"PUT /api/lines/.*/materials/.*": {"lot": MARK},
    r"PUT /api/lines/.*/order": {"orderRef": MARK},
    r"POST /api/routes": {
        "key": "k",
        "siteId": "site-1",
        "lineId": MARK,
        "stations": ["cut-01", "packer"],
        "units": [{"unitId": "U"}],
    },
}

THREAD = "order-4711"
PASSWORD, SCRIPT_SECRET, HEADER = "pass-of-olga", "secret-of-a-script", "key-of-a-receiver"
BADGE = "B7300418826"

_EVERY_TABLE = """
SELECT query_to_xml(format('SELECT t::text FROM %I.%I t', schemaname, tablename), false, true, '')::text
FROM pg_tables WHERE schemaname NOT IN ('pg_catalog', 'information_schema')
"""


@pytest.fixture(scope="module")
async def furnished(module_site, documents, plex, receiver):
    return await furnish(module_site, plex, receiver)


def calls_of(document):
    return [(method.upper(), path) for path, methods in document["paths"].items() for method in methods]


async def answers(account, service, calls, furnished):
    answered = {}
    for method, path in calls:
        call = f"{method} {path}"
        body = next((body for pattern, body in BODIES.items() if re.fullmatch(pattern, call)), None)
        if path != "/api/stream":  # it never ends; see the test of revoking
            query = {"siteId": "site-1"} if path.startswith("/api/oee") else None
            answered[call] = await account.api(service).send(method, furnished.fill(path), body, params=query)
    return answered


def shows_a_record(response, furnished):
    """A refusal may repeat the name that was asked for."""
    ids = [value for values in furnished.values.values() for value in values if "_" in value]
    shown = re.sub(r'"detail":"[^"]*"', "", response.text)
    return response.is_success and any(secret in shown for secret in (MARK, *ids))


@pytest.mark.parametrize("service", SERVICES)
async def test_every_call_needs_a_token(module_site, documents, furnished, service):
    url = module_site.replica(service).url
    # The start waited for /readyz without a token. Asked again, it may find Postgres slow.
    calls = [call for call in calls_of(documents[service]) if call[1] != "/readyz"]
    statuses = {
        (method, path): (await module_site.http.request(method, url + furnished.fill(path))).status_code
        for method, path in calls
    }
    assert statuses == {(method, path): 200 if path in OPEN else 401 for method, path in calls}


@pytest.mark.parametrize("service", SERVICES)
async def test_an_account_without_the_role_is_refused_or_shown_nothing(documents, furnished, service):
    nobody = await furnished.admin.user(f"nobody-at-{service}")
    calls = [call for call in calls_of(documents[service]) if call[1] not in OPEN]
    let_in = [
        f"{call}: {response.status_code} {response.text[:200]}"
        for call, response in (await answers(nobody, service, calls, furnished)).items()
        if shows_a_record(response, furnished)
        or not (response.status_code in (403, 404) or FOR_ANYONE.fullmatch(call))
    ]
    assert not let_in, "\n".join(let_in)


@pytest.mark.parametrize("service", SERVICES)
async def test_another_companys_admin_finds_nothing(module_site, documents, furnished, service):
    calls = calls_of(documents[service])
    reads = [(method, path) for method, path in calls if method == "GET" and path not in OPEN]
    # A PUT names its record itself, and makes one in the caller's own company.
    changes = [(method, path) for method, path in calls if method not in ("GET", "PUT") and "{" in path]
    stranger = await module_site.company()
    found = [
        f"{call}: {response.status_code} {response.text[:200]}"
        for call, response in (await answers(stranger, service, reads + changes, furnished)).items()
        if (is_found(response) if "{" in call else shows_a_record(response, furnished))
    ]
    assert not found, "\n".join(found)

    # The ids are real, and are all still there.
    own = await answers(furnished.admin, service, [call for call in reads if "{" in call[1]], furnished)
    may_be_empty = [call for call in own if call.endswith(("/queue", "/messages")) and own[call].is_success]
    assert [call for call, response in own.items() if not (is_found(response) or call in may_be_empty)] == []


def is_found(response):
    """A search by a name that is not known may answer with an empty result instead of a 404."""
    if response.status_code != 200:
        return response.status_code != 404
    if response.headers["content-type"].startswith("text/csv"):
        return len(response.text.splitlines()) > 1
    found = response.json()
    return "id" in found or all(found.get(field) != [] for field in ("items", "units", "steps"))


async def test_a_revoked_token_stops_working_everywhere_and_on_an_open_stream(module_site, furnished):
    user = await furnished.admin.user("leaver", "admin")
    [token] = await furnished.admin.rows.items(f"/api/users/{user.user_id}/tokens")
    url, headers = module_site.replica("escalations-api").url, {"Authorization": f"Bearer {user.token}"}
    async with module_site.http.stream("GET", f"{url}/api/stream", headers=headers) as stream:
        for service in SERVICES:
            await user.api(service).get("/api/audit")
        await furnished.admin.rows.delete(f"/api/users/{user.user_id}/tokens/{token['id']}")
        assert b"event: revoked" in await stream.aread()
    for service in SERVICES:
        await until(lambda service=service: user.api(service).get("/api/audit", expect=401))


async def test_changes_to_the_set_up_are_on_the_record_without_their_secrets(furnished, plex):
    records = [record for name in SERVICES for record in await furnished.admin.api(name).items("/api/audit")]
    audited = {record["action"].partition(".")[0] for record in records if record["by"] == "admin"}
    assert audited >= {"hook", "script", "webhook", "line", "plex", "user", "secret", "workcenter"}
    assert [record for record in records if re.search(r"_[0-9a-f]{12}", record["targetName"])] == []
    for secret in (plex.password, "a secret's value", "whsec_", "fl_"):
        assert secret not in str(records)


@pytest.mark.parametrize(
    ("service", "path", "body", "limit"),
    [
        ("escalations-api", "/api/bulk/escalations", {"rows": [{"role": "a", "type": "b"}] * 1001}, 1000),
        ("outbox-sender", "/api/writes/retry", {"ids": ["write_1"] * 1001}, 1000),
        (
            "hook-runner",
            "/api/scripts",
            {"name": "big", "source": "function main(){}".ljust(262_145)},
            262_144,
        ),
    ],
    ids=["rows", "writes", "script"],
)
async def test_a_batch_or_a_script_just_past_its_limit_is_told_the_limit(
    furnished, service, path, body, limit
):
    refusal = await furnished.admin.api(service).post(path, body, expect=422)
    assert f"at most {limit} " in refusal["detail"]


def test_every_list_of_records_with_a_correlation_id_filters_by_it(documents):
    filters = {}
    for service, document in documents.items():
        schemas = document["components"]["schemas"]

        def fields(schema, schemas=schemas):
            return schemas.get(schema.get("$ref", "").rpartition("/")[2], {}).get("properties", {})

        for path, methods in document["paths"].items():
            if read := methods.get("get"):
                answer = read["responses"]["200"].get("content", {}).get("application/json", {})
                items = fields(answer.get("schema", {})).get("items", {}).get("items", {})
                if "correlationId" in fields(items):
                    names = {parameter["name"] for parameter in read.get("parameters", [])}
                    filters[service, path] = "correlationId" in names
    assert {service for service, _ in filters} == set(SERVICES)
    assert [where for where, filtered in filters.items() if not filtered] == []


@pytest.fixture(scope="module")
async def secrets(module_site, documents, plex, receiver):
    """Makes something go wrong in each service, under one thread, and gives the secrets that were in use."""
    admin = await module_site.company()
    machines = await apply_line(admin, line_with_workcenters())
    await admin.rows.post(
        "/api/users", {"name": "olga", "password": PASSWORD, "badge": BADGE, "roles": ["packer"]}
    )
    station = {"siteId": "site-1", "lineId": "line-1", "stationId": "packer"}
    tablet = await admin.rows.post("/api/tablets", {"name": "Packing", **station})
    await admin.outbox.put("/api/plex", plex.settings)
    await admin.hooks.put("/api/secrets/key", {"value": SCRIPT_SECRET})
    await add_hook(admin, "before", "function main() { throw new Error('broken'); }")
    receiver.answer_always("/broken", 500)
    wanted = {"name": "broken", "url": f"{receiver.url}/broken", "events": ["route.started"]}
    webhook = await admin.webhooks.post("/api/webhooks", wanted | {"headers": {"X-Key": HEADER}})

    thread, scrap = {"correlationId": THREAD}, {"quantity": 1, "reason": "jam", "container": "S1"}
    await admin.gateway.post("/api/routes", route("k", "U1") | thread)
    await admin.outbox.post(
        "/api/writes", {"kind": "scrap", "workcenter": "line-1-cut", "request": scrap} | thread
    )
    row = await admin.rows.post("/api/escalations", {"role": "packer", "type": "question"} | thread)
    await admin.rows.post(f"/api/escalations/{row['id']}/reassign", {"role": "lead"})
    logins = [machine["password"] for machine in machines.values()]
    settings = [module_site.settings["secret_key"], module_site.servers.postgres.access.password]
    given = [PASSWORD, BADGE, tablet["code"], SCRIPT_SECRET, HEADER, plex.password]
    return [admin.token, webhook["secret"], *logins, *settings, *given]


@pytest.mark.usefixtures("secrets")
@pytest.mark.parametrize("service", SERVICES)
async def test_each_log_is_json_and_carries_the_thread(module_site, service):
    def has_the_thread():
        whole_lines = module_site.replica(service).log.split("\n")[:-1]
        return THREAD in {json.loads(line).get("correlationId") for line in whole_lines}

    await until(has_the_thread)


async def test_no_table_and_no_log_holds_a_secret(module_site, secrets):
    stored = "".join(await module_site.identity.values(_EVERY_TABLE))
    written = stored + "".join(module_site.replica(service).log for service in SERVICES)
    assert THREAD in stored
    assert [secret for secret in secrets if secret in written or secret.encode().hex() in written] == []


@pytest.mark.timeout(0 if DEEPER else 240)
@pytest.mark.parametrize("service", SERVICES)
async def test_no_request_gives_a_server_error(module_site, documents, plex, receiver, service):
    furnished, url = await furnish(module_site, plex, receiver), module_site.replica(service).url
    statuses = await asyncio.to_thread(fuzz, documents[service], furnished, url, receiver.url)
    assert 401 not in statuses
    assert {200, 422} <= statuses
