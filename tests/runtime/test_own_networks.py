"""The guard against Floorline's own containers. Names come from a stub, and no socket can be made."""

import sys
from ipaddress import ip_address

import pytest

from floorline_runtime.outbound import own_networks
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.outbound.proxy import ForwardProxy
from tests.runtime.test_outbound import StubResolver, no_sockets, post  # noqa: F401

pytestmark = pytest.mark.usefixtures("no_sockets")

REFUSED, PASSED = "Floorline's own containers", "passed the guard"


def route(destination, gateway, mask):
    a, b, c = (
        int.from_bytes(ip_address(each).packed, sys.byteorder) for each in (destination, gateway, mask)
    )
    return f"eth0\t{a:08X}\t{b:08X}\t0001\t0\t0\t0\t{c:08X}\t0\t0\t0\n"


@pytest.fixture
def own(tmp_path, monkeypatch):
    (tmp_path / "route").write_text(
        "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT\n"
        + route("0.0.0.0", "172.18.0.1", "0.0.0.0")
        + route("10.0.0.0", "172.18.0.1", "255.0.0.0")
        + route("172.18.0.0", "0.0.0.0", "255.255.0.0")
    )
    (tmp_path / "if_inet6").write_text(
        f"{1:032x} 01 80 10 80       lo\nfd120000000000000000000000000005 02 40 00 80     eth0\n"
    )
    monkeypatch.setattr(own_networks, "_PROC_NET", tmp_path)
    return own_networks.read_own_networks("demo, Node-Red")


@pytest.mark.parametrize(
    ("host", "address", "reason"),
    [
        ("outbox-sender", "172.18.0.7", REFUSED),
        ("innocent.test", "172.18.255.3", REFUSED),
        ("innocent.test", "::ffff:172.18.0.7", REFUSED),
        ("innocent.test", "fd12::9", REFUSED),
        ("demo.innocent.test", "172.18.0.7", REFUSED),
        ("erp.test", "10.1.2.3", PASSED),
        ("erp.test", "172.19.0.7", PASSED),
        ("demo", "172.18.0.9", PASSED),
        ("node-red", "172.18.0.10", PASSED),
        ("demo", "127.0.0.1", "loopback"),
    ],
)
async def test_only_allowed_containers_can_be_called(own, post, host, address, reason):  # noqa: F811
    async with Outbound(allow_loopback=False, own=own, resolver=StubResolver(address)) as outbound:
        assert reason in (await post(outbound, f"http://{host}:8000/metrics")).reason


async def test_a_proxy_is_no_way_round_and_an_address_is_refused_when_it_is_saved(own):
    options = {"proxy": ForwardProxy("http://127.0.0.1:1"), "resolver": StubResolver("172.18.0.7")}
    async with Outbound(allow_loopback=True, own=own, **options) as outbound:
        outcome = await outbound.request("GET", "http://innocent.test/", timeout=30, max_body=5)
        assert REFUSED in outcome.reason
        with pytest.raises(ValueError, match=REFUSED):
            outbound.check_url("http://172.18.0.7:8000/metrics")
