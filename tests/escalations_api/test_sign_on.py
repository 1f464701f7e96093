"""Single sign-on against a real OpenID provider, with an HTTP client in the browser's place."""

import asyncio
import html
import re
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import timedelta

import httpx
import pytest

from floorline_cli.stack.process import free_port
from floorline_runtime.identity import setup
from floorline_runtime.problems import Conflict
from tests.support.browser import DESKTOP, fill_sign_in
from tests.support.waiting import until

LEAD = {"role": "lead", "access": "work", "siteId": "site-1", "lineId": None}
GROUPS = [{"group": "IT", "roles": ["admin"]}, {"group": "QA", "roles": ["quality", LEAD]}]
ME = "/via/escalations-api/api/me"


@dataclass
class Office:
    """A company that has single sign-on."""

    admin: object
    provider: object
    settings: dict
    clients: AsyncExitStack

    async def new_browser(self):
        url = self.admin.site.replica("escalations-api").url
        client = httpx.AsyncClient(base_url=url, timeout=60, trust_env=False, verify=False)
        return await self.clients.enter_async_context(client)

    async def begin(self, browser, destination="/"):
        form = {"company": self.admin.company_name.upper()}
        return await browser.post("/sign-on", params={"next": destination}, data=form)

    async def callback_url(self, browser, subject, destination="/"):
        """Signs in at the provider, and stops before the browser is back."""
        login = await browser.get((await self.begin(browser, destination)).headers["location"])
        resume = await browser.post(
            self.provider.issuer + login.headers["location"], data={"subject": subject}
        )
        return httpx.URL((await browser.get(resume.headers["location"])).headers["location"])

    async def sign_in(self, subject, destination="/"):
        browser = await self.new_browser()
        return browser, await browser.get(await self.callback_url(browser, subject, destination))

    async def signed_in(self, subject, **claims):
        await self.provider.set_person(subject, **claims)
        browser, answer = await self.sign_in(subject)
        assert answer.status_code == 303, answer.text
        return browser, (await browser.get(ME)).json()

    async def save(self, expect=None, **changes):
        return await self.admin.rows.put("/api/sign-on", self.settings | changes, expect=expect)

    async def sign_on_users(self):
        return [user for user in await self.admin.rows.items("/api/users") if user["singleSignOn"]]


async def set_up(admin, provider, clients):
    url = admin.site.replica("escalations-api").url
    client = await provider.register(admin.site.http, f"{url}/sign-on/callback/{admin.company_id}")
    office = Office(admin, provider, client | {"name": "Acme <login>", "groups": GROUPS}, clients)
    await office.save()
    # Any company's provider would show on the sign-in page of the site's later tests.
    clients.push_async_callback(admin.rows.send, "DELETE", "/api/sign-on")
    return office


@pytest.fixture
async def office(shared_site, oidc_provider):
    await shared_site.ensure("escalations-api")
    async with AsyncExitStack() as clients:
        yield await set_up(await shared_site.company(), oidc_provider, clients)


def refusal(answer):
    assert "session" not in answer.headers.get("set-cookie", "")
    return answer.status_code, html.unescape(
        " ".join(re.findall(r'(?:alert"|n lang="en")>([^<]*)', answer.text))
    )


async def is_signed_out(browser):
    return (await browser.get(ME)).status_code == 401


@pytest.mark.parametrize("only_in", ["id_token", "userinfo"])
async def test_the_subject_is_the_account_and_each_sign_in_maps_its_groups(office, only_in):
    details = {"preferred_username": "ana", "name": "Ana Lima", "email": "ana@acme.example"}
    _, first = await office.signed_in("7", only_in=only_in, groups=["QA", "Sales"], **details)
    assert (first["name"], first["fullName"], first["email"]) == tuple(details.values())
    assert first["roles"] == ["quality", LEAD]

    _, later = await office.signed_in(
        "7", only_in=only_in, groups=["IT"], preferred_username="ana.b", name="A B"
    )
    assert (later["id"], later["name"], later["fullName"], later["roles"]) == (
        first["id"],
        "ana",
        "A B",
        ["admin"],
    )


async def test_nobody_gets_another_account_by_its_name_or_address(office):
    await office.admin.rows.patch(f"/api/users/{office.admin.user_id}", {"email": "admin@acme.example"})
    before = await office.admin.rows.get("/api/me")
    claims = {"preferred_username": "Admin", "email": "admin@acme.example", "groups": ["QA"]}
    people = [(await office.signed_in(subject, **claims))[1] for subject in (office.admin.user_id, "8")]
    assert [(each["name"], each["isAdmin"]) for each in people] == [("Admin-2", False), ("Admin-3", False)]
    assert await office.admin.rows.get("/api/me") == before


async def test_two_first_sign_ins_at_once_make_one_account(office):
    await office.provider.set_person("7", groups=["QA"])
    answers = await asyncio.gather(office.sign_in("7"), office.sign_in("7"))
    assert [answer.status_code for _, answer in answers] == [303, 303]
    assert len(await office.sign_on_users()) == 1


