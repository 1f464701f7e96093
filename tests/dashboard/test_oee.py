"""A press's shift, from its own MQTT messages to the tablet, the overview and the wall."""

import json
import re
from datetime import timedelta

import aiomqtt
from playwright.async_api import expect

from floorline_contracts.base import now
from tests.dashboard.floor import PLACE, card, press
from tests.dashboard.looks import check_looks
from tests.support.browser import hand_over
from tests.support.plant import apply_line
from tests.support.waiting import until

MINUTE = timedelta(minutes=1)
LINE = PLACE | {
    "roles": {"operator": "line-operator", "exit": "packer"},
    "machines": [
        {"machineId": "press-1", "process": "stamp", "idealCycleSec": 1},
        {"machineId": "press-2", "process": "stamp", "idealCycleSec": 2},
    ],
    "downtime": {"askAfter": "2m", "reasons": ["Breakdown", "Die change", "No material", "<b>Lunch</b>"]},
}


async def report_shift(client, topic, began):
    """The press has run since the shift began, but for a small stop, and has stood faulted for an hour."""
    events = [
        (0, {"event": "mode", "mode": "running"}),
        (30, {"event": "mode", "mode": "idle"}),
        (31, {"event": "mode", "mode": "running"}),
        (119, {"event": "counted", "good": 4900, "reject": 100}),
        (120, {"event": "mode", "mode": "faulted", "reason": "Die jam"}),
    ]
    for seq, (minute, event) in enumerate(events, 1):
        numbered = {"bootId": "b1", "seq": seq, "at": (began + minute * MINUTE).isoformat()}
        await client.publish(f"{topic}/events", json.dumps(numbered | event), qos=1)
    state = {"online": True, "bootId": "b1", "at": now().isoformat(), "software": "1", "mode": "faulted"}
    await client.publish(f"{topic}/state", json.dumps(state | {"jobs": []}), qos=1)


async def set_shift(page, began):
    await page.get_by_role("button", name="site-1").click()
    await page.get_by_label("Time zone").fill("UTC")
    await press(page, "Add shift").click()
    await page.get_by_label("Name").fill("Early")
    for day in ("Sat", "Sun"):
        await page.get_by_text(day, exact=True).click()
    await press(page, "Add break").click()
    times = page.locator("input[type=time]")
    for index, minute in enumerate([0, 480, 60, 500]):
        await times.nth(index).fill(f"{began + minute * MINUTE:%H:%M}")
    await press(page, "Save").click()
    await expect(page.get_by_role("dialog")).to_contain_text("is not inside the shift")
    await check_looks(page)
    await times.last.fill(f"{began + 80 * MINUTE:%H:%M}")
    await press(page, "Save").click()
    await expect(page.get_by_role("cell", name=f"Early {began:%H:%M}")).to_be_visible()


async def set_target(page):
    await page.get_by_role("tab", name="Lines").click()
    await page.get_by_role("button", name="Edit").click()
    await page.get_by_text("Downtime and target").click()
    await page.get_by_label("Target OEE").fill("0.5")
    await press(page, "Save").click()
    await expect(page.get_by_role("dialog")).to_have_count(0)


async def test_a_faulted_press_is_explained_reported_and_shown_on_the_wall(shared_site, browser, admin):
    browser.tolerate("status of 422", "status of 409")
    login = (await apply_line(admin, LINE))["press-1"]
    began = now().replace(second=0, microsecond=0) - 180 * MINUTE
    credentials = {"username": login["username"], "password": login["password"]}
    async with aiomqtt.Client("127.0.0.1", shared_site.mosquitto.port, **credentials) as client:
        await report_shift(client, login["topic"], began)
    page = await browser.visit(admin, "/setup?tab=shifts")
    await set_shift(page, began)
    await set_target(page)

    await hand_over(page, await admin.user("ana", "line-operator"), "/")
    question = card(page, "Why did press-1 stop? It reported: Die jam")
    await expect(press(question, "<b>Lunch</b>")).to_be_visible()
    await check_looks(page)
    await press(question, "Breakdown").tap()
    await expect(question).to_be_hidden()

    async def is_counted():
        return (await admin.rows.get("/api/oee", params=PLACE))["total"]["good"] == 4900

    await until(is_counted)
    await hand_over(page, await admin.user("sam", "supervisor"), "/overview")
    await expect(
        page.get_by_text(re.compile("press-1 on line-1 has been stopped for 1 h.*Die jam"))
    ).to_be_visible()
    await page.get_by_label("Period").select_option(label="This shift")
    await expect(page.get_by_role("img", name=re.compile(r"^Stops\..* Early: 1 stops"))).to_be_visible()
    await page.get_by_role("tab", name="OEE and downtime").click()
    await expect(page.locator(".figure strong")).to_contain_text(["%", "%", "84.2%", "98.0%"])
    await expect(page.get_by_role("img", name=re.compile("^press-1: Running for 1 h 59 min"))).to_be_visible()
    await expect(page.get_by_role("img", name=re.compile("^press-2: Unknown for 3 h"))).to_be_visible()

    await press(page, "Split").click()
    await page.get_by_label("Minutes in the first part").fill("15")
    await page.get_by_text("Die change").click()
    await press(page.get_by_role("dialog"), "Split").click()
    await expect(page.locator(".bars li")).to_contain_text(["Die change", "Breakdown", "Small stops"])
    await check_looks(page)

    await press(page, "Change reason").last.click()
    stop = (await admin.rows.get("/api/oee/timeline", params=PLACE))["items"][0]["stops"][0]
    await admin.rows.post(f"/api/stops/{stop['id']}/reason", {"revision": stop["revision"], "reason": "Fire"})
    await page.get_by_label("Or another reason").fill("Flood")
    await press(page, "Save").click()
    await expect(page.get_by_role("dialog")).to_contain_text('admin gave it the reason "Fire"')
    await press(page, "Close").click()
    await expect(page.get_by_role("cell", name="Fire by admin")).to_be_visible()
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Download stops").click()
    assert "Die change" in (await (await download.value).path()).read_text()

    await page.goto(page.url.replace("/overview", "/line").partition("?")[0] + "?wall=1")
    await expect(page.locator(".target").first).to_contain_text(
        re.compile(r"4,900 of [45],\d+ by now.*13,800")
    )
    await expect(page.locator(".target.behind").last).to_contain_text("press-2")
    await check_looks(page)
