"""line-gateway's side of connectors. The test plays them, so no source is ever dialled."""

import asyncio
import secrets

import pytest

from floorline_cli import status_report
from tests.line_gateway.plant import PATH, Plant
from tests.support.api import Api
from tests.support.connector import PlayedConnector
from tests.support.waiting import until

KEY = secrets.token_hex(24)
PUBLIC_BROKER = "mqtts://mes.plant.example:8883"
SOURCE = {"url": "opc.tcp://plc.example:4840", "user": "mes", "tags": {"good": {"address": "ns=1;s=Count"}}}
PASSWORD = f"{PATH}/machines/press-01/source/password"


def line_with(source, line_id="line-1"):
    press = {"machineId": "press-01", "process": "stamp", "source": source}
    roles = {"operator": "line-operator", "exit": "packer"}
    return {"siteId": "site-1", "lineId": line_id, "roles": roles, "machines": [press]}


@pytest.fixture(scope="module")
async def gateway_site(module_site):
    await asyncio.gather(
        module_site.start("escalations-api"),
        module_site.start(
            "line-gateway", connector_key=KEY, connector_silent_sec=3, mqtt_public_url=PUBLIC_BROKER
        ),
    )
    return module_site


@pytest.fixture
async def admin(gateway_site):
    admin = await gateway_site.company()
    await admin.gateway.put(PATH, line_with(SOURCE))
    yield admin
    await admin.gateway.send("DELETE", PATH)


async def new_token(admin):
    return (await admin.gateway.post(f"{PATH}/connector/credentials"))["token"]


async def test_a_box_takes_its_own_line_from_the_built_in_connector_until_it_is_revoked(admin):
    plant, built_in = Plant(admin, None, None), PlayedConnector(admin, KEY)
    first = await built_in.press()
    refusal = await admin.gateway.post(f"{PATH}/machines/press-01/credentials", expect=409)
    assert refusal["code"] == "machine-has-source"
    box = PlayedConnector(admin, await new_token(admin), built_in.id)
    assert await built_in.press() == first

    await admin.gateway.put("/api/lines/site-1/line-2", line_with(SOURCE, "line-2"))
    second = await box.press()
    await admin.gateway.delete("/api/lines/site-1/line-2")
    assert second["topic"] == first["topic"]
    assert second["term"] != first["term"]
    assert second["password"] != first["password"]
    assert (await box.sync())["assignment"]["broker"]["url"] == PUBLIC_BROKER
    assert await built_in.machines(connectedSec=999) == []
    assert (await admin.gateway.get(f"{PATH}/connector"))["kind"] == "box"
    assert (await plant.open_row("connector-changed"))["role"] == "line-operator"
    assert "a machine on line-1" in (await admin.rows.get("/api/trace/lots/COIL", expect=409))["detail"]
    await Api(admin.site, "line-gateway", box.token).get(PATH, expect=401)
    await PlayedConnector(admin, admin.token).sync(expect=401)

    await admin.gateway.delete(f"{PATH}/connector/credentials")
    await box.sync(expect=401)
    assert (await built_in.press())["term"] not in (first["term"], second["term"])


async def test_a_restart_or_a_new_token_keeps_the_term_and_a_running_copy_ends_it(admin):
    box = PlayedConnector(admin, await new_token(admin))
    first = await box.press()
    restarted = PlayedConnector(admin, await new_token(admin), box.id)
    await box.sync(expect=401)
    second = await restarted.press()
    assert second["term"] == first["term"]
    assert second["password"] != first["password"]

    await restarted.settle()
    copy = PlayedConnector(admin, restarted.token, box.id)
    await copy.settle()
    assert await copy.press() == second
    await restarted.sync()  # which tells it of the copy
    assert (await restarted.sync(expect=409))["code"] == "connector-copied"
    assert (await copy.press())["term"] != first["term"]

    await admin.gateway.delete(PATH)
    await admin.gateway.put(PATH, line_with(SOURCE))
    await copy.sync(expect=401)


async def test_calls_of_dead_processes_that_come_late_keep_the_term(admin):
    """A gateway that was frozen handles them after the next process's."""
    first = PlayedConnector(admin, await new_token(admin))
    await first.settle()
    press = await first.press()
    unheard, unanswered, alive = (PlayedConnector(admin, first.token, first.id) for _ in range(3))
    await unanswered.sync()
    last_calls = {each: each.latest_run_id for each in (first, unheard, unanswered)}

    await alive.sync()
    for _ in range(2):  # before the live process is known as the latest, and after
        for dead, latest_run_id in last_calls.items():
            await dead.sync(latestRunId=latest_run_id)
        await alive.sync()
        await alive.settle()
        assert await alive.press() == press


