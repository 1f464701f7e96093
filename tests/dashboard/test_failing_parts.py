"""What a tablet says while a part of Floorline is frozen, and so refuses nothing, or takes no work."""

import os
import signal
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from playwright.async_api import expect

from floorline_cli import status_report
from floorline_contracts.bus import SERVICES
from floorline_sim.line import SimLine
from tests.dashboard.floor import card, press, scan, waiting
from tests.dashboard.looks import check_looks
from tests.dashboard.test_tablets import ANA, add_tablet, person
from tests.support.browser import Visitor, hand_over
from tests.support.plant import apply_line, line_with_workcenters, route
from tests.support.refusing_servers import full_disk, memory_alarm, read_only
from tests.support.servers import running_servers
from tests.support.site import Site
from tests.support.waiting import until

pytestmark = pytest.mark.integration

NOTHING = "Nothing is waiting for you"
MISSING_NEWS = "this page may be missing news"
NO_DATABASE = "The database is not answering"


@pytest.fixture(scope="module")
async def own_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frozen")
    async with running_servers(folder) as servers, Site(servers, folder) as site:
        await site.start(*SERVICES)
        yield site


@pytest.fixture
async def admin(own_site):
    return await own_site.company()


@pytest.fixture
async def browser(chromium):
    visitor = Visitor(chromium)
    yield visitor
    assert await visitor.close() == []


@contextmanager
def frozen(site, *parts):
    """Postgres has a process for each connection, so a part's children are stopped with it."""
    servers = {"postgres": site.servers.postgres, "rabbitmq": site.servers.rabbitmq, "mqtt": site.mosquitto}
    with ExitStack() as thaw:

        def stop(pid):
            os.kill(pid, signal.SIGSTOP)
            thaw.callback(os.kill, pid, signal.SIGCONT)

        for part in parts:
            pid = (servers.get(part) or site.replica(part).child).pid
            stop(pid)
            for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
                stop(int(child))
        yield


@pytest.mark.parametrize("part", ["line-gateway", "mqtt", "rabbitmq"])
async def test_a_retry_is_only_saved_until_the_machine_has_its_job(browser, own_site, admin, part):
    line = line_with_workcenters()
    async with SimLine(line, "127.0.0.1", own_site.mosquitto.port, await apply_line(admin, line)) as sim:
        sim["cut-01"].jam("in")
        await admin.gateway.post("/api/routes", route("r1", "U1") | {"stations": ["cut-01"]})
        jam = await waiting(admin, "handoff-error", "U1")
        page = await browser.visit(admin)
        await expect(press(page, "Retry")).to_be_enabled()

        with frozen(own_site, part):
            await press(page, "Retry").tap()
            await expect(card(page, "U1 stopped")).to_contain_text(
                "Saved, not carried out yet: Retry, by you"
            )
            await expect(page.get_by_text(MISSING_NEWS)).to_contain_text(f"Not answering: {part}.")
            await page.reload()
            await expect(card(page, "U1 stopped")).to_contain_text("Saved, not carried out yet")
            await expect(page.get_by_text(MISSING_NEWS)).to_be_visible()
            await expect(page.get_by_text(NOTHING)).to_be_hidden()

        await admin.rows.when(f"/api/escalations/{jam['id']}", outcome="carried-out")
        await expect(card(page, "U1 stopped")).to_be_hidden()
        await expect(page.get_by_text(MISSING_NEWS)).to_be_hidden()


async def test_the_other_services_are_missed_too_and_named_only_to_an_admin(browser, own_site, admin):
    parts = ["hook-runner", "outbox-sender", "webhook-dispatcher"]
    ana = await admin.user("ana", "packer")
    page, office = await browser.visit(ana, "/pack"), await browser.visit(admin, "/holds")
    with frozen(own_site, *parts):
        await expect(office.get_by_text(MISSING_NEWS)).to_contain_text(", ".join(parts))
        await expect(page.get_by_text(MISSING_NEWS)).to_contain_text("Bookings are not getting through.")
        await expect(page.get_by_text("outbox-sender")).to_be_hidden()
        await check_looks(page)
    await expect(page.get_by_text(MISSING_NEWS)).to_be_hidden()


