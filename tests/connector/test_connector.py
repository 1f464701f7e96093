"""A connector with a real PLC, broker and disk. The test plays the gateway."""

import asyncio
import shutil
import sqlite3
import time
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from datetime import timedelta

import aiomqtt
import pytest

from floorline import durable_machine
from floorline_connector import poller
from floorline_connector.connector import Connector
from floorline_connector.probe import browse, probe
from floorline_connector.served_machine import MqttLogin, ServedMachine
from floorline_connector.state_store import StateFolderInUse, StateFolderUnusable
from floorline_contracts import mqtt
from floorline_contracts.base import new_id, now
from floorline_contracts.exact_json import dumps, loads
from floorline_contracts.line_file import MachineSpec
from tests.connector.peers.modbus import ModbusPeer
from tests.connector.peers.plc_peer import Variable
from tests.sim.bench import HOST, Broker, job, new_address
from tests.support.waiting import until

pytestmark = pytest.mark.integration

HANDSHAKE = ("request", "answer", "requestAck", "result", "resultNumber", "resultAck", "serial")
VARIABLES = {name: Variable("uint16") for name in ("Count", "Fault", *HANDSHAKE)} | {
    "Running": Variable("bool")
}


@pytest.fixture(scope="module")
async def broker(tmp_path_factory):
    async with Broker(tmp_path_factory.mktemp("broker")) as broker:
        yield broker


@pytest.fixture(scope="module")
async def running_plc(tmp_path_factory):
    async with ModbusPeer(tmp_path_factory.mktemp("plc"), VARIABLES) as plc:
        yield plc


@pytest.fixture
async def plc(running_plc):
    await running_plc.set(**dict.fromkeys(VARIABLES, 0) | {"Count": 100})
    return running_plc


@pytest.fixture(autouse=True)
def no_coalescing(monkeypatch):
    monkeypatch.setattr("floorline_connector.domain.counts.REPORT_EVERY_SEC", 0)


class Gateway:
    """Hears one machine, and acks the highest `seq` of its boot."""

    def __init__(self, client, port):
        self.address, self.acks = new_address(), True
        self.events, self.states, self.replies = [], [], []
        self._client, self._port = client, port

    def machine(self, plc, *, term="t1", tags=None, **fields):
        tags = tags or {"good": plc.tag("Count"), "running": plc.tag("Running")}
        source = plc.source(settings={"pollSec": 0.05, "timeoutSec": 60}, **tags)
        spec = MachineSpec(machine_id="cut-01", process="cut", source=source, **fields)
        return ServedMachine(spec, MqttLogin(HOST, self._port, self.address.topic), plc.options, term)

    def of(self, kind):
        return [event for event in self.events if event["event"] == kind]

    async def sees_online(self):
        await until(lambda: self.states and self.states[-1]["online"])

    async def sees_total(self, good):
        await until(lambda: self.of("counted") and self.of("counted")[-1]["good"] == good)

    async def ack(self):
        boot_id = self.events[-1]["bootId"]
        seq = max(event["seq"] for event in self.events if event["bootId"] == boot_id)
        await self._client.publish(self.address.channel("ack"), dumps({"bootId": boot_id, "seq": seq}), qos=1)

    async def tell(self, op, args):
        command = {"cmdId": new_id("cmd"), "op": op, "args": args, "term": 1}
        command |= {"bootId": self.states[-1]["bootId"], "expiresAt": now() + timedelta(minutes=1)}
        await self._client.publish(self.address.channel("cmd"), dumps(command), qos=1)
        return await until(lambda: next((r for r in self.replies if r["cmdId"] == command["cmdId"]), None))

    async def listen(self):
        async for message in self._client.messages:
            channel = mqtt.parse_topic(message.topic.value)[1]
            {"events": self.events, "state": self.states, "reply": self.replies}[channel].append(
                loads(message.payload)
            )
            if channel == "events" and self.acks:
                await self.ack()


@asynccontextmanager
async def playing_gateway(broker):
    async with aiomqtt.Client(HOST, broker.port) as client:
        gateway = Gateway(client, broker.port)
        await client.subscribe([(gateway.address.channel(name), 1) for name in mqtt.FROM_MACHINE])
        listening = asyncio.create_task(gateway.listen())
        try:
            yield gateway
        finally:
            listening.cancel()


@pytest.fixture
async def gateway(broker):
    async with playing_gateway(broker) as gateway:
        yield gateway


