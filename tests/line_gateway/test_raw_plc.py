"""A PLC's raw bytes, through the real broker and services, up to the recall."""

from contextlib import asynccontextmanager
from datetime import datetime, timedelta
from decimal import Decimal

import aiomqtt
import pytest

from floorline_contracts.base import now
from floorline_contracts.exact_json import dumps, loads
from tests.line_gateway.plant import PATH, Plant, declare
from tests.support.waiting import until

#: What is left in the PLC's send buffer after the terminating NUL.
LEFTOVERS = b'\0"lot":"OLD"}]}\0\0\xff'


class RawPlc:
    def __init__(self, client, topic):
        self.client, self.topic, self.seq = client, topic, 0

    async def publish(self, channel, members):
        await self.client.publish(f"{self.topic}/{channel}", b"{%s}" % members + LEFTOVERS, qos=1)

    async def receive(self, channel, matches):
        while True:
            message = await anext(self.client.messages)
            if message.topic.value.endswith(channel) and matches(received := loads(message.payload)):
                return received

    async def accept_job(self):
        command = await self.receive("cmd", lambda command: command["op"] == "dispatch")
        await self.publish(
            "reply", b'"cmdId":"%s  ","status":"ACCEPTED","reason":""' % command["cmdId"].encode()
        )
        return command["args"]["jobId"].encode()

    async def send(self, members, at=None):
        """Sends an event, and waits for its ack."""
        self.seq += 1
        await self.publish(
            "events", b'"bootId":1,"seq":%d,"at":%s,%s' % (self.seq, dumps(at or now()), members)
        )
        await self.receive("ack", lambda ack: ack["seq"] == self.seq)


@asynccontextmanager
async def connected(site):
    admin = await site.company()
    logins = await declare(admin)
    login = logins["cut-01"]
    async with aiomqtt.Client(
        "127.0.0.1", site.mosquitto.port, username=login["username"], password=login["password"]
    ) as client:
        await client.subscribe([(f"{login['topic']}/{channel}", 1) for channel in ("cmd", "ack")])
        plc = RawPlc(client, login["topic"])
        state = b'"online":TRUE,"bootId":1,"at":%s,"software":"1.4.0   ","mode":"IDLE","jobs":["",""]'

        async def is_online():
            await plc.publish("state", state % dumps(now()))
            return (await admin.gateway.get(f"{PATH}/machines/cut-01"))["online"]

        await until(is_online)
        yield Plant(admin, None, logins), plc


@pytest.fixture
async def raw(floor_site):
    async with connected(floor_site) as plant_and_plc:
        yield plant_and_plc


async def test_what_a_plc_has_had_an_ack_for_is_in_the_recall(raw):
    plant, plc = raw
    await plant.start("a", "U1", "U2", "U3", "U4", stations=["cut-01", "packer"])
    job, earlier = await plc.accept_job(), now().replace(microsecond=0) - timedelta(minutes=20)

    async def finish(unit, members, at=None):
        await plc.send(b'"event":"finished","jobId":"%s","unitId":"%s\0\0",%s' % (job, unit, members), at)

    async def recall(expect=200, **params):
        return await plant.admin.rows.get("/api/trace/lots/4711", params=params, expect=expect)

    await finish(
        b"U1",
        b'"result":"OK ","quantity":0.300000012,"measurements":{"force":-nan(ind),"mm":2.50},'
        b'"materials":[{"material":"steel ","lot":4711.0},{"material":"","lot":0}]',
        earlier,
    )
    assert [unit["unitId"] for unit in (await recall())["units"]] == ["U1"]
    [step] = [
        step for step in (await plant.admin.rows.get("/api/trace/units/U1"))["steps"] if step.get("factId")
    ]
    assert (datetime.fromisoformat(step["at"]), step["clockWrong"]) == (earlier, False)
    assert datetime.fromisoformat(step["recordedAt"]) >= earlier + timedelta(minutes=20)
    assert (step["quantity"], step["measurements"]) == (
        Decimal("0.3"),
        {"force": None, "mm": Decimal("2.50")},
    )

    await finish(b"U2", b'"result":"NOK","materials":[{"material":"steel","lot":"4711   "}]')
    assert sorted(unit["unitId"] for unit in (await recall())["units"]) == ["U1", "U2"]
    stop = await plant.open_row("handoff-error", subtype="unreadable-result")
    assert [unit["unitId"] for unit in stop["metadata"]["units"]] == ["U2"]

    await finish(b"U3", b'"result":"ok","materials":[{"material":"steel","lot":"47\xff1"}]')
    assert "report-not-whole" in str(await recall(expect=409))
    assert [doubt["unitId"] for doubt in (await recall(partial=True))["doubts"]] == ["U3"]
    await plant.resolve(
        await plant.open_row("unknown-lots"), materials=[{"material": "steel", "lot": "4711"}]
    )
    assert sorted(unit["unitId"] for unit in (await recall())["units"]) == ["U1", "U2", "U3"]

    logged = await plant.gateway.items(f"{PATH}/messages", channel="events")
    assert [message["refusal"] for message in logged] == [None] * 3
    assert any("measurements.force: NaN was read as null." in message["repairs"] for message in logged)


async def test_an_alarm_that_trips_again_after_its_answer_has_an_urgent_row(raw):
    plant, plc = raw
    trip = b'"event":"alarm-raised","alarmId":12,"level":"EMERGENCY","text":"T\xfcr offen   "'

    async def shows(*expected):
        rows = await plant.rows("line-alarm", status="pending")
        return [(row["priority"], row["metadata"].get("acknowledgedBy")) for row in rows] == list(expected)

    await plc.send(trip)
    await plant.resolve(await plant.open_row("line-alarm"))
    await until(lambda: shows((2, "admin")))
    for _ in range(2):  # the second time, the trip races the answer
        await plc.send(b'"event":"alarm-cleared","alarmId":12')
        await plc.send(trip)
        await until(lambda: shows((1, None)))
        await plant.resolve(await plant.open_row("line-alarm"))
    await until(lambda: shows((2, "admin")))