@pytest.mark.parametrize("part", ["escalations-api", "postgres"])
async def test_without_the_dashboard_or_its_database_the_connection_is_lost(browser, own_site, admin, part):
    browser.tolerate("net::ERR_", "status of 503")
    page = await browser.visit(admin)
    await expect(page.get_by_text(NOTHING)).to_be_visible()
    with frozen(own_site, part):
        await expect(page.get_by_text("Connection lost")).to_be_visible()
        await expect(page.get_by_text(NO_DATABASE)).to_be_visible(visible=part == "postgres")
        await expect(page.get_by_text(NOTHING)).to_be_hidden()
        await expect(page.locator("body")).not_to_contain_text("Error")
    await expect(page.get_by_text(NOTHING)).to_be_visible()


async def test_one_frozen_replica_is_missed_while_another_answers(browser, own_site, admin):
    page = await browser.visit(admin)
    second = await own_site.play("hook-runner")

    async def is_the_only_one_missed():
        return await second.runtime.leases.services_with_a_frozen_replica() == ["hook-runner"]

    with frozen(own_site, "hook-runner"):
        await until(is_the_only_one_missed)
        await expect(page.get_by_text(MISSING_NEWS)).to_contain_text("hook-runner")
    await expect(page.get_by_text(MISSING_NEWS)).to_be_hidden()


@pytest.mark.parametrize(
    ("fault", "server", "for_admins", "in_english", "in_spanish"),
    [
        (full_disk, "postgres", "disk is full", "the database's disk is full", "está lleno"),
        (read_only, "postgres", "read-only", "the database is read-only", "solo lectura"),
        (memory_alarm, "rabbitmq", "memory or disk alarm", "short of memory", "poca memoria"),
    ],
    ids=["full disk", "read-only", "memory alarm"],
)
async def test_a_server_that_takes_no_work_is_reported_everywhere_and_no_jam_is_lost(
    browser, own_site, admin, fault, server, for_admins, in_english, in_spanish
):
    browser.tolerate("status of 503")
    urls = {service: own_site.replica(service).url for service in SERVICES}
    luz = await admin.user("luz", "packer")
    await luz.rows.put("/api/me/language", {"language": "es"}, expect=204)

    async def all_say(text):
        statuses = await status_report.collect(own_site.database_url, urls)
        states = [status.state for status in statuses if status.service in SERVICES]
        assert all(text in state for state in states), states
        return True

    line = line_with_workcenters()
    async with SimLine(line, "127.0.0.1", own_site.mosquitto.port, await apply_line(admin, line)) as sim:
        page = await browser.visit(admin)
        await expect(page.get_by_text(NOTHING)).to_be_visible()
        async with fault(getattr(own_site.servers, server)):
            sim["cut-01"].raise_alarm("JAM-7", "critical", "Sheet jammed")
            await expect(page.locator("#outages")).to_contain_text(in_english)
            await expect(page.locator("#outages")).to_contain_text(f"Not working: {server}.")
            await expect(page.get_by_text(NOTHING)).to_be_hidden()
            await check_looks(page)
            await until(lambda: all_say(for_admins))
            for url in urls.values():
                assert (await own_site.http.get(f"{url}/readyz?scope=reads")).status_code == 200
                metrics = (await own_site.http.get(f"{url}/metrics")).text
                assert f'floorline_dependency_up{{dependency="{server}"}} 0.0' in metrics
            await hand_over(page, luz, "/pack")
            await expect(page.locator("#outages")).to_contain_text(in_spanish)

        await expect(page.locator("#outages")).to_be_empty()
        await until(lambda: admin.rows.items("/api/escalations", type="line-alarm"))
        for service in SERVICES:
            await until(own_site.replica(service).is_ready)
    assert await admin.rows.items("/api/parked-events") == []


async def test_a_tablet_that_locks_while_nothing_can_be_saved_says_why(browser, own_site, admin):
    browser.tolerate("status of 503")
    await person(admin, "ana", ANA)
    page = await browser.open(f"{own_site.replica('escalations-api').url}/tablet")
    await page.get_by_role("textbox").fill((await add_tablet(admin))["code"])
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("Scan your badge")).to_be_visible()
    await scan(page, ANA)
    await expect(page.get_by_text(NOTHING)).to_be_visible()
    async with read_only(own_site.servers.postgres):
        await page.get_by_role("button", name="ana").tap()
        await press(page, "Lock").tap()
        await expect(page.locator("#lock")).to_contain_text("the database is read-only")
    await expect(page.locator("#lock")).not_to_contain_text("read-only")

    with frozen(own_site, "postgres"):
        await expect(page.locator("#lock")).to_contain_text(NO_DATABASE)
    await expect(page.locator("#lock")).not_to_contain_text(NO_DATABASE)
