import asyncio

import pytest

from tests.support.waiting import until


@pytest.fixture(scope="module")
async def tally(module_site, start_tally):
    [replica] = await start_tally(module_site, max_body_bytes=100_000)
    return replica


@pytest.fixture
async def admin(module_site, tally):
    return await module_site.company()


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer nope"}, {"Authorization": "Basic YTpi"}])
@pytest.mark.parametrize("path", ["/api/marks", "/api/no-such-thing", "/hook-runner/api/marks"])
async def test_everything_under_api_needs_a_token(module_site, tally, path, headers):
    response = await module_site.http.post(tally.url + path, headers=headers, content=b"{")
    assert response.status_code == 401
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["code"] == "unauthenticated"


async def test_a_role_is_checked_before_the_body(admin):
    packer = await admin.user("pat", "packer")
    problem = await packer.hooks.post("/api/marks", {"quantity": -1}, expect=403)
    assert "integrator" in problem["detail"]
    await (await admin.user("ines", "integrator")).hooks.post("/api/marks", {}, expect=201)


async def test_the_right_to_park_on_admin_is_not_admin(admin):
    parker = await admin.user("pat", {"role": "admin", "access": "park"})
    await parker.hooks.post("/api/marks", {}, expect=403)


async def test_backlogs_need_a_role(admin):
    parker = await admin.user("pat", {"role": "packer", "access": "park"})
    assert (await parker.hooks.get("/api/backlogs", expect=403))["detail"].startswith("This needs a role.")
    packer = await admin.user("pia", {"role": "packer", "siteId": "site-1", "lineId": "line-1"})
    backlogs = (await packer.hooks.get("/api/backlogs"))["items"]
    assert "marks" in [backlog["queue"] for backlog in backlogs]


async def test_a_revoked_token_stops_working(module_site, admin):
    await admin.hooks.get("/api/marks")
    await module_site.identity.execute("DELETE FROM tokens WHERE user_id = $1", admin.user_id)
    await until(lambda: admin.hooks.get("/api/marks", expect=401))


async def test_numbers_keep_their_digits_and_order(admin):
    extra = b'{"z":9007199254740993,"a":1.10,"tiny":0.0000001,"e":1e5}'
    sent = await admin.hooks.send("POST", "/api/marks", content=b'{"quantity":0.10,"extra":%s}' % extra)
    assert b'"quantity":0.10,"extra":%s' % extra in sent.content


async def test_a_body_is_json_whatever_its_content_type_and_may_be_empty(admin):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    with_bom = '\ufeff{"laneKey": "Å"}'.encode()
    assert (await admin.hooks.post("/api/marks", content=with_bom, headers=form))["laneKey"] == "Å"
    await admin.hooks.post("/api/marks", expect=201)
    await admin.hooks.post("/api/nothing", {}, expect=204)


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (b'{"laneKye": "a"}', 422, "laneKye: is not a known field"),
        (b'{"quantity": 0}', 422, "quantity: Input should be greater than 0"),
        (b'{"quantity": "1_0"}', 422, "digits"),
        (b"[]", 422, "body"),
        (b"null", 422, "body"),
        (b'{"laneKey": ', 400, "truncated"),
        (b'{"extra": {"a": "x\\u0000"}}', 400, "NUL"),
        (b'{"extra": {"a": "\\ud800"}}', 400, "surrogate"),
        (b'{"extra": {"a": NaN}}', 400, "invalid character"),
        (b'{"quantity": 1e999999999}', 400, "out of range"),
        (b'{"laneKey": "\xe5"}', 400, "not UTF-8"),
        pytest.param(b'{"extra":' * 40 + b"1" + b"}" * 40, 400, "32 levels", id="deep"),
        pytest.param(b"[" * 90_000, 400, "32 levels", id="very deep"),
        pytest.param(b" " * 100_001, 413, "100,000 bytes", id="large"),
    ],
)
async def test_a_bad_body_is_refused_with_its_cause(admin, content, status, cause):
    assert cause in (await admin.hooks.post("/api/marks", content=content, expect=status))["detail"]
    assert await admin.hooks.items("/api/marks") == []


async def test_a_body_without_a_length_is_limited_too(admin):
    async def chunks():
        for _ in range(11):
            yield b" " * 10_000

    await admin.hooks.post("/api/marks", content=chunks(), expect=413)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/api/marks?lanekey=a", "lanekey: is not a known query parameter"),
        ("/api/marks?laneKey=a&laneKey=b", "more than once"),
        ("/api/marks?laneKey=", "laneKey"),
        ("/api/marks?limit=1001", "limit"),
        ("/api/marks?cursor=abc", "cursor"),
        ("/api/marks?cursor=WzEsMl0=", "cursor"),
        ("/api/marks?laneKey=%00", "NUL"),
        ("/api/marks/x?wait=1", "wait"),
        ("/api/no-such-thing", "Not Found"),
    ],
)
async def test_a_bad_address_is_refused_with_its_cause(admin, path, cause):
    response = await admin.hooks.send("GET", path)
    assert response.is_client_error
    assert cause in response.json()["detail"]


async def test_a_caller_that_hangs_up_mid_body_stores_nothing_and_is_no_error(admin, tally):
    reader, writer = await asyncio.open_connection(*tally.url.removeprefix("http://").split(":"))
    head = f"Host: x\r\nAuthorization: Bearer {admin.token}\r\nContent-Length: 9\r\nExpect: 100-continue"
    writer.write(f"POST /api/marks HTTP/1.1\r\n{head}\r\n\r\n".encode())
    assert b"100 Continue" in await reader.readline()
    writer.write(b"{}")
    writer.write_eof()
    await reader.read()
    writer.close()
    assert await admin.hooks.items("/api/marks") == []
    assert tally.errors == []


async def test_fields_sent_to_a_call_that_takes_none_are_not_ignored(admin):
    await admin.hooks.post("/api/nothing", {"force": True}, expect=422)


async def test_pages_hold_each_item_once_in_either_order(admin):
    ids = [(await admin.hooks.post("/api/marks", {"correlationId": f"c{n % 2}"}))["id"] for n in range(7)]

    async def listed(**params):
        return [mark["id"] for mark in await admin.hooks.items("/api/marks", limit=3, **params)]

    assert await listed() == ids[::-1]
    assert await listed(oldestFirst=True) == ids
    assert await listed(correlationId="c1") == ids[5::-2]
    assert (await admin.hooks.get("/api/marks?limit=7"))["nextCursor"] is None


async def test_audit_records_stay_within_the_company(module_site, admin):
    mark = await admin.hooks.post("/api/marks")
    [record] = await admin.hooks.items("/api/audit")
    assert (record["by"], record["action"], record["target"]) == ("admin", "mark.added", mark["id"])
    assert await (await module_site.company()).hooks.items("/api/audit") == []


async def test_the_service_describes_itself_without_a_token_or_another_host(module_site, tally):
    paths = ["/healthz", "/readyz", "/metrics", "/openapi.json", "/docs"]
    answers = await asyncio.gather(*(module_site.http.get(tally.url + path) for path in paths))
    assert [answer.status_code for answer in answers] == [200] * 5
    _, _, metrics, openapi, docs = answers
    assert 'floorline_queue_oldest_age_seconds{queue="marks"}' in metrics.text
    assert openapi.json()["paths"]["/api/marks"]["post"]["security"] == [{"token": []}]
    assert "https://" not in docs.text