@asynccontextmanager
async def serving(folder, gateway, machine):
    async with Connector(folder) as connector:
        await connector.serve([machine])
        await gateway.sees_online()
        yield connector
    await until(lambda: not gateway.states[-1]["online"])


def status(connector):
    [only] = connector.statuses().values()
    return only


async def test_a_frozen_plc_holds_up_no_other_and_a_dead_one_is_offline(tmp_path, broker, gateway, plc):
    async with (
        ModbusPeer(tmp_path, VARIABLES) as other_plc,
        playing_gateway(broker) as other,
        Connector(tmp_path) as connector,
    ):
        await connector.serve([gateway.machine(plc), other.machine(other_plc)])
        await gateway.sees_online()
        await other.sees_online()
        with other_plc.frozen():
            await plc.set(Count=105)
            await gateway.sees_total(5)
            assert other.states[-1]["online"]
        await other_plc.kill()
        await until(lambda: not other.states[-1]["online"] and other.of("mode")[-1]["mode"] == "unknown")
        state_count = len(other.states)
        await other.tell("report-state", {})
        await other_plc.start(Count=3)
        await other.sees_total(3)
        await other.sees_online()
        assert all(state["online"] for state in other.states[state_count:])


async def test_a_backlog_is_sent_whole_and_in_order_after_a_restart(tmp_path, gateway, plc, monkeypatch):
    monkeypatch.setattr(durable_machine, "MAX_IN_FLIGHT", 2)
    monkeypatch.setattr(poller, "MAX_SPOOLED_EVENTS", 6)
    async with serving(tmp_path, gateway, gateway.machine(plc)) as connector:
        await until(lambda: status(connector).unacked_events == 0)
        gateway.acks = False
        for parts in range(1, 7):
            await plc.set(Count=100 + parts)
            await until(lambda parts=parts: status(connector).unacked_events >= parts)
        await until(lambda: not gateway.states[-1]["online"])
    await plc.set(Count=150)
    gateway.acks, gateway.events = True, []
    async with serving(tmp_path, gateway, gateway.machine(plc)) as connector:
        await gateway.sees_total(50)
    assert [event["good"] for event in gateway.of("counted")] == [1, 2, 3, 4, 5, 6, 50]
    assert [event["seq"] for event in gateway.events] == list(range(2, 2 + len(gateway.events)))


async def test_a_restored_folder_doubles_nothing_and_a_lost_one_begins_anew(tmp_path, gateway, plc):
    folder, backup = tmp_path / "state", tmp_path / "backup"
    async with serving(folder, gateway, gateway.machine(plc)):
        pass
    shutil.copytree(folder, backup)
    async with serving(folder, gateway, gateway.machine(plc)):
        for parts in range(1, 6):
            await plc.set(Count=100 + parts)
            await gateway.sees_total(parts)
    highest = gateway.events[-1]["seq"]
    await plc.set(Count=107)
    async with serving(backup, gateway, gateway.machine(plc)):
        await gateway.sees_total(7)
        [alarm] = await until(lambda: gateway.of("alarm-raised"))
        assert ("older copy" in alarm["text"], alarm["seq"]) == (True, highest + 1)
    assert len({event["bootId"] for event in gateway.events}) == 1
    async with serving(tmp_path / "new", gateway, gateway.machine(plc)):
        await plc.set(Count=109)
        await gateway.sees_total(2)
    assert len({event["bootId"] for event in gateway.events}) == 2


async def test_the_state_of_another_term_is_discarded_and_its_unsent_parts_are_reported(
    tmp_path, gateway, plc
):
    gateway.acks = False
    async with serving(tmp_path, gateway, gateway.machine(plc)):
        for parts in (1, 31):
            await plc.set(Count=100 + parts)
            await gateway.sees_total(parts)
    gateway.events = []
    await plc.set(Count=200)
    async with serving(tmp_path, gateway, gateway.machine(plc, term="t2")):
        await plc.set(Count=202)
        await gateway.sees_total(2)
    assert all(event["bootId"].startswith("t2-") for event in gateway.events)
    assert "at least 30 good parts" in gateway.of("alarm-raised")[0]["text"]