async def test_without_a_mapped_group_nobody_gets_in_or_stays_in(office):
    browser, ana = await office.signed_in("7", groups=["QA"])
    row = await office.admin.rows.post("/api/escalations", {"role": "quality", "type": "question"})
    csrf = {"x-csrf-token": (await browser.get("/session")).json()["csrf"]}
    claimed = await browser.post(f"/via/escalations-api/api/escalations/{row['id']}/claim", headers=csrf)
    assert claimed.json()["claimedBy"]
    for subject in ("7", "8", "8"):
        await office.provider.set_person(subject, groups=["qa"])
        status, text = refusal((await office.sign_in(subject))[1])
        assert (status, "None of your groups" in text) == (403, True)
    assert [(user["id"], user["roles"]) for user in await office.sign_on_users()] == [(ana["id"], [])]
    await until(lambda: is_signed_out(browser))
    await office.admin.rows.when(f"/api/escalations/{row['id']}", claimedBy=None)
    refused = await office.admin.rows.items("/api/audit", action="sign-on.refused")
    assert [(each["target"], each["changes"]) for each in refused] == [(s, {"groups": ["qa"]}) for s in "87"]


async def test_a_change_to_the_set_up_applies_to_people_who_are_signed_in(office):
    browser, ana = await office.signed_in("7", groups=["QA", "Sales"])
    path = f"/api/users/{ana['id']}"
    await office.save(groups=[{"group": "Sales", "roles": ["approver", "approver"]}])
    assert (await browser.get(ME)).json()["roles"] == ["approver"]

    await office.save(issuer=f"{office.provider.issuer}/another")
    assert (await office.admin.rows.get(path))["roles"] == []
    assert await office.admin.rows.items(f"{path}/tokens") == []

    await office.save()
    assert (await office.signed_in("7", groups=["IT"]))[1]["id"] == ana["id"]
    await office.admin.rows.delete("/api/sign-on")
    assert (await office.admin.rows.get(path))["roles"] == []
    assert await office.admin.rows.items(f"{path}/tokens") == []


async def test_the_provider_is_such_an_accounts_only_way_in_and_a_local_admin_must_remain(office):
    rows, (_, ana) = office.admin.rows, await office.signed_in("7", groups=["IT"])
    path = f"/api/users/{ana['id']}"
    for change in ({"password": "a" * 8}, {"badge": "0012345678"}, {"roles": ["packer"]}):
        assert (await rows.patch(path, change, expect=409))["code"] == "sign-on-account"
    assert (await rows.post(f"{path}/tokens", {}, expect=409))["code"] == "sign-on-account"
    sheet = {"csv": "name,badge,roles\n7,0012345678,packer"}
    assert "Line 2, Badge: " in (await rows.post("/api/imports/people", sheet, expect=422))["detail"]
    with pytest.raises(Conflict, match="single sign-on"):
        await setup.reset_password(office.admin.site.identity, "7", office.admin.company_name)
    assert (await rows.delete(f"/api/users/{office.admin.user_id}", expect=409))["code"] == "last-admin"

    await rows.patch(path, {"roles": ["admin"], "disabled": True})
    assert refusal((await office.sign_in("7"))[1]) == (
        403,
        "Your Floorline account is disabled. Ask an admin.",
    )


async def test_an_open_page_keeps_the_session_for_twelve_hours_at_most(office):
    browser, ana = await office.signed_in("7", groups=["QA"])
    identity = office.admin.site.identity
    await identity.execute(
        "UPDATE tokens SET created_at = now() - interval '11h' WHERE user_id = $1", ana["id"]
    )
    await browser.put("/session", headers={"x-csrf-token": (await browser.get("/session")).json()["csrf"]})
    lifetime = await identity.value(
        "SELECT expires_at - created_at FROM tokens WHERE user_id = $1", ana["id"]
    )
    assert lifetime == timedelta(hours=12)


async def test_a_callback_works_once_and_only_for_the_attempt_that_it_answers(office):
    await office.provider.set_person("7", groups=["QA"])
    browser, other = await office.new_browser(), await office.new_browser()
    url = await office.callback_url(browser, "7", "/trace?q=L+1")
    second_tab = httpx.URL((await office.begin(browser)).headers["location"])
    await office.begin(other)

    assert refusal(await other.get(url))[0] == 400
    assert refusal(await browser.get(url.copy_remove_param("state")))[0] == 400
    for wrong, cause in [
        (url.copy_set_param("iss", "https://login.example"), "another provider"),
        (url.copy_remove_param("iss"), "another provider"),
        (url.copy_set_param("state", second_tab.params["state"]), "invalid_grant"),  # the other PKCE verifier
    ]:
        assert cause in refusal(await browser.get(wrong))[1]
    assert (await browser.get(url)).headers["location"] == "/trace?q=L+1"
    assert "invalid_grant" in refusal(await browser.get(url))[1]


@pytest.mark.parametrize("destination", ["//login.example/", "https://login.example/trace", "/\\a", "/?\n"])
async def test_a_sign_in_ends_only_on_one_of_the_dashboards_pages(office, destination):
    await office.provider.set_person("7", groups=["QA"])
    assert (await office.sign_in("7", destination))[1].headers["location"] == "/"


