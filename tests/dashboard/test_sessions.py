"""Signing in, the cookie, and what the proxy lets through, as plain HTTP."""

import asyncio
import html
import re
import secrets
from collections import Counter
from contextlib import AsyncExitStack

import httpx
import pytest

from escalations_api.accounts.throttle import FREE_ATTEMPTS, MAX_WAIT_SEC
from escalations_api.dashboard import assets
from floorline_contracts.exact_json import loads
from tests.support.waiting import until

PASSWORD = "correct horse ü"
ME = "/via/escalations-api/api/me"


@pytest.fixture
async def new_browser(admin, shared_site):
    """Makes HTTP clients, each with cookies of its own."""
    async with AsyncExitStack() as opened:

        def make(url=None):
            url = url or shared_site.replica("escalations-api").url
            client = httpx.AsyncClient(base_url=url, trust_env=False, verify=False, timeout=60)
            opened.push_async_callback(client.aclose)
            return client

        yield make


@pytest.fixture
async def name(admin):
    """An operator whose name no other company has."""
    return (await admin.user(f"ana-{secrets.token_hex(4)}", "line-operator", password=PASSWORD)).name


def sign_in(client, name, password=PASSWORD, *, at="/", headers=None, **fields):
    return client.post(at, data={"name": name, "password": password, **fields}, headers=headers)


async def csrf_of(client):
    me = re.search(r'name="me" content="([^"]*)"', (await client.get("/")).text)[1]
    return {"X-CSRF-Token": loads(html.unescape(me))["csrf"]}


async def test_signing_in_leads_to_the_page_that_was_asked_for(new_browser, name):
    client = new_browser()
    form = await client.get("/trace?q=U1")
    assert "Sign in" in form.text
    assert "default-src 'none'" in form.headers["content-security-policy"]
    assert "unsafe" not in form.headers["content-security-policy"]

    answer = await sign_in(client, f" {name.upper()} ", at="/trace?q=U1")

    assert (answer.status_code, answer.headers["location"]) == (303, "/trace?q=U1")
    assert (await client.get(ME)).json()["name"] == name
    assert (await client.get("/api/me")).status_code == 401
    assert (await client.get("/setup")).status_code == 403
    assert "/setup" not in (await client.get("/trace")).text


@pytest.mark.parametrize(
    ("headers", "cookie", "secure"),
    [
        ({"Host": "127.0.0.1:8400"}, "floorline-session-8400", False),
        ({"Host": "localhost:8500"}, "floorline-session-8500", False),
        ({"Host": "localhost", "X-Forwarded-Proto": "https"}, "__Host-floorline-session", True),
        ({"Host": "plant.example"}, "__Host-floorline-session", True),
    ],
)
async def test_the_cookie_is_secure_except_on_plain_loopback(new_browser, name, headers, cookie, secure):
    answer = await sign_in(new_browser(), name, headers=headers)
    pair, *flags = answer.headers.get_list("set-cookie")[0].split("; ")
    assert pair.partition("=")[0] == cookie
    assert {"HttpOnly", "SameSite=lax"} <= set(flags)
    assert ("Secure" in flags) == secure


async def test_a_browser_may_keep_an_asset_only_under_the_version_that_it_belongs_to(new_browser):
    client = new_browser()
    icon = re.search(r'rel="icon" href="([^"]*)"', (await client.get("/")).text)[1]
    assert icon == f"/assets/{assets.version_of(assets.FOLDER)}/icon.svg"
    assert "immutable" in (await client.get(icon)).headers["cache-control"]
    of_another_replica = await client.get("/assets/0123456789ab/icon.svg")
    assert (of_another_replica.status_code, of_another_replica.headers["cache-control"]) == (200, "no-store")


def test_the_version_of_the_assets_follows_their_content(tmp_path):
    (tmp_path / "lib").mkdir()
    versions = set()
    for text in ("one", "two", "one"):
        (tmp_path / "lib/dom.js").write_text(text)
        versions.add(assets.version_of(tmp_path))
    assert len(versions) == 2


@pytest.mark.parametrize("host", ["plant:port", "plant:99999", "[::1"])
async def test_an_odd_host_header_still_gets_a_page(new_browser, host):
    assert (await new_browser().get("/", headers={"Host": host})).status_code == 200


async def test_no_password_is_asked_for_over_plain_http_on_a_network(new_browser):
    form = await new_browser().get("/", headers={"Host": "plant.example"})
    assert "https://" in form.text
    assert 'type="password"' not in form.text


