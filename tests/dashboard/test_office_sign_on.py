"""Single sign-on, from its form in Setup to a person's sign-in at a real provider."""

from playwright.async_api import expect

from tests.dashboard.floor import press
from tests.dashboard.office import MARKUP, delete, entry, expect_error, fill_in, row, submit, tab, top
from tests.support.browser import DESKTOP


async def test_an_admin_sets_it_up_and_a_person_signs_in(admin, browser, oidc_provider):
    browser.tolerate(f"another host: {oidc_provider.issuer}", "status of 4(04|12|22)")
    page = await browser.visit(admin, "/setup", DESKTOP)
    await tab(page, "Sign-on")
    redirect_uri = await page.get_by_role("group", name="Redirect URI", exact=True).inner_text()
    client = await oidc_provider.register(admin.site.http, redirect_uri)

    await press(page, "Set up single sign-on").click()
    typed = {"Name": MARKUP, "Issuer": "http://login.example", "Client id": client["clientId"]}
    await fill_in(top(page), typed | {"Client secret": "mistyped", "Group": "QA", "Role": "quality"})
    await press(top(page), "Save and check").click()
    await expect_error(entry(page, "Issuer"), "must begin with https://")
    await submit(page, "Save and check", {"Issuer": client["issuer"]})
    await expect(page.get_by_text("Check the client's id and secret")).to_be_visible()

    await press(page, "Edit").click()
    await entry(page, "New client secret").fill(client["clientSecret"])
    colleagues = await admin.rows.get("/api/sign-on")
    del colleagues["etag"]
    colleagues["groups"].append({"group": "IT", "roles": ["admin", "Approver"]})
    await admin.rows.put("/api/sign-on", colleagues)
    await press(top(page), "Save and check").click()
    await submit(page, "Save both")
    await expect(page.get_by_text(f"{MARKUP} answers")).to_be_visible()
    await expect(row(page, "admin")).to_contain_text("IT")
    await expect(entry(page, "Warnings")).to_contain_text('IT: The role "Approver" differs')

    await admin.site.company()  # with a second company, the sign-in page asks which
    await oidc_provider.set_person("ana", name="Ana Lima", groups=["QA"])
    url = admin.site.replica("escalations-api").url
    hers = await browser.open(f"{url}/holds", DESKTOP)
    await hers.get_by_role("link", name="Use single sign-on").click()
    await hers.get_by_label("Company").fill(admin.company_name)
    await press(hers, "Use single sign-on").click()
    await hers.get_by_label("Subject").fill("ana")
    await press(hers, "Continue").click()
    await expect(hers.locator("#account")).to_contain_text("Ana Lima")
    assert hers.url == f"{url}/holds"
    await hers.goto("about:blank")

    await tab(page, "People")
    await expect(row(page, "Ana Lima")).to_contain_text("By single sign-on")
    await page.get_by_role("button", name="Ana Lima", exact=True).click()
    await expect(entry(page, "Password")).to_be_hidden()
    await submit(page, "Save", {"User name": "ana"})
    [ana] = await admin.rows.items("/api/users", name="ana")
    assert ana["roles"] == ["quality"]

    await tab(page, "Sign-on")
    await delete(page, "single sign-on")
    await admin.rows.get("/api/sign-on", expect=404)
