"""Machines' logins, and what survives the broker's and the gateway's outages."""

import json
import re
from urllib.parse import urlsplit

import aiomqtt
import pytest

from floorline.machine import Connection, Machine
from floorline_contracts.base import now
from floorline_contracts.exact_json import dumps
from tests.line_gateway.lines import LINE, line
from tests.line_gateway.plant import PATH, declare, running
from tests.support.waiting import until


@pytest.fixture(scope="module")
async def own_site(module_site):
    mounted = module_site.folder / "lines"
    mounted.mkdir()
    await module_site.start("escalations-api")
    await module_site.start("line-gateway", lines_dir=mounted)
    return module_site


def signed_in(site, login):
    return aiomqtt.Client(
        "127.0.0.1", site.mosquitto.port, username=login["username"], password=login["password"]
    )


async def can_sign_in(site, login):
    try:
        async with signed_in(site, login):
            return True
    except aiomqtt.MqttError:
        return False


async def test_a_login_is_confined_to_its_own_topics(own_site):
    admin = await own_site.company()
    logins = await declare(admin)
    own, other = logins["cut-01"]["topic"], logins["bond-01"]["topic"]
    async with signed_in(own_site, logins["cut-01"]) as client:
        topics = [f"{own}/cmd", f"{other}/cmd", "floorline/#", "#", "$CONTROL/#", "$SYS/#"]
        granted = await client.subscribe([(topic, 1) for topic in topics])
        assert [code == 1 for code in granted] == [True, False, False, False, False, False]
        for topic in (f"{other}/events", f"{own}/cmd", f"{own}/events"):
            await client.publish(topic, b"not\0json\xff", qos=1)
        [refused] = await until(lambda: admin.gateway.items(f"{PATH}/messages", refused=True))
        assert (refused["machineId"], refused["payload"], len(client.messages)) == (
            "cut-01",
            "not\ufffdjson\ufffd",
            0,
        )
        assert "not UTF-8" in refused["refusal"]


async def test_a_neighbour_cannot_work_out_a_machines_client_id(own_site):
    logins = await declare(await own_site.company())

    def connection(login, topic):
        secrets = {"username": login["username"], "password": login["password"]}
        return Connection("127.0.0.1", own_site.mosquitto.port, topic=topic, **secrets)

    topic = logins["cut-01"]["topic"]
    own, restarted, neighbours = (connection(logins[name], topic) for name in ("cut-01", "cut-01", "bond-01"))
    assert own.client_id == restarted.client_id != neighbours.client_id
    async with Machine(own, software="1.4.0"):
        await until(own.connected.is_set)
        assert f" as {own.client_id} " in own_site.mosquitto.log.read_text()


async def test_a_removed_line_leaves_nothing_at_the_broker_and_no_row_open(own_site):
    async with running(own_site) as plant:
        plant.sim["cut-01"].raise_alarm("A1", "critical", "Door open")
        row = await plant.open_row("line-alarm")
        line_id = (await plant.gateway.get(PATH))["id"]
        await plant.remove_line()
        await plant.ended(row)
    gateway = urlsplit(own_site.mosquitto.url)
    login = {"username": gateway.username, "password": gateway.password}
    async with signed_in(own_site, login) as client:
        await client.subscribe(f"floorline/v1/{line_id}/#")
        await client.publish(f"floorline/v1/{line_id}/end")
        assert (await anext(client.messages)).topic.value.endswith("/end")
    # Mosquitto logs c0 for a persistent session, and c1 for one that ends it.
    assert re.search(
        r" as (floorline-\w+) \(p2, c0.* as \1 \(p2, c1", own_site.mosquitto.log.read_text(), re.S
    )


async def test_postgres_says_who_may_sign_in_even_to_a_broker_that_came_back_empty(own_site):
    async with running(own_site) as plant:
        old = plant.credentials
        await plant.gateway.put(PATH, LINE | {"machines": LINE["machines"][:2]})
        new = await plant.gateway.post(f"{PATH}/machines/bond-01/credentials", {})

        async def only_the_right_ones_can():
            logins = [old["cut-01"], new, old["bond-01"], old["inspect-01"]]
            return [await can_sign_in(own_site, login) for login in logins] == [True, True, False, False]

        assert await only_the_right_ones_can()
        await own_site.mosquitto.kill()
        own_site.mosquitto.wipe()
        started = await plant.start("a", stations=["cut-01"])
        await plant.open_row("handoff")
        await own_site.mosquitto.start()
        assert await plant.finished(started) == {"U1": "done", "U2": "done"}
        await until(only_the_right_ones_can)
        await plant.gateway.delete(f"{PATH}/machines/bond-01/credentials")
        assert not await can_sign_in(own_site, new)
        assert (await plant.gateway.get(f"{PATH}/machines/cut-01"))["online"]
        await plant.gateway.delete(f"{PATH}/machines/cut-01/credentials")
        await plant.gateway.when(f"{PATH}/machines/cut-01", online=False)


async def test_what_a_machine_sends_to_a_gateway_that_then_dies_waits_for_the_next(own_site):
    admin, gateway = await own_site.company(), own_site.replica("line-gateway")
    login = (await declare(admin))["cut-01"]

    async def raise_alarm(client, seq):
        alarm = {"event": "alarm-raised", "alarmId": f"A{seq}", "level": "info", "text": ""}
        await client.publish(
            f"{login['topic']}/events", dumps({"bootId": "b", "seq": seq, "at": now(), **alarm}), 1
        )

    async with signed_in(own_site, login) as client:
        gateway.freeze()
        await raise_alarm(client, 1)
        await gateway.kill()
        await raise_alarm(client, 2)
    await gateway.start()

    async def has_both():
        machine = await admin.gateway.get(f"{PATH}/machines/cut-01")
        return [alarm["alarmId"] for alarm in machine["alarms"]] == ["A1", "A2"]

    await until(has_both)


async def test_lines_come_from_a_mounted_folder(own_site):
    admin = await own_site.company()
    file = own_site.folder / "lines" / admin.company_name / "line-1.json"
    file.parent.mkdir()

    def save(content):
        file.with_suffix(".new").write_text(json.dumps(content, indent=2), "utf-8-sig", newline="\r\n")
        file.with_suffix(".new").replace(file)

    save(LINE)
    await admin.gateway.when(PATH, version=1)
    save(line(bond={"queueDepth": "many"}))
    [row] = await until(lambda: admin.rows.items("/api/escalations", type="line-file-refused"))
    assert "machines[1].queueDepth" in row["description"]
    save(line(bond={"queueDepth": 9}))
    assert (await admin.gateway.when(PATH, version=2))["file"]["machines"][1]["queueDepth"] == 9
    await admin.rows.when(f"/api/escalations/{row['id']}", status="resolved")
