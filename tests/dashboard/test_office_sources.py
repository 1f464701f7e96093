"""Setup's form for a PLC, from an address and three tags to parts that are booked."""

from playwright.async_api import expect

from floorline_contracts.connector_link import SYNCED_FILE
from tests.connector.peers.modbus import ModbusPeer
from tests.connector.peers.plc_peer import Variable
from tests.dashboard.floor import press
from tests.dashboard.looks import check_looks
from tests.dashboard.office import MARKUP, entry, expect_error, fill_in, row, shown_once, submit, top
from tests.support.browser import DESKTOP
from tests.support.connector import PlayedConnector, running_connector
from tests.support.waiting import until

LINE = "/api/lines/site-1/line-1"
EMPTY_LINE = {
    "siteId": "site-1",
    "lineId": "line-1",
    "roles": {"operator": "line-operator", "exit": "packer"},
    "machines": [],
}


def tag(page, index):
    return top(page).get_by_role("group", name="tag", exact=True).nth(index)


async def test_an_address_and_three_tags_have_parts_counted_and_booked(browser, admin, plex, tmp_path):
    browser.tolerate("status of 422")
    await admin.outbox.put("/api/workcenters/Press", {"siteId": "site-1", "plexKey": 61, "plexCode": "P"})
    await admin.gateway.put(LINE, EMPTY_LINE)
    page = await browser.visit(admin, "/setup?tab=lines", DESKTOP)
    await press(page, "Run it on a box: line-1 at site-1").click()
    await submit(page, "Make a token")
    [token] = await shown_once(page, "Token")

    variables = {"Count": Variable("uint32"), "Running": Variable("bool"), "Fault": Variable("uint16")}
    async with (
        ModbusPeer(tmp_path, variables) as plc,
        running_connector(admin.site, token, tmp_path / "box"),
    ):
        await plc.set(Count=70000, Running=True, Fault=12)
        await press(page, "Edit line-1 at site-1").click()
        await press(page, "Add machine").click()
        await entry(page, "This machine").select_option(label="Only reports")
        await expect(entry(page, "Machine's role")).to_be_hidden()
        machine = {"Machine id": "press-01", "Process": "stamp", "Workcenter": "Press"}
        await fill_in(page, machine | {"Parts in a container": "20"})
        await page.get_by_text("Carriers, production and status in Plex").click()
        await entry(page, "Book its production in Plex").check()

        await press(page, "Connect a PLC").click()
        await entry(top(page), "Address").fill(plc.url.removeprefix("modbus://"))
        for index, name in enumerate(variables):
            await entry(tag(page, index), "Tag").fill(plc.tag(name)["address"])
        await entry(tag(page, 0), "Type").select_option("uint32")
        await entry(tag(page, 2), "Type").select_option("uint16")
        await entry(tag(page, 2), "Codes").fill(f"12 Die jam\n13\t{MARKUP}")
        await press(page, "Done").click()
        await expect_error(entry(tag(page, 0), "Word order"), "spans 2 registers")
        await entry(tag(page, 0), "Word order").select_option("little")

        await until((tmp_path / "box" / SYNCED_FILE).exists)
        await press(page, "Test").click()
        await expect(row(top(page), "Good parts counter")).to_contain_text("70000")
        await expect(row(top(page), "Fault code")).to_contain_text("Die jam")
        await plc.set(Fault=13)
        await expect(row(top(page), "Fault code")).to_contain_text(MARKUP)
        await check_looks(page)
        await plc.set(Fault=0)
        await submit(page, "Done")
        await submit(page, "Save")
        await expect(row(page, "press-01")).to_contain_text("Online")

        await plc.set(Count=70025)
        [write] = await until(lambda: admin.outbox.items("/api/writes", state="sent", kind="production"))
        assert write["request"]["quantity"] == 20


async def test_an_opc_ua_server_is_trusted_and_browsed_and_an_edit_keeps_every_tag(browser, admin):
    def node(name, /, **fields):
        return {"address": f"ns=1;s={name}", **fields}

    handshake = ("serial", "request", "answer", "requestAck", "result", "resultNumber", "resultAck")
    tags = {
        "state": node("Old", codes="packml"),
        "fault": node("Fault", codes={"-1": "Guard, left"}),
        "lot": node("Coil", material="steel", type="string"),
        "measurements": {"force.peak": node("Force", scale=0.01)},
        "handshake": {name: node(name) for name in handshake},
    }
    source = {"url": "opc.tcp://plc.example:4840", "user": "mes", "pollSec": 2, "tags": tags}
    machine = {"machineId": "weld-01", "process": "weld", "cycleSec": 4, "then": ["packer"], "source": source}
    before = (await admin.gateway.put(LINE, EMPTY_LINE | {"machines": [machine]}))["file"]
    box = PlayedConnector(admin, (await admin.gateway.post(f"{LINE}/connector/credentials"))["token"])
    await box.sync()
    page = await browser.visit(admin, "/setup?tab=lines", DESKTOP)
    await expect(page.get_by_text("No password is stored for the PLC of weld-01")).to_be_visible()
    await press(page, "Edit line-1 at site-1").click()
    await press(page, "Edit or test the PLC").click()
    await entry(top(page), "Password").fill("pass-of-a-plc")

    await box.sync()
    await press(page, "Test").click()
    certificate = {"subject": MARKUP, "fingerprint": "ab" * 32}
    await box.answer(
        probe={"failure": {"code": "untrusted", "cause": "Not trusted.", "certificate": certificate}}
    )
    await press(page, "Trust this certificate").click()
    request = await box.answer(probe={"failure": {"code": "denied", "cause": "No such user."}})
    assert request["secrets"] == {"password": "pass-of-a-plc", "trustedFingerprints": ["ab" * 32]}
    await expect(page.get_by_text("No such user.")).to_be_visible()

    await press(tag(page, 0), "Browse").click()
    await box.answer(listing={"items": [node("Cell", name="Cell", isFolder=True)]})
    await press(page, "Open Cell").click()
    request = await box.answer(listing={"items": [node("State", name="State", type="uint32")]})
    assert request["folder"] == "ns=1;s=Cell"
    await press(page, "Choose State").click()
    await submit(page, "Done")
    await submit(page, "Save")

    before["machines"][0]["source"]["tags"]["state"]["address"] = "ns=1;s=State"
    assert (await admin.gateway.get(LINE))["file"] == before
    assert (await box.press())["secrets"]["password"] == "pass-of-a-plc"
    await expect(row(page, "plc.example:4840")).to_contain_text(MARKUP)
    await check_looks(page)