async def test_companies_that_share_a_provider_share_nothing_else(office, shared_site):
    second = await set_up(await shared_site.company(), office.provider, office.clients)
    people = [(await each.signed_in("7", groups=["QA"]))[1] for each in (office, second)]
    assert [each["company"]["id"] for each in people] == [office.admin.company_id, second.admin.company_id]
    assert people[0]["id"] != people[1]["id"]

    browser = await office.new_browser()
    url = await office.callback_url(browser, "7")
    assert (
        refusal(await browser.get(url.copy_with(path=f"/sign-on/callback/{second.admin.company_id}")))[0]
        == 400
    )
    assert "Acme" not in (await browser.get("/")).text
    company = {"company": office.admin.company_name}
    assert (await browser.get("/sign-on", params=company)).status_code == 200
    assert (
        await browser.post("/sign-on", data=company, headers={"sec-fetch-site": "cross-site"})
    ).status_code == 403
    assert "No company of this name" in (await browser.post("/sign-on", data={"company": "nobody's"})).text


async def test_a_shared_tablet_is_not_sent_to_the_provider(office):
    station = {"siteId": "site-1", "lineId": "line-1", "stationId": "packer"}
    tablet = await office.admin.rows.post("/api/tablets", {"name": "Packing", **station})
    browser = await office.new_browser()
    await browser.post("/tablet", data={"code": tablet["code"]})
    assert (await office.begin(browser)).headers["location"] == "/"


async def test_the_check_and_the_sign_in_name_the_cause_of_a_failure(office):
    async def problems(**changes):
        await office.save(**changes)
        return " ".join((await office.admin.rows.post("/api/sign-on/check"))["problems"])

    issuer = office.provider.issuer
    assert await problems() == ""
    assert "access_denied" in refusal((await office.sign_in("somebody who cancels"))[1])[1]
    assert f"calls itself '{issuer}'" in await problems(issuer=f"{issuer}/")
    assert "discovery document answered" in await problems(issuer=f"{issuer}/realm")
    assert "Check the client's id and secret" in await problems(clientSecret="an expired one")
    await office.provider.set_person("7", groups=["QA"])
    assert "invalid_client" in refusal((await office.sign_in("7"))[1])[1]
    assert "did not answer" in await problems(issuer=f"http://127.0.0.1:{free_port()}")
    status, text = refusal(await office.begin(await office.new_browser()))
    assert (status, "did not answer" in text) == (502, True)


async def test_the_secret_is_never_shown_and_is_kept_only_for_the_same_client(office):
    rows, secret = office.admin.rows, office.settings["clientSecret"]
    stored = await rows.get("/api/sign-on")
    assert stored["groups"] == GROUPS
    assert await office.save() == await office.save(clientSecret=None) == stored
    [entry] = await rows.items("/api/audit", action="sign-on.saved")
    database = await office.admin.site.database("escalations-api")
    assert secret not in str([stored, entry, await database.rows("SELECT * FROM sign_on_providers")])
    for field, changes in [
        ("clientSecret", {"clientSecret": None, "clientId": "other"}),
        ("clientSecret", {"clientSecret": None, "issuer": f"{office.provider.issuer}/other"}),
        ("issuer", {"issuer": "http://login.example"}),
        ("issuer", {"issuer": f"{office.provider.issuer}/.well-known/openid-configuration"}),
        ("scopes", {"scopes": ["profile"]}),
        ("groups[0].roles", {"groups": [{"group": "IT", "roles": []}]}),
    ]:
        assert [error["field"] for error in (await office.save(422, **changes))["errors"]] == [field]


async def test_the_only_company_has_a_button_and_its_local_admin_gets_in_when_that_fails(
    site, oidc_provider, browser
):
    [replica] = await site.start("escalations-api")
    admin = await site.company(password="the way back in")
    office = await set_up(admin, oidc_provider, AsyncExitStack())
    await oidc_provider.set_person("7", name="Ana Lima", groups=["QA"])
    browser.tolerate(f"another host: {oidc_provider.issuer}", "status of 50[23]", "status of 401")
    page = await browser.open(f"{replica.url}/holds", DESKTOP)
    await page.get_by_role("link", name="Sign in with Acme <login>").click()
    await page.get_by_label("Subject").fill("7")
    await page.get_by_role("button", name="Continue").click()
    await page.get_by_role("button", name="Ana Lima").wait_for()
    assert page.url == f"{replica.url}/holds"

    # Without FLOORLINE_ALLOW_LOOPBACK, the address guard keeps a replica from reaching this provider.
    [guarded] = await site.start("escalations-api", allow_loopback=False)
    page = await browser.open(guarded.url, DESKTOP)
    await page.get_by_role("link", name="Sign in with").click()
    await page.get_by_text("is a loopback address").wait_for()
    await page.get_by_role("link", name="Back to signing in").click()
    await fill_sign_in(page, "admin", "the way back in")
    await page.get_by_role("button", name="admin").wait_for()
    assert len(await office.sign_on_users()) == 1
