import asyncio

import pytest

from floorline_cli.stack.process import HOST
from floorline_connector.drivers.base import SourceError, WriteUnknown
from tests.connector.drivers.shared import (
    ACK,
    IMPATIENT,
    VARIABLES,
    SharedDriverTests,
    connected,
    failure_of,
    handshake,
    until_read,
)
from tests.connector.peers.modbus import ModbusPeer
from tests.connector.peers.plc_peer import Variable

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
async def plc(tmp_path_factory):
    async with ModbusPeer(tmp_path_factory.mktemp("modbus"), VARIABLES) as plc:
        yield plc


class TestShared(SharedDriverTests):
    pass


async def requests_of_a_read(plc, driver):
    before = await plc.requests()
    await driver.read()
    return await plc.requests() - before


async def test_neighbouring_tags_share_a_request_and_a_bad_one_is_set_apart(plc):
    tags = {name: plc.tag(name) for name in ("Count", "Rejects", "Lot", "Force", "Locked", "Running")}
    async with connected(plc, measurements=tags) as driver:
        assert await requests_of_a_read(plc, driver) == 2  # the registers, and the coil
    async with connected(
        plc, measurements=tags | {"far": {"address": "holding:60", "type": "int16"}}
    ) as driver:
        await driver.read()
        assert await requests_of_a_read(plc, driver) == 3


async def test_unmapped_addresses_between_tags_fail_none_of_them(tmp_path):
    variables = {
        "A": Variable("uint16"),
        "B": Variable("uint32"),
        "C": Variable("bool"),
        "D": Variable("bool"),
    }
    async with ModbusPeer(tmp_path, variables, gap=3) as plc:
        await plc.set(A=65535, B=2**32 - 1, D=True)
        async with connected(plc, measurements={name: plc.tag(name) for name in variables}) as driver:
            expected = {"A": 65535, "B": 2**32 - 1, "C": False, "D": True}
            await until_read(driver, {f"measurements.{name}": value for name, value in expected.items()})
            assert await requests_of_a_read(plc, driver) == 4


async def test_an_address_from_a_manual_is_explained(plc):
    async with connected(plc, good={"address": "holding:40001", "type": "uint16"}) as driver:
        assert "a manual's 40001 is holding:0" in (await driver.read())["good"].cause


async def test_silence_suggests_the_unit_id(plc):
    settings = IMPATIENT | {"url": f"modbus://{HOST}:{plc.port}/9"}
    assert "unit id (9)" in (await failure_of(plc, settings=settings, good=plc.tag("Count"))).cause


async def test_it_cannot_be_browsed(plc):
    async with connected(plc) as driver:
        with pytest.raises(SourceError, match="register map"):
            await driver.browse()


async def test_a_gateway_whose_device_is_silent(plc):
    async def answer_with_exception_11(reader, writer):
        request = await reader.readexactly(12)
        writer.write(request[:4] + bytes([0, 3, request[6], request[7] | 0x80, 11]))
        writer.close()

    async with await asyncio.start_server(answer_with_exception_11, HOST, 0) as server:
        settings = {"url": f"modbus://{HOST}:{server.sockets[0].getsockname()[1]}/4"}
        failure = await failure_of(plc, settings=settings, good=plc.tag("Count"))
        assert failure.code == "offline"
        assert "cannot reach unit 4" in failure.cause
        async with connected(plc, settings=settings, handshake=handshake(plc)) as driver:
            assert isinstance(await driver.write(ACK, 1), WriteUnknown)
