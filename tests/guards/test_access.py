"""Every call in every OpenAPI document refuses a missing token, a wrong role and another company's ids."""

import re

import pytest

from floorline_contracts.bus import SERVICES
from tests.guards.furnished import MARK, furnish
from tests.support.waiting import until

OPEN = {"/healthz", "/readyz", "/metrics"}

#: What any account may ask. Each answers with no more than its roles allow.
FOR_ANYONE = re.compile(
    r"GET /api/(me|roles|backlogs|escalations|figures|trace/lookup|lines|routes)"
    r"|(PUT|DELETE) /api/me/(password|station)"
    r"|POST /api/bulk/escalations(/\w+)?"  # each member is refused by itself
)

#: Valid bodies, so that a refusal is for the caller and not for the body. The rest take `{}`.
BODIES = {
    r"POST /api/escalations": {"role": MARK, "type": "question"},
    r"POST /api/bulk/escalations": {"rows": [{"role": MARK, "type": "question"}]},
    r"POST /api/escalations/.*/resolve": {"resolution": {}},
    r"POST /api/escalations/.*/reassign": {"role": "other"},
    r"POST /api/escalations/.*/items": {"key": "k"},
    r"POST /api/(writes|moves)/.*/settle": {"booked": True},
    r"POST /api/writes": {"kind": "production", "workcenter": f"{MARK}-cut", "request": {"quantity": 1}},
    r"POST /api/moves": {"kind": "container_move", "container": MARK, "request": {"location": "A"}},
    r"POST /api/hooks/.*/move": {"direction": "up"},
    r"POST /api/webhooks/.*/replay": {"since": "2020-01-01T00:00:00Z"},
    r"POST /api/routes": {
        "key": "k",
        "siteId": "site-1",
        "lineId": MARK,
        "stations": ["cut-01", "packer"],
        "units": [{"unitId": "U"}],
    },
}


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
            answered[call] = await account.api(service).send(method, furnished.fill(path), body)
    return answered


def shows_a_record(response, furnished):
    """A refusal may repeat the name that was asked for."""
    ids = [value for values in furnished.values.values() for value in values if "_" in value]
    shown = re.sub(r'"detail":"[^"]*"', "", response.text)
    return response.is_success and any(secret in shown for secret in (MARK, *ids))


@pytest.mark.parametrize("service", SERVICES)
async def test_every_call_needs_a_token(module_site, documents, furnished, service):
    url, calls = module_site.replica(service).url, calls_of(documents[service])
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
    missing = [call for call, response in own.items() if not is_found(response)]
    assert missing == [call for call in own if call.endswith(("/queue", "/messages"))]  # empty anyway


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
    for secret in (plex.password, "a secret's value", "whsec_", "fl_"):
        assert secret not in str(records)
