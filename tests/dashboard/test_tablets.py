"""Shared tablets: enrolment, badges and the lock, first as plain HTTP and then in a browser."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import replace

import httpx
import pytest
from playwright.async_api import expect

from escalations_api.accounts.throttle import FREE_ATTEMPTS
from floorline_contracts.bus import SERVICES
from tests.dashboard.floor import JAM, PLACE, card, park, park_decision, press, scan
from tests.dashboard.looks import check_looks
from tests.dashboard.test_sessions import ME, PASSWORD, csrf_of, sign_in
from tests.support.browser import DESKTOP, fill_sign_in
from tests.support.plant import apply_line, line_with_workcenters
from tests.support.waiting import until

ANA, BEN = "40017731", "40029904"

COUNT_TONES = """
window.tones = 0;
const start = OscillatorNode.prototype.start;
OscillatorNode.prototype.start = function (when) { window.tones++; start.call(this, when); };
"""


async def person(admin, name, badge, *roles, **fields):
    body = {"name": name, "badge": badge, "roles": roles or ["line-operator"], **fields}
    return f"/api/users/{(await admin.rows.post('/api/users', body))['id']}"


def add_tablet(admin, station="line-operator"):
    return admin.rows.post("/api/tablets", {"name": f"At {station}", "stationId": station, **PLACE})


class Device(httpx.AsyncClient):
    async def scan(self, text):
        return (await self.post("/tablet/scan", json={"text": text})).json()

    async def claim(self, row):
        path = f"/via/escalations-api/api/escalations/{row['id']}/claim"
        (await self.post(path, headers=await csrf_of(self))).raise_for_status()

    async def lock(self):
        (await self.post("/tablet/lock", headers=await csrf_of(self))).raise_for_status()

    def as_account(self, admin):
        [token] = [value for name, value in self.cookies.items() if "session" in name]
        return replace(admin, token=token)


@pytest.fixture
async def new_device(admin, shared_site):
    async with AsyncExitStack() as opened:

        async def make(tablet=None):
            url = shared_site.replica("escalations-api").url
            device = Device(base_url=url, trust_env=False, verify=False, timeout=60)
            opened.push_async_callback(device.aclose)
            if tablet:
                assert (
                    await device.post("/tablet", data={"code": tablet["code"].upper()})
                ).status_code == 303
            return device

        yield make


@pytest.fixture
async def device(admin, new_device):
    return await new_device(await add_tablet(admin))


async def holder_of(admin, row):
    return (await admin.rows.get(f"/api/escalations/{row['id']}"))["claimedBy"]


async def test_a_badge_works_only_on_an_enrolled_tablet_of_its_company(admin, shared_site, new_device):
    await person(admin, "ana", ANA)
    tablet, other = await add_tablet(admin), await shared_site.company()
    await person(other, "ben", BEN)
    device, phone = await new_device(tablet), await new_device()

    assert "wrong, used or" in (await phone.post("/tablet", data={"code": tablet["code"]})).text
    assert (await phone.scan(ANA))["status"] == 401
    assert (await device.scan(BEN))["outcome"] == "no-badge"
    assert (await device.scan(f"00{ANA}"))["outcome"] == "changed"
    assert (await device.get(ME)).json()["station"]["stationId"] == "line-operator"
    row = await park_decision(admin)
    await device.claim(row)

    await admin.rows.delete(f"/api/tablets/{tablet['id']}")

    assert (await device.scan(ANA))["status"] == 401
    assert await holder_of(admin, row) is None
    await until(lambda: device.as_account(admin).rows.get("/api/me", expect=401))
    records = await admin.rows.items("/api/audit", target=tablet["id"])
    actions = [record["action"].removeprefix("tablet.") for record in reversed(records)]
    assert actions == ["created", "enrolled", "signed-in", "revoked"]


async def test_a_new_code_moves_the_tablet_to_another_device_unless_it_is_late(
    admin, shared_site, new_device
):
    tablet = await add_tablet(admin)
    old, renew = await new_device(tablet), f"/api/tablets/{tablet['id']}/code"
    late = await admin.rows.post(renew)
    await shared_site.identity.execute(
        "UPDATE tablets SET code_expires_at = now() WHERE id = $1", tablet["id"]
    )
    assert "wrong, used or" in (await old.post("/tablet", data={"code": late["code"]})).text

    new = await new_device(await admin.rows.post(renew))

    assert [(await each.get("/tablet/work")).status_code for each in (old, new)] == [401, 200]


async def test_a_badge_gives_only_floor_roles_in_every_service(admin, device):
    parking = {"role": "cut-cell", "access": "park"}
    await person(admin, "ana", ANA, "admin", "quality", parking, "line-operator", password=PASSWORD)
    await person(admin, "ben", BEN, "admin", {"role": "line-operator", "siteId": "elsewhere"})

    assert (await device.scan(BEN))["code"] == "badge-refused"
    await device.scan(ANA)

    ana = device.as_account(admin)
    assert [grant["role"] for grant in (await ana.rows.get("/api/me"))["grants"]] == ["line-operator"]
    for service in SERVICES:
        await ana.api(service).get("/api/audit", expect=403)
    await sign_in(device, "ana")
    assert (await device.get(ME)).json()["isAdmin"]
    await device.scan(ANA)
    assert not (await device.get(ME)).json()["isAdmin"]


async def test_a_badge_has_one_holder_and_stops_working_when_removed_or_disabled(admin, device):
    ana, ben = await person(admin, "ana", ANA), await person(admin, "ben", BEN)
    taken = await admin.rows.patch(ben, {"badge": f"0-{ANA}"}, expect=409)
    assert taken["code"] == "badge-taken"
    await device.scan(ANA)

    assert not (await admin.rows.patch(ana, {"badge": None}))["hasBadge"]
    await admin.rows.patch(ben, {"disabled": True})

    await until(lambda: device.as_account(admin).rows.get("/api/me", expect=401))
    assert (await device.scan(ANA))["outcome"] == "no-badge"
    assert (await device.scan(BEN))["code"] == "badge-refused"
    assert {"badge": "removed"} in [record["changes"] for record in await admin.rows.items("/api/audit")]


async def test_guesses_are_throttled_but_one_bad_badge_and_labels_are_not(
    admin, shared_site, device, new_device
):
    await person(admin, "ana", ANA)
    for text in ["77777777"] * 8 + [f"LOT-{number}" for number in range(8)]:
        assert await device.scan(text) == {"outcome": "no-badge", "waitSec": 0}
    assert (await device.scan(ANA))["outcome"] == "changed"
    await asyncio.gather(*(device.scan(f"5000000{number}") for number in range(9)))  # unknown labels
    await device.lock()
    assert (await device.scan(ANA))["outcome"] == "returned"
    await device.lock()

    for number in range(FREE_ATTEMPTS - 1):
        assert (await device.scan(f"6000000{number}"))["waitSec"] == 0
    [tablet] = await admin.rows.items("/api/tablets")
    db, key = await shared_site.database("escalations-api"), f"{tablet['id']} locked"
    assert await db.value("SELECT next_at > last_at FROM sign_in_tries WHERE key = $1", key)

    # The first wait is too short to test in. Hours of guessing later, a burst gets one try.
    await db.execute("UPDATE sign_in_tries SET tries = 5000, next_at = now() WHERE key = $1", key)
    guesses = await asyncio.gather(*(device.scan(f"6100000{number}") for number in range(5)))
    assert sum(guess["waitSec"] == 0 for guess in guesses) == 1
    assert (await device.scan(ANA))["waitSec"] > 0
    assert await admin.rows.items("/api/audit", action="tablet.throttled")
    neighbour = await new_device(await add_tablet(admin, "packer"))
    assert (await neighbour.scan(ANA))["outcome"] == "changed"


async def test_a_known_lot_with_a_badges_number_does_not_change_the_operator(admin, device):
    await person(admin, "ana", ANA)
    await person(admin, "ben", BEN)
    await device.scan(ANA)
    trace = [{"unitId": "U1", "materials": [{"material": "steel", "lot": BEN}]}]
    await park(admin, "Worked", type="handoff", metadata={"units": [{"unitId": "U1"}], "trace": trace})

    assert [(await device.scan(text))["outcome"] for text in (BEN, ANA)] == ["no-badge", "unchanged"]
    await device.lock()
    assert (await device.scan(BEN))["outcome"] == "changed"


async def test_a_claim_outlasts_the_lock_and_a_move_but_not_the_next_badge(admin, device, new_device):
    await person(admin, "ana", ANA)
    await person(admin, "ben", BEN)
    row, second = await park_decision(admin), await new_device(await add_tablet(admin, "packer"))
    await device.scan(ANA)
    await device.claim(row)
    await device.lock()
    assert (await device.get(ME)).status_code == 401

    await second.scan(ANA)
    await device.scan(BEN)
    assert await holder_of(admin, row) == "ana"
    await second.scan(BEN)
    assert await holder_of(admin, row) is None

    await second.claim(row)
    await second.delete("/session", headers=await csrf_of(second))
    assert await holder_of(admin, row) is None
    assert [tablet["operator"] for tablet in await admin.rows.items("/api/tablets")] == [None, None]


async def test_a_locked_tablet_lists_its_own_stations_urgent_work(admin, new_device):
    await apply_line(admin, line_with_workcenters())
    device = await new_device(await add_tablet(admin, "cut-01"))
    await park_decision(admin)
    await park(admin, "For everybody", priority=1)
    await park(admin, "Routine", metadata=PLACE)
    await park(admin, "Next door", priority=1, metadata={**PLACE, "lineId": "line-2"})
    await park(admin, "Packing", priority=1, metadata=PLACE, role="packer")

    async def shows_them():
        work = (await device.get("/tablet/work")).json()["items"]
        return [each["description"] for each in work if each["parkedBy"] == "admin"] == [JAM, "For everybody"]

    await until(shows_them)


async def test_a_shift_on_a_shared_tablet(admin, shared_site, browser):
    browser.tolerate("status of 401", "status of 403")  # a page's calls that cross the end of its session
    await person(admin, "ana", ANA)
    await person(admin, "ben", BEN, language="es")
    await person(admin, "sue", None, "line-operator", "supervisor", password=PASSWORD)
    form = {"type": "object", "properties": {"lot": {"type": "string", "title": "Coil"}}}
    await park(admin, "Which coil?", formSchema=form, metadata=PLACE)
    page = await browser.open(f"{shared_site.replica('escalations-api').url}/tablet")
    await page.get_by_label("Enrolment code").fill((await add_tablet(admin))["code"])
    await press(page, "Enrol this tablet").click()
    prompt, account, coil = (
        page.get_by_text("Scan your badge"),
        page.locator("#account"),
        page.get_by_role("textbox", name="Coil"),
    )
    await expect(prompt).to_be_visible()
    await scan(page, "99999999")
    await expect(page.get_by_text("This badge is not known")).to_be_visible()
    await scan(page, ANA)
    await expect(account).to_contain_text("ana")

    # A label of a badge's shape is still a label, and a badge is never a field's value.
    await coil.focus()
    await scan(page, "51234567")
    await expect(coil).to_have_value("51234567")
    await scan(page, BEN)
    await expect(account).to_contain_text("ben")
    await expect(coil).to_have_value("")
    await expect(page.locator("html")).to_have_attribute("lang", "es")
    await scan(page, ANA)
    await expect(account).to_contain_text("ana")

    # Six minutes pass for the page alone.
    await coil.fill("half typed")
    await page.evaluate(COUNT_TONES + "const now = Date.now; Date.now = () => now() + 360_000; undefined")
    await expect(prompt).to_be_visible()
    await expect(coil).to_have_count(0)
    tones = await page.evaluate("tones")
    jam = await park_decision(admin)
    await expect(card(page, "cut-01: jam")).to_be_visible()
    await expect(page.get_by_role("button")).to_have_count(0)
    await until(lambda: page.evaluate(f"tones > {tones}"))
    assert (await page.request.get(page.url.rstrip("/") + ME)).status == 401
    await check_looks(page)

    bob = await admin.user("bob", "line-operator")
    await bob.rows.post(f"/api/escalations/{jam['id']}/claim")
    await page.get_by_text("Use a password").click()
    await fill_sign_in(page.locator("#lock"), "sue", PASSWORD)
    await press(card(page, "cut-01: jam"), "Take over").click()
    await admin.rows.when(f"/api/escalations/{jam['id']}", claimedBy="sue")
    await account.click()
    await press(page, "Sign out").click()
    await expect(prompt).to_be_visible()
    assert await holder_of(admin, jam) is None


async def test_an_admin_adds_a_tablet_and_a_badge_in_setup(admin, browser, new_device):
    await apply_line(admin, line_with_workcenters())
    await person(admin, "ana", None)
    page = await browser.visit(admin, "/setup?tab=people", DESKTOP)
    await press(page, "ana").click()
    await page.get_by_label("Badge", exact=True).focus()
    await scan(page, ANA)
    await press(page, "Save").click()
    await expect(page.get_by_text("With a badge")).to_be_visible()

    await page.get_by_role("tab", name="Tablets").click()
    await press(page, "Add a tablet").click()
    await page.get_by_label("Name").fill("Cutter")
    await press(page, "Make its code").click()
    device = await new_device({"code": await page.get_by_role("group", name="Code").inner_text()})
    await press(page, "I have saved it").click()

    assert (await device.scan(ANA))["outcome"] == "changed"
    await expect(page.get_by_role("row").filter(has_text="site-1 / line-1 / cut-01")).to_contain_text("ana")
    await check_looks(page)
