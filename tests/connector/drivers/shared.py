"""The tests that every driver passes. Each protocol's module inherits them, and has the fixture `plc`."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from decimal import Decimal
from ipaddress import ip_network

import pytest

from floorline_cli.stack.process import HOST
from floorline_connector.domain.events import UnitFinished
from floorline_connector.drivers.base import SourceError, WriteRefused, WriteUnknown, Written
from floorline_connector.drivers.factory import create_driver
from floorline_connector.readings import Reading
from floorline_contracts.source_tags import Handshake
from floorline_runtime.outbound.own_networks import OwnNetworks
from tests.connector.peers.plc_peer import Variable
from tests.connector.rig import Station
from tests.support.waiting import until

#: Every field of the handshake has a variable of the same name.
HANDSHAKE = {field.alias: Variable("int16") for field in Handshake.model_fields.values()}
VARIABLES = HANDSHAKE | {
    "Count": Variable("int32"),
    "Rejects": Variable("int16"),
    "Running": Variable("bool"),
    "Lot": Variable("string"),
    "Force": Variable("float32"),
    "Precise": Variable("float64"),
    "Wide": Variable("int32"),
    "Locked": Variable("int16", read_only=True),
}
ACK = "handshake.resultAck"

#: Long enough for a busy machine. Tests that wait for a time-out use the shorter one.
PATIENT = {"timeoutSec": 30}
IMPATIENT = {"timeoutSec": 2}


@asynccontextmanager
async def connected(plc, *, settings=None, options=None, **tags):
    driver = create_driver(plc.source(settings=PATIENT | (settings or {}), **tags), options or plc.options)
    try:
        await driver.connect()
        yield driver
    finally:
        await driver.close()


def lose_patience(driver):
    """For a test that connects and then waits for a time-out. Connecting can take longer than that."""
    driver._timeout = IMPATIENT["timeoutSec"]


async def failure_of(plc, **arguments):
    with pytest.raises(SourceError) as raised:
        async with connected(plc, **arguments) as driver:
            await driver.read()
    return raised.value


def handshake(plc, ack="resultAck"):
    return {name: plc.tag(name) for name in HANDSHAKE} | {"resultAck": plc.tag(ack)}


async def until_read(driver, expected):
    """Waits for these values, because Sparkplug delivers a change a moment after it is made."""

    async def matching():
        readings = await driver.read()
        assert {name: getattr(readings[name], "value", readings[name]) for name in expected} == expected
        return readings

    return await until(matching)


async def until_it_fails(driver):
    async def failure():
        try:
            await driver.read()
        except SourceError as error:
            return error

    return await until(failure)


class SharedDriverTests:
    #: The outcome of a write to each variable that cannot be written.
    unwritable = {"Locked": WriteRefused, "Missing": WriteRefused}

    async def test_reads_each_type_and_follows_changes(self, plc):
        await plc.set(Count=100_000, Rejects=-2, Running=True, Lot="C-12  ", Force=0.1, Precise=1.23456789012)
        async with connected(
            plc,
            good=plc.tag("Count"),
            reject=plc.tag("Rejects"),
            running=plc.tag("Running"),
            lot=plc.tag("Lot"),
            measurements={"force": plc.tag("Force"), "precise": plc.tag("Precise")},
        ) as driver:
            readings = await driver.read()
            assert {name: (each.value, each.type) for name, each in readings.items()} == {
                "good": (100_000, "int32"),
                "reject": (-2, "int16"),
                "running": (True, "bool"),
                "lot": ("C-12", "string"),
                "measurements.force": (Decimal("0.1"), "float32"),
                "measurements.precise": (Decimal("1.23456789012"), "float64"),
            }
            assert all(each.raw for each in readings.values())

            await plc.set(Count=-(2**31), Rejects=32767, Running=False, Lot="Año 7")
            await until_read(driver, {"good": -(2**31), "reject": 32767, "running": False, "lot": "Año 7"})
            await plc.set(Lot="")
            await until_read(driver, {"lot": ""})

    async def test_a_missing_tag_fails_alone(self, plc):
        await plc.set(Count=5, Rejects=6)
        missing = plc.tag("Missing")
        async with connected(plc, good=plc.tag("Count"), fault=missing, reject=plc.tag("Rejects")) as driver:
            for _ in range(2):
                readings = await until_read(driver, {"good": 5, "reject": 6})
                assert readings["fault"].code == "not-found"
                assert missing["address"] in readings["fault"].cause

    async def test_a_station_has_its_handshake(self, plc):
        """The rules run on the driver's readings, and their writes go through it."""
        await plc.set(**dict.fromkeys(HANDSHAKE, 0))
        before, station = await plc.writes(), Station()

        async def is_acknowledged(ack):
            readings = await driver.read()
            station.values |= {name: each.value for name, each in readings.items()}
            if write := station.step():
                assert await driver.write(*write) == Written()
            return readings[ack].value == 9

        async with connected(plc, handshake=handshake(plc)) as driver:
            await plc.set(serial=4711, request=9)
            await until(lambda: is_acknowledged("handshake.requestAck"))
            await plc.set(result=1, resultNumber=9)
            await until(lambda: is_acknowledged(ACK))
        assert await plc.writes() == [*before, ("answer", 1), ("requestAck", 9), ("resultAck", 9)]
        assert [(each.unit_id, each.result) for each in station.of(UnitFinished)] == [("4711", "ok")]

    async def test_writes_once_and_only_an_output(self, plc):
        before = await plc.writes()
        async with connected(plc, good=plc.tag("Count"), handshake=handshake(plc)) as driver:
            assert await driver.write(ACK, -7) == Written()
            assert (await driver.read())[ACK].value == -7
            for name, value in ("good", 1), ("handshake.request", 1), ("unheard-of", 1), (ACK, 32768):
                assert isinstance(await driver.write(name, value), WriteRefused)
        async with connected(plc, handshake=handshake(plc, "Wide")) as driver:
            assert await driver.write(ACK, 70_000) == Written()
        assert await plc.writes() == [*before, ("resultAck", -7), ("Wide", 70_000)]

    @pytest.mark.parametrize("variable", ["Locked", "Missing"])
    async def test_a_write_that_the_plc_does_not_take_is_not_reported_as_done(self, plc, variable):
        async with connected(plc, handshake=handshake(plc, variable)) as driver:
            if self.unwritable[variable] is WriteUnknown:
                lose_patience(driver)
            outcome = await driver.write(ACK, 9)
            assert isinstance(outcome, self.unwritable[variable])
            assert plc.tag(variable)["address"] in outcome.cause
            assert isinstance((await driver.read())["handshake.request"], Reading)
        assert (await plc.values())["Locked"] == 0

    async def test_a_frozen_plc_fails_and_its_late_answer_is_never_read(self, plc):
        await plc.set(Count=1)
        async with connected(plc, good=plc.tag("Count")) as driver:
            await until_read(driver, {"good": 1})
            lose_patience(driver)
            with plc.frozen():
                failure = await self.failure_while_frozen(driver)
            assert failure.cause
            await plc.set(Count=2)
            with pytest.raises(SourceError):
                await driver.read()
        await plc.until_serving()
        async with connected(plc, good=plc.tag("Count")) as driver:
            assert (await driver.read())["good"].value == 2

    async def failure_while_frozen(self, driver):
        with pytest.raises(SourceError) as raised:
            await driver.read()
        assert raised.value.code == "timeout"
        return raised.value

    async def test_an_unanswered_write_is_unknown_and_is_not_sent_again(self, plc):
        before = await plc.writes()
        async with connected(plc, handshake=handshake(plc)) as driver:
            await driver.read()
            lose_patience(driver)
            with plc.frozen():
                assert isinstance(await driver.write(ACK, 41), WriteUnknown)
        await plc.until_serving()
        async with connected(plc, handshake=handshake(plc)) as driver:
            assert await driver.write(ACK, 42) == Written()
        assert (await plc.writes())[len(before) :].count(("resultAck", 41)) <= 1

    async def test_a_restart_fails_the_connection_and_a_new_one_reads_the_new_values(self, plc):
        await plc.set(Count=900)
        async with connected(plc, good=plc.tag("Count"), handshake=handshake(plc)) as driver:
            await until_read(driver, {"good": 900})
            await plc.kill()
            try:
                assert (await until_it_fails(driver)).code in ("disconnected", "offline")
                assert isinstance(await driver.write(ACK, 1), WriteRefused)
                assert (await failure_of(plc, settings=IMPATIENT)).code in ("unreachable", "offline")
            finally:
                await plc.start(Count=3)
        async with connected(plc, good=plc.tag("Count")) as driver:
            assert (await driver.read())["good"].value == 3

    async def test_the_address_guard_is_asked(self, plc):
        failure = await failure_of(plc, options=replace(plc.options, allow_loopback=False))
        assert failure.code == "address-refused"
        assert "FLOORLINE_ALLOW_LOOPBACK" in failure.cause
        own = OwnNetworks((ip_network(HOST),))
        failure = await failure_of(plc, options=replace(plc.options, own=own))
        assert "Floorline's own containers" in failure.cause

    @pytest.mark.parametrize("answer", [b"", b"HTTP/1.1 400 Bad Request\r\n\r\n"])
    async def test_a_server_of_another_kind_gives_a_cause(self, plc, answer):
        async def accept(reader, writer):
            await reader.read(1)
            writer.write(answer)
            writer.close()

        async with await asyncio.start_server(accept, HOST, 0) as server:
            port = server.sockets[0].getsockname()[1]
            fields = {
                field: text.replace(f":{plc.port}", f":{port}") for field, text in plc.source_fields().items()
            }
            failure = await failure_of(plc, settings=fields | IMPATIENT, good=plc.tag("Count"))
        assert f"{HOST}:{port}" in failure.cause


class SharedTypedDriverTests(SharedDriverTests):
    """For the protocols whose tags have names and types."""

    #: The path to the peer's variables.
    folders = ()

    async def test_a_tag_whose_type_does_not_suit_its_purpose_fails(self, plc):
        async with connected(plc, good=plc.tag("Lot"), handshake=handshake(plc, "Force")) as driver:
            failure = (await driver.read())["good"]
            assert failure.code == "wrong-type"
            assert "is a string, but must be a whole number" in failure.cause
            assert isinstance(await driver.write(ACK, 1), WriteRefused)

    async def test_browsing_finds_an_address_that_can_be_read(self, plc):
        await plc.set(Count=77)
        async with connected(plc) as driver:
            assert await driver.read() == {}
            items = {item.name: item for item in (await driver.browse()).items}
            for name in self.folders:
                assert items[name].is_folder
                items = {item.name: item for item in (await driver.browse(items[name].address)).items}
        assert [items[name].type for name in ("Count", "Running", "Force")] == ["int32", "bool", "float32"]
        async with connected(plc, good={"address": items["Count"].address}) as driver:
            assert (await driver.read())["good"].value == 77
