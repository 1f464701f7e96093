import asyncio
from dataclasses import replace

import pytest

from floorline_cli.stack.process import HOST
from floorline_connector.drivers.base import MAX_BROWSE_ITEMS, SourceError
from tests.connector.drivers.shared import (
    VARIABLES,
    SharedTypedDriverTests,
    connected,
    failure_of,
    until_read,
)
from tests.connector.peers.opcua import OpcUaPeer
from tests.support.waiting import until

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
async def plc(tmp_path_factory):
    async with OpcUaPeer(tmp_path_factory.mktemp("opcua"), VARIABLES) as plc:
        yield plc


class TestShared(SharedTypedDriverTests):
    folders = ("Press",)


@pytest.mark.parametrize("trusted", [[], ["0" * 64]])
async def test_an_untrusted_certificate_is_described(plc, trusted):
    failure = await failure_of(plc, options=replace(plc.options, trusted_fingerprints=frozenset(trusted)))
    assert failure.code == "untrusted-certificate"
    assert failure.certificate.fingerprint == plc.fingerprint
    assert "CN=" in failure.certificate.subject


async def test_a_server_that_does_not_trust_the_connector_says_so(plc, tmp_path):
    await plc.control(acceptClients=False)
    try:
        failure = await failure_of(plc, options=replace(plc.options, certificate_folder=tmp_path))
    finally:
        await plc.control(acceptClients=True)
    assert failure.code == "security"
    assert "refused the connector's certificate" in failure.cause


async def test_sign_in_failures(plc):
    wrong = await failure_of(plc, options=replace(plc.options, password="wrong"))
    assert (wrong.code, 'user "floorline"' in wrong.cause) == ("denied", True)
    nobody = await failure_of(plc, settings={"user": None})
    assert (nobody.code, "needs a user" in nobody.cause) == ("denied", True)


@pytest.mark.parametrize("security", ["encrypt", "none"])
async def test_it_is_encrypted_unless_told_otherwise_and_dials_only_the_address_given(plc, security):
    """Behind this relay, the server advertises an endpoint that is not the one in the URL."""
    await plc.set(Lot="a-lot-in-plain-sight")
    seen = bytearray()

    async def copy(reader, writer):
        while data := await reader.read(65536):
            seen.extend(data)
            writer.write(data)
        writer.close()

    async def relay(reader, writer):
        server_reader, server_writer = await asyncio.open_connection(HOST, plc.port)
        await asyncio.gather(copy(reader, server_writer), copy(server_reader, writer), return_exceptions=True)

    async with await asyncio.start_server(relay, HOST, 0) as server:
        settings = {"url": f"opc.tcp://{HOST}:{server.sockets[0].getsockname()[1]}"}
        options = plc.options
        if security == "none":
            settings["security"], options = "none", replace(options, trusted_fingerprints=frozenset())
        async with connected(plc, settings=settings, options=options, lot=plc.tag("Lot")) as driver:
            before = len(seen)
            await until_read(driver, {"lot": "a-lot-in-plain-sight"})
            assert len(seen) > before
    assert (b"a-lot-in-plain-sight" in seen) == (security == "none")


@pytest.mark.parametrize("status", ["UncertainLastUsableValue", "BadNoCommunication"])
async def test_a_value_with_a_doubtful_status_is_a_failure(plc, status):
    await plc.control(values={"Count": 4, "Rejects": 1}, statuses={"Count": status})
    async with connected(plc, good=plc.tag("Count"), reject=plc.tag("Rejects")) as driver:
        failure = (await until_read(driver, {"reject": 1}))["good"]
        await plc.control(statuses={"Count": "Good"})
        assert (failure.code, status in failure.cause) == ("bad-quality", True)
        await until_read(driver, {"good": 4})


async def test_forms_of_node_id(plc):
    await plc.set(Count=8)
    addresses = {"index": "ns=2;s=Count", "folder": "i=85", "array": "i=2255", "time": "i=2258"}
    tags = {name: {"address": each} for name, each in (addresses | {"uri": "nsu=urn:no;s=Count"}).items()}
    async with connected(plc, measurements=tags) as driver:
        readings = await until_read(driver, {"measurements.index": 8})
    assert [readings[f"measurements.{name}"].code for name in ("folder", "array", "time")] == [
        "wrong-type"
    ] * 3
    assert "urn:example:press" in readings["measurements.uri"].cause


async def test_browsing_has_a_limit_and_refuses_an_unknown_folder(plc):
    async with connected(plc) as driver:
        many = await driver.browse(plc.tag("Many")["address"])
        assert (len(many.items), many.truncated) == (MAX_BROWSE_ITEMS, True)
        with pytest.raises(SourceError, match="no folder"):
            await driver.browse("nonsense")


async def test_closing_frees_the_session_and_leaves_no_task(plc):
    sessions, tasks = (await plc.control())["sessions"], asyncio.all_tasks()
    async with connected(plc):
        pass
    assert (await plc.control())["sessions"] <= sessions
    await until(lambda: asyncio.all_tasks() <= tasks)
