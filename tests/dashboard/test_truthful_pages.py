"""Pages that could claim more than has happened: races, lost requests, counts, sound and times."""

import re
from functools import partial

import pytest
from playwright.async_api import expect

from tests.dashboard.floor import JAM, card, park, park_decision, press, resolution_of, waiting
from tests.dashboard.looks import check_looks
from tests.support.plant import route
from tests.support.waiting import until

# As Safari does: audio starts, and a wake lock is given, only while a touch is being handled.
LIKE_SAFARI = """
const isTouched = () => ["click", "touchend"].includes(window.event?.type);
window.AudioContext = class extends AudioContext {
  #allowed = false;
  get state() { return this.#allowed ? super.state : "suspended"; }
  async resume() {
    this.#allowed ||= isTouched();
    await super.resume();
    this.dispatchEvent(new Event("statechange"));
  }
};
const start = OscillatorNode.prototype.start;
OscillatorNode.prototype.start = function (at) {
  window.heard ||= this.context.state === "running";
  start.call(this, at);
};
navigator.wakeLock.request = async () => {
  if (!isTouched()) throw new DOMException("", "NotAllowedError");
  return (window.awake = {});
};
"""


@pytest.fixture
async def ana(admin):
    return await admin.user("ana", "line-operator", "packer")


async def hold_requests(page, pattern):
    held = []
    await page.route(pattern, lambda request: held.append(request), times=1)
    return held


async def test_whoever_loses_a_race_is_told_so_until_she_dismisses_it(browser, admin, ana):
    browser.tolerate("status of 409")
    ben, row = await admin.user("ben", "line-operator"), await park_decision(admin)
    page = await browser.visit(ana)
    held = await hold_requests(page, "**/resolve")
    await press(page, "Retry").tap()
    await until(lambda: held)
    await ben.rows.post(f"/api/escalations/{row['id']}/resolve", {"resolution": {"decision": "scrap"}})
    async with page.expect_response("**/resolve"):
        await held[0].continue_()

    told = page.get_by_text("Your answer did not count. ben answered first: Scrap")
    await expect(told).to_be_visible()
    await expect(card(page, JAM)).not_to_contain_text("✓")
    await page.reload()
    await expect(told).to_be_visible()
    await check_looks(page)
    await press(page, "Dismiss").tap()
    await expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()


async def test_half_of_a_two_tap_answer_loses_a_race_too(browser, admin, ana):
    row = await park_decision(admin)
    page = await browser.visit(ana)
    await press(page, "Scrap").tap()
    await expect(press(page, "Confirm scrap")).to_be_visible()
    await admin.rows.post(f"/api/escalations/{row['id']}/resolve", {"resolution": {"decision": "retry"}})
    await expect(page.get_by_text("Your answer did not count. admin answered first: Retry")).to_be_visible()


async def test_a_request_that_is_lost_in_a_gap_frees_its_button(browser, admin, ana):
    row = await park_decision(admin)
    page = await browser.visit(ana)
    held = await hold_requests(page, "**/resolve")
    await press(page, "Retry").tap()
    await expect(page.get_by_text("Floorline did not answer")).to_be_visible()
    assert held
    await press(page, "Retry").tap()
    assert await resolution_of(admin, row) == {"decision": "retry"}
    await expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()


async def test_sound_is_said_to_be_on_only_while_it_can_play_and_the_screen_stays_on(browser, admin, ana):
    await park_decision(admin)
    page = await browser.visit(ana, color_scheme="light")  # a window of its own, for the script
    await page.add_init_script(LIKE_SAFARI)
    await press(page, "Sound is off").tap()
    await expect(press(page, "Sound is on")).to_be_visible()
    await page.reload()
    await expect(page.get_by_text(JAM)).to_be_visible()
    assert not await page.evaluate("window.heard")

    await press(page, "Touch the page to allow sound").tap()
    await expect(press(page, "Sound is on")).to_be_visible()
    await until(lambda: page.evaluate("window.heard && !!window.awake"))
    await page.get_by_role("link", name="Pack").tap()
    await expect(page.get_by_text("Touch the page to allow sound")).to_be_visible()


async def test_a_count_says_whose_work_it_covers(browser, admin):
    await park(admin, "For the operators")
    page = await browser.visit(await admin.user("sam", "supervisor"), "/overview")
    counted = page.locator("section", has_text="Rows waiting for your roles")
    await expect(counted).to_contain_text(
        "This counts the work of supervisor. More may be waiting for others."
    )


async def test_a_time_in_a_message_is_shown_in_the_viewers_zone(browser, admin, ana):
    browser.tolerate("status of 409")
    row = await park_decision(admin)
    page = await browser.visit(ana, timezone_id="Asia/Kathmandu")
    held = await hold_requests(page, "**/resolve")
    await press(page, "Retry").tap()
    await until(lambda: held)
    claimed = await admin.rows.post(f"/api/escalations/{row['id']}/claim", {})
    await held[0].continue_()
    local = await page.evaluate("(at) => new Date(at).toLocaleTimeString('en-GB')", claimed["claimedUntil"])
    await expect(card(page, JAM).get_by_role("alert")).to_contain_text(re.compile(f"until .*{local}\\."))


async def test_a_paused_machine_says_so_and_a_hand_back_names_the_packer(browser, admin, ana, plex, sim):
    page = await browser.visit(admin, "/line")
    tile = page.get_by_role("button", name=re.compile("^cut-01"))
    await expect(tile).to_contain_text("Idle")

    async def command(op):
        metadata = {"siteId": "site-1", "lineId": "line-1", "op": op}
        await resolution_of(
            admin, await park(admin, op, role="cut-cell", type="machine-command", metadata=metadata)
        )

    await command("pause")
    await admin.gateway.post("/api/routes", route("r1", "U1") | {"stations": ["cut-01", "packer"]})
    await expect(tile).to_contain_text("Paused")
    await expect(page.get_by_role("row").filter(has_text="U1")).to_contain_text("Waiting for cut-01")
    await command("resume")
    await expect(tile).not_to_contain_text("Paused")

    hop = await waiting(admin, "handoff", "U1", role="packer")
    hand_back = {"received": False, "errorCode": "unreadable-id", "units": []}
    await ana.rows.post(f"/api/escalations/{hop['id']}/resolve", {"resolution": hand_back})
    await admin.rows.when(f"/api/escalations/{hop['id']}", outcome="carried-out")
    await page.goto(page.url.replace("/line", "/trace?q=U1"))
    await expect(page.locator(".timeline")).to_contain_text("Reported by ana")


async def test_an_alerts_owner_reports_that_it_has_acted_on_the_answer(admin, ana, plex, sim):
    await admin.outbox.post("/api/sender/pause")
    sim["cut-01"].raise_alarm("door", "critical", "The door is open")
    for kind, resolution in {"sender-paused": {"resume": True}, "line-alarm": {}}.items():
        [row] = await until(partial(admin.rows.items, "/api/escalations", type=kind))
        path = f"/api/escalations/{row['id']}"
        assert (await admin.rows.post(f"{path}/resolve", {"resolution": resolution}))["outcome"] == "saved"
        await admin.rows.when(path, outcome="carried-out")
    assert (await admin.outbox.get("/api/sender"))["paused"] is None
