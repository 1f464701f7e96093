import asyncio
import os
import signal
from dataclasses import replace

import aiomqtt
import pytest

from floorline_cli.stack.process import HOST
from floorline_connector.drivers.base import SourceError, WriteRefused, WriteUnknown
from floorline_connector.drivers.sparkplug import driver as sparkplug
from floorline_connector.drivers.sparkplug import rebirths
from floorline_connector.drivers.sparkplug.payload import ProtobufPayload
from tests.connector.drivers.shared import (
    IMPATIENT,
    VARIABLES,
    SharedTypedDriverTests,
    connected,
    failure_of,
    lose_patience,
    until_it_fails,
    until_read,
)
from tests.connector.peers.sparkplug import GROUP, NODE, PASSWORD, USER, SparkplugPeer
from tests.support.waiting import until

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
async def plc(tmp_path_factory):
    async with SparkplugPeer(tmp_path_factory.mktemp("sparkplug"), VARIABLES) as plc:
        yield plc


class TestShared(SharedTypedDriverTests):
    folders = ("Tags",)
    unwritable = {"Locked": WriteUnknown, "Missing": WriteRefused}  # a node ignores a command silently

    async def failure_while_frozen(self, driver):
        """Until the broker gives the node up, its values come with their age."""
        first, second = await driver.read(), await driver.read()
        assert second["good"].age_sec > first["good"].age_sec
        failure = await until_it_fails(driver)
        assert "NDEATH" in failure.cause
        return failure


async def births(plc):
    return (await plc.control())["births"]


async def test_a_lost_message_is_made_good_by_a_rebirth(plc):
    async with connected(plc, good=plc.tag("Count"), reject=plc.tag("Rejects")) as driver:
        await plc.control(lose={"Count": 501}, values={"Rejects": 502})

        async def once_the_second_shows():
            readings = await driver.read()
            return readings["reject"].value == 502 and readings

        assert (await until(once_the_second_shows))["good"].value == 501


async def test_the_sequence_number_wraps_without_a_rebirth(plc):
    async with connected(plc, good=plc.tag("Count")) as driver:
        before = await births(plc)
        for count in range(300):
            await plc.set(Count=count)
        await until_read(driver, {"good": 299})
        assert await births(plc) == before


@pytest.mark.parametrize(("algorithm", "count"), [("GZIP", 31), ("DEFLATE", 32)])
async def test_compressed_data(plc, algorithm, count):
    async with connected(plc, good=plc.tag("Count")) as driver:
        before = await births(plc)
        await plc.control(values={"Count": count}, compress=algorithm)
        await until_read(driver, {"good": count})
        assert await births(plc) == before


async def test_historical_and_stale_values_are_not_present_ones(plc):
    await plc.set(Count=60)
    async with connected(plc, good=plc.tag("Count"), reject=plc.tag("Rejects")) as driver:
        await plc.control(values={"Count": 2}, extra={"isHistorical": True})
        await plc.set(Rejects=61)
        assert (await until_read(driver, {"reject": 61}))["good"].value == 60

        await plc.control(
            values={"Count": 62}, extra={"properties": {"Quality": {"type": "Int32", "value": 500}}}
        )
        await plc.set(Rejects=63)
        assert (await until_read(driver, {"reject": 63}))["good"].code == "bad-quality"


async def test_a_retained_birth_is_not_believed(plc):
    birth = ProtobufPayload(seq=0, metrics=[{"name": "Count", "datatype": 3, "int_value": 9}])
    async with aiomqtt.Client(HOST, plc.port, username=USER, password=PASSWORD) as client:
        await client.publish(f"spBv1.0/{GROUP}/NBIRTH/Gone", birth.SerializeToString(), qos=1, retain=True)
    failure = await failure_of(plc, settings={"url": f"sparkplug://{GROUP}/Gone"} | IMPATIENT)
    assert "did not answer a rebirth request" in failure.cause


async def test_the_death_of_the_device(plc):
    async with connected(plc, good=plc.tag("Count")) as driver:
        await plc.control(deviceOnline=False)
        try:
            assert "DDEATH" in (await until_it_fails(driver)).cause
        finally:
            await plc.control(deviceOnline=True)


async def test_a_wrong_device_name_is_explained_and_does_not_flood_the_node(plc):
    settings = {"url": f"sparkplug://{GROUP}/{NODE}/press"} | IMPATIENT
    assert "no device press. It has Press." in (await failure_of(plc, settings=settings)).cause
    before = await births(plc)
    assert "no device press" in (await failure_of(plc, settings=settings)).cause
    assert await births(plc) == before


async def test_machines_that_start_together_share_a_rebirth(plc, monkeypatch):
    monkeypatch.setattr(rebirths, "SPACING_SEC", 3)
    before = await births(plc)

    async def read_once():
        async with connected(plc, good=plc.tag("Count")) as driver:
            return (await driver.read())["good"].type

    assert await asyncio.gather(*(read_once() for _ in range(8))) == ["int32"] * 8
    assert await births(plc) - before <= 2


async def test_the_nodes_own_metrics(plc):
    async with connected(
        plc, settings={"url": f"sparkplug://{GROUP}/{NODE}"}, good={"address": "Uptime"}
    ) as driver:
        await until_read(driver, {"good": 5})


async def test_a_node_that_is_silent_for_too_long_must_answer(plc, monkeypatch):
    async with connected(plc, good=plc.tag("Count")) as driver:
        monkeypatch.setattr(sparkplug, "MAX_SILENCE_SEC", 0)
        await driver.read()
        lose_patience(driver)
        with plc.frozen(), pytest.raises(SourceError):
            await driver.read()
    await plc.until_serving()


async def test_a_node_that_falls_silent_after_data_must_answer_sooner_but_only_once(plc, monkeypatch):
    async with connected(plc, good=plc.tag("Count")) as driver:
        await plc.set(Count=71)
        await until_read(driver, {"good": 71})
        before = await births(plc)
        monkeypatch.setattr(sparkplug, "MAX_SILENCE_AFTER_DATA_SEC", 0)
        for _ in range(3):
            await driver.read()
        assert await births(plc) == before + 1


async def test_a_frozen_broker_fails_the_next_read(plc):
    async with connected(plc, settings=IMPATIENT, good=plc.tag("Count")) as driver:
        os.kill(plc.broker.pid, signal.SIGSTOP)
        try:
            with pytest.raises(SourceError) as raised:
                await driver.read()
        finally:
            os.kill(plc.broker.pid, signal.SIGCONT)
    assert raised.value.code == "timeout"
    await plc.until_serving()


async def test_a_wrong_password(plc):
    assert (await failure_of(plc, options=replace(plc.options, password="wrong"))).code == "denied"


async def test_tls_checks_the_brokers_name(plc, monkeypatch):
    by_name, by_address = ({"broker": f"mqtts://{host}:{plc.tls_port}"} for host in ("localhost", HOST))
    assert "not trusted" in (await failure_of(plc, settings=by_name)).cause
    monkeypatch.setenv("SSL_CERT_FILE", str(plc.certificate))
    assert "mismatch" in (await failure_of(plc, settings=by_address)).cause
    async with connected(plc, settings=by_name, good=plc.tag("Count")) as driver:
        assert (await driver.read())["good"].type == "int32"
