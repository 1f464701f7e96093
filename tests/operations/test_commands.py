"""The commands for SREs, with the settings that `docker compose exec` would give them."""

import asyncio
import re

import pytest
from typer.testing import CliRunner

from floorline_cli.commands import demo_plant
from floorline_cli.main import app
from floorline_contracts.bus import SERVICES, snake_name
from floorline_contracts.escalations import AddEscalationItem, NewItem
from floorline_runtime.identity import passwords, setup
from tests.support.api import Api
from tests.support.plant import apply_line, line_with_workcenters
from tests.support.site import as_environment
from tests.support.waiting import until


@pytest.fixture(scope="module")
async def floorline(module_site):
    await module_site.start("escalations-api", "line-gateway")
    urls = {
        f"{snake_name(name)}_url": f"http://127.0.0.1:{module_site.first_ports[name]}" for name in SERVICES
    }
    env = as_environment({"database_url": module_site.database_url, **urls})

    async def run(*arguments, status=0):
        # In a thread, since each command runs an event loop of its own.
        result = await asyncio.to_thread(CliRunner().invoke, app, arguments, env=env, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


async def test_a_company_is_created_once_and_its_admin_can_be_let_back_in(module_site, floorline):
    await setup.create_company(module_site.identity, demo_plant.COMPANY, password=None)
    founded = await floorline("create-company", "Åsa's Works", "--admin", "asa", "--first")
    token = re.search(r"Token +(\S+)", founded)[1]
    me = await Api(module_site, "escalations-api", token).get("/api/me")
    assert (me["name"], me["company"]["name"], me["isAdmin"]) == ("asa", "Åsa's Works", True)
    assert await floorline("create-company", "Another", "--first") == ""
    assert "already a company" in await floorline("create-company", "åsa's works", status=1)

    await (await module_site.company()).user("asa")
    assert "Name the company" in await floorline("reset-password", "asa", status=1)
    password = (await floorline("reset-password", "Asa", "--company", "Åsa's Works")).split()[1]
    stored = await module_site.identity.value("SELECT password_hash FROM users WHERE id = $1", me["id"])
    assert await passwords.matches(password, stored)


async def test_status_shows_services_leaders_and_backlogs(module_site, floorline):
    admin, line = await module_site.company(), line_with_workcenters()
    for machine in line["machines"]:
        del machine["workcenter"]
    await apply_line(admin, line)
    await admin.rows.post("/api/escalations", {"role": "packer", "type": "question"})

    async def is_led():
        return (await admin.gateway.get("/api/lines/site-1/line-1/board"))["leader"]

    leader = await until(is_led)
    shown = await floorline("status", status=1)
    assert re.search(r"^escalations-api +ready\n  replica 127.0.0.1, since .* holds: 1 relay", shown, re.M)
    assert re.search(r"^hook-runner +not answering", shown, re.M)
    assert re.search(rf"leads line/\S+line-1 in term {leader['term']}", shown)
    assert re.search(r"pending-rows: \d+ waiting", shown)


async def test_a_parked_event_is_listed_and_applied_when_requeued(module_site, floorline):
    admin, source = await module_site.company(), await module_site.play("outbox-sender")
    await source.emit(AddEscalationItem(company_id=admin.company_id, key="not-yet", item=NewItem(key="U1")))
    [alert] = await until(lambda: admin.rows.items("/api/escalations", type="parked-event"))
    parked_id = re.search(
        r"^(parked_\w+) .* escalations-api  row.add-item", await floorline("parked", "list")
    )[1]
    assert "No event is parked as nope" in await floorline("parked", "requeue", "nope", status=1)

    row = await admin.rows.post("/api/escalations", {"role": "packer", "type": "question", "key": "not-yet"})
    assert await floorline("parked", "requeue", parked_id) == "Requeued 1.\n"
    await admin.rows.when(f"/api/escalations/{alert['id']}", status="resolved")
    assert [item["key"] for item in (await admin.rows.get(f"/api/escalations/{row['id']}"))["items"]] == [
        "U1"
    ]
    assert await admin.rows.items("/api/parked-events") == []


async def test_a_parked_event_can_be_discarded_on_the_record(module_site, floorline):
    admin, source = await module_site.company(), await module_site.play("outbox-sender")
    await source.emit(AddEscalationItem(company_id=admin.company_id, key="never", item=NewItem(key="U1")))
    [alert] = await until(lambda: admin.rows.items("/api/escalations", type="parked-event"))
    [parked] = await admin.rows.items("/api/parked-events")
    assert "give a reason" in await floorline("parked", "discard", parked["id"], "--reason", " ", status=2)
    assert "No event is parked as nope" in await floorline(
        "parked", "discard", "nope", "--reason", "x", status=1
    )

    assert await floorline("parked", "discard", parked["id"], "--reason", "A test") == "Discarded 1.\n"
    await admin.rows.when(f"/api/escalations/{alert['id']}", status="resolved")
    [record] = await admin.rows.items("/api/audit", action="parked-event.discarded")
    assert (record["by"], record["changes"]["reason"]) == ("command line", "A test")
    assert await admin.rows.items("/api/parked-events") == []