async def test_a_changed_machine_keeps_its_count_and_a_removed_one_does_not(tmp_path, gateway, plc):
    machine = gateway.machine(plc)
    async with serving(tmp_path, gateway, machine) as connector:
        await plc.set(Count=104)
        await connector.serve([replace(machine, spec=machine.spec.model_copy(update={"container_size": 5}))])
        await gateway.sees_total(4)
        await connector.serve([])
        await plc.set(Count=150)
        await connector.serve([machine])
        [alarm] = await until(lambda: gateway.of("alarm-raised"))
        assert "from 104 to 150" in alarm["text"]
        await plc.set(Count=151)
        await gateway.sees_total(5)


async def test_a_station_keeps_its_job_through_a_restart_and_acks_only_what_is_stored(tmp_path, gateway, plc):
    station = gateway.machine(
        plc,
        tags={"handshake": {name: plc.tag(name) for name in HANDSHAKE}},
        role="cutter",
        queue_depth=1,
        recipes={"RCP-CUT-A": ["1"]},
        allowed_software=["connector"],
    )

    async def tag_is(name, value):
        return (await plc.values())[name] == value

    async with serving(tmp_path, gateway, station):
        assert (await gateway.tell("dispatch", job("J1", "4711")))["status"] == "accepted"
    async with serving(tmp_path, gateway, station) as connector:
        assert gateway.states[-1]["jobs"] == ["J1"]
        await plc.set(serial=4711, request=1)
        [asked] = await until(lambda: gateway.of("presented"))
        await gateway.tell("verdict", asked | {"verdict": "go", "jobId": "J1"})
        await until(lambda: tag_is("requestAck", 1))
        with closing(sqlite3.connect(tmp_path / "machines.sqlite", isolation_level=None)) as db:
            db.execute("CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(FAIL, 'no room'); END")
            await plc.set(result=1, resultNumber=1)
            assert "no room" in await until(lambda: status(connector).storage_problem)
            assert (await tag_is("resultAck", 0), gateway.of("finished")) == (True, [])
            db.execute("DROP TRIGGER full")
        await until(lambda: tag_is("resultAck", 1))
        await until(lambda: gateway.states[-1]["jobs"] == [])
    assert [(event["unitId"], event["result"]) for event in gateway.of("finished")] == [("4711", "ok")]
    assert await plc.writes() == [("answer", 1), ("requestAck", 1), ("resultAck", 1)]


async def test_machines_stop_even_as_their_next_poll_falls_due(tmp_path, gateway, plc):
    machine = gateway.machine(plc)
    machines = [replace(machine, login=replace(machine.login, topic=new_address().topic)) for _ in range(10)]
    async with Connector(tmp_path) as connector:
        await connector.serve(machines)
        requests = await plc.requests()

        async def have_settled():
            return await plc.requests() > requests + 200

        await until(have_settled)
        # Blocking the loop makes every machine's timer fire in the same round as the call that stops it.
        time.sleep(0.1)  # noqa: ASYNC251
        await asyncio.sleep(0)
        await asyncio.sleep(0)
        await connector.serve([])
        assert connector.statuses() == {}


async def test_a_folder_that_is_in_use_or_damaged_is_refused(tmp_path):
    async with Connector(tmp_path):
        with pytest.raises(StateFolderInUse):
            await Connector(tmp_path).__aenter__()
    (tmp_path / "machines.sqlite").write_text("This is no database. " * 100)
    with pytest.raises(StateFolderUnusable, match="is damaged"):
        await Connector(tmp_path).__aenter__()


async def test_a_connector_that_has_lost_its_counts_is_another_connector(tmp_path):
    async def connector_id():
        async with Connector(tmp_path) as connector:
            return await connector.id()

    first = await connector_id()
    assert await connector_id() == first
    (tmp_path / "machines.sqlite").unlink()
    assert await connector_id() != first


async def test_a_probe_gives_each_tags_value_or_the_cause_of_its_failure(plc):
    await plc.set(Fault=12)
    source = plc.source(
        good=plc.tag("Absent"),
        state=plc.tag("Count", codes="packml"),
        fault=plc.tag("Fault", codes={"12": "Die jam"}),
        measurements={"force": plc.tag("Count", scale="0.01")},
    )
    good, state, fault, force = (await probe(source, plc.options)).tags
    assert (good.failure.code, state.value, fault.meaning) == ("not-found", "100", "Die jam")
    assert (force.raw, force.value) == ("0x0064", "1.00")
    assert "not among its codes" in state.failure.cause
    assert (await browse(source, plc.options)).failure.code == "not-browsable"
    refused = await probe(source, replace(plc.options, allow_loopback=False))
    assert refused.failure.code == "address-refused"
