import threading

import pytest

from tests.connector.drivers.shared import (
    VARIABLES,
    SharedTypedDriverTests,
    connected,
    failure_of,
    lose_patience,
    until_it_fails,
    until_read,
)
from tests.connector.peers.logix import LogixPeer
from tests.connector.peers.plc_peer import Variable
from tests.support.waiting import until

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
async def plc(tmp_path_factory):
    async with LogixPeer(
        tmp_path_factory.mktemp("logix"), VARIABLES | {"Short": Variable("string20")}
    ) as plc:
        yield plc


class TestShared(SharedTypedDriverTests):
    pass


async def test_elements_bits_and_custom_strings(plc):
    await plc.set(Count=0b100, Short="SN-1")
    expected = {
        "Totals[2]": 12,
        "Totals[3]": 13,
        "Count.2": True,
        "Count.1": False,
        "Count": 4,
        "Short": "SN-1",
    }
    tags = {address: plc.tag(address) for address in (*expected, "Totals[4]")}
    async with connected(plc, measurements=tags) as driver:
        for _ in range(2):  # singly, and then in a batch
            readings = await driver.read()
            assert {name: readings[f"measurements.{name}"].value for name in expected} == expected
            assert readings["measurements.Count.2"].type == "bool"
            assert readings["measurements.Totals[4]"].code == "not-found"


async def test_browsing_opens_an_array_and_reading_goes_on(plc):
    await plc.set(Count=1, Rejects=2)
    async with connected(plc, good=plc.tag("Count"), reject=plc.tag("Rejects")) as driver:
        await driver.read()
        top = {item.name: item for item in (await driver.browse()).items}
        assert (top["Lot"].type, top["Totals"].is_folder) == ("string", True)
        elements = (await driver.browse("Totals")).items
        assert [(each.address, each.type) for each in elements] == [
            (f"Totals[{n}]", "int32") for n in range(4)
        ]
        await until_read(driver, {"good": 1, "reject": 2})


@pytest.mark.parametrize(("status", "words"), [(0x3070, "Program mode"), (0x3450, "major fault")])
async def test_the_tags_of_a_controller_that_is_not_running_are_not_believed(plc, status, words):
    await plc.control(status=status)
    try:
        assert words in (await failure_of(plc, running=plc.tag("Running"))).cause
        async with connected(plc) as driver:
            assert (await driver.browse()).items
    finally:
        await plc.control(status=0x3060)


async def test_closing_ends_the_thread_of_a_frozen_controller(plc):
    before = set(threading.enumerate())
    async with connected(plc, good=plc.tag("Count")) as driver:
        lose_patience(driver)
        with plc.frozen():
            await until_it_fails(driver)
            await driver.close()
            await until(lambda: set(threading.enumerate()) <= before)