async def test_of_two_boxes_with_one_token_one_serves_and_silence_is_reported(admin):
    plant, token = Plant(admin, None, None), await new_token(admin)
    boxes = [PlayedConnector(admin, token) for _ in range(2)]
    answers = await asyncio.gather(*(box.sync() for box in boxes))
    standing_by = [bool(answer["assignment"]["standingBy"]) for answer in answers]
    assert sorted(standing_by) == [False, True]
    holder, spare = boxes[standing_by.index(False)], boxes[standing_by.index(True)]
    term = (await holder.press())["term"]

    row = await plant.open_row("connector-down")
    assert row["role"] == "admin"
    assert "box-1 has fallen silent" in row["description"]
    metrics = await admin.site.http.get(f"{admin.site.replica('line-gateway').url}/metrics")
    assert 'floorline_connector_lines{state="down"} 1.0' in metrics.text
    assert "not working for 1 of 1" in status_report.as_text(
        await status_report.collect(admin.site.database_url, {})
    )
    test = {"siteId": "site-1", "lineId": "line-1", "source": SOURCE}
    assert (await admin.gateway.post("/api/sources/test", test, expect=409))["code"] == "no-connector"

    assert await spare.machines() == []
    assert (await spare.press(connectedSec=3))["term"] != term
    assert await holder.machines() == []

    async def is_closed():
        await spare.sync()
        return (await admin.rows.get(f"/api/escalations/{row['id']}"))["status"] == "resolved"

    await until(is_closed)

    async def shows_the_problem():
        await spare.sync(problems={f"{admin.company_id}/site-1/line-1": "It cannot reach the MQTT broker."})
        return "MQTT broker" in ((await admin.gateway.get(f"{PATH}/connector"))["trouble"] or "")

    await until(shows_the_problem)


async def test_a_password_and_a_trusted_certificate_stay_with_their_server(admin):
    box, secret, fingerprint = PlayedConnector(admin, await new_token(admin)), "pass-of-a-plc", "ab" * 32
    await admin.gateway.put(PASSWORD, {"password": secret, "server": "opc.tcp://other.example"}, expect=409)
    await admin.gateway.put(PASSWORD, {"password": secret, "server": SOURCE["url"]})
    certificate = {"url": SOURCE["url"], "fingerprint": fingerprint}
    trusted = await admin.gateway.post("/api/trusted-certificates", certificate)
    assert await admin.gateway.post("/api/trusted-certificates", certificate) == trusted
    assert (await box.press())["secrets"] == {"password": secret, "trustedFingerprints": [fingerprint]}
    shown = [await admin.gateway.get(path) for path in (f"{PATH}/connector", f"{PATH}/board", "/api/audit")]
    assert shown[0]["passwords"] == ["press-01"]
    assert secret not in str(shown)

    async def secrets_of_a_test(source):
        await box.sync()
        test = {"siteId": "site-1", "lineId": "line-1", "source": source}
        testing = asyncio.create_task(admin.gateway.post("/api/sources/test", test))
        request = await box.answer(probe={"failure": {"code": "denied", "cause": "From the box"}})
        assert (await testing)["failure"]["cause"] == "From the box"
        return request["secrets"]

    moved, none = SOURCE | {"url": "opc.tcp://other.example"}, {"password": None, "trustedFingerprints": []}
    assert (await secrets_of_a_test(SOURCE))["password"] == secret
    assert await secrets_of_a_test(moved) == none
    await admin.gateway.put(PATH, line_with(moved))
    assert (await box.press())["secrets"] == none

    await admin.gateway.put(PATH, line_with(SOURCE))
    await admin.gateway.delete(f"/api/trusted-certificates/{trusted['id']}")
    assert (await box.press())["secrets"] == none


async def test_a_machine_that_loses_its_source_gets_credentials_with_the_brokers_address(admin):
    box = PlayedConnector(admin, await new_token(admin))
    await box.press()
    await admin.gateway.put(PATH, line_with(None))
    assert await box.machines() == []
    assert not (await admin.gateway.get(f"{PATH}/machines/press-01"))["hasCredentials"]
    assert (await admin.gateway.post(f"{PATH}/machines/press-01/credentials"))["broker"] == PUBLIC_BROKER