async def test_the_company_is_asked_for_only_when_the_name_is_shared(new_browser, shared_site, admin, name):
    other = await shared_site.company()
    await other.user(name, "packer", password="another password")
    client = new_browser()

    assert 'name="company"' in (await sign_in(client, name)).text
    assert "Wrong name, company or" in (await sign_in(client, name, company=other.company_name)).text
    assert (await sign_in(client, name, company=admin.company_name.upper())).status_code == 303
    assert (await client.get(ME)).json()["company"]["id"] == admin.company_id


@pytest.mark.parametrize(
    "body", [b"", b"name=%00&password=%ff", b"\xff\xfe", b"name=" + b"x" * 100_000], ids=len
)
async def test_an_odd_form_is_just_a_wrong_password(new_browser, body):
    answer = await new_browser().post("/", content=body)
    assert "Wrong name or password" in answer.text


async def test_a_change_needs_the_csrf_token_and_the_same_origin(new_browser, name):
    client = new_browser()
    assert (await sign_in(client, name, headers={"Sec-Fetch-Site": "same-site"})).status_code == 403
    assert (await sign_in(client, name, headers={"Origin": "http://127.0.0.1:1"})).status_code == 403
    await sign_in(client, name)
    csrf = await csrf_of(client)

    async def status(headers):
        return (await client.put(f"{ME}/station", json={"stationId": "cut-01"}, headers=headers)).status_code

    assert await status({}) == 403
    assert await status({"X-CSRF-Token": "0" * 64}) == 403
    assert await status(csrf | {"Sec-Fetch-Site": "cross-site"}) == 403
    assert await status(csrf) == 200

    await sign_in(client, name)
    assert (await client.get(ME, headers=csrf)).json()["code"] == "csrf"


async def test_the_proxy_passes_only_api_calls_of_a_session_and_marks_them_as_data(new_browser, name):
    client = new_browser()
    assert (await client.get(ME)).status_code == 401
    await sign_in(client, name)

    assert "sandbox" in (await client.get(ME)).headers["content-security-policy"]
    assert (await client.get("/via/escalations-api/api/users")).status_code == 403
    for path in ("escalations-api/metrics", "line-gateway/metrics", "elsewhere/api/me", "demo/faults"):
        assert (await client.get(f"/via/{path}")).status_code == 404


async def test_an_open_page_extends_its_session_and_signing_out_ends_it(new_browser, shared_site, name):
    client = new_browser()
    await sign_in(client, name)
    csrf, copy = await csrf_of(client), new_browser()
    copy.cookies.update(client.cookies)
    mine = "session AND user_id = (SELECT id FROM users WHERE name = $1)"
    await shared_site.identity.execute(f"UPDATE tokens SET expires_at = now() + '1h' WHERE {mine}", name)

    await client.put("/session", headers=csrf)
    assert await shared_site.identity.value(
        f"SELECT expires_at > now() + '11h' FROM tokens WHERE {mine}", name
    )

    await client.delete("/session", headers=csrf)

    async def the_copy_is_refused():
        return (await copy.get(ME)).status_code == 401

    await until(the_copy_is_refused)


@pytest.fixture
async def replicas(shared_site, admin):
    first, [second] = shared_site.replica("escalations-api"), await shared_site.start("escalations-api")
    yield first, second
    await second.stop()  # a kill could leave the shared site waiting out a lease


async def test_guessing_is_slowed_on_every_replica_but_not_on_the_persons_own_tablet(
    new_browser, shared_site, replicas, name
):
    tablet, *guessers = (new_browser(replica.url) for replica in (replicas[0], *replicas))
    await sign_in(tablet, name)
    db = await shared_site.database("escalations-api")
    await db.execute("DELETE FROM sign_in_tries")  # those of earlier tests

    for guessed in ("nobody", name):
        for n in range(FREE_ATTEMPTS):
            assert (await sign_in(guessers[n % 2], guessed, "guess")).status_code == 200
    assert await db.values("SELECT next_at > last_at FROM sign_in_tries") == [True, True]

    # Hours of guessing later, a burst gets one try, and the wait has stopped growing.
    await db.execute("UPDATE sign_in_tries SET tries = 5000, next_at = now()")
    burst = await asyncio.gather(*(sign_in(guessers[n % 2], name.upper(), "guess") for n in range(10)))
    assert Counter(answer.status_code for answer in burst) == {200: 1, 429: 9}
    slowed = await sign_in(guessers[0], name)
    assert 0 < int(slowed.headers["retry-after"]) <= MAX_WAIT_SEC
    assert (await sign_in(tablet, name)).status_code == 303

    await db.execute("UPDATE sign_in_tries SET next_at = now()")
    assert (await sign_in(guessers[0], name)).status_code == 303
    await db.execute("DELETE FROM sign_in_tries")
