"""The address guard, with a stub resolver and a stub `connect`, so that no socket is opened."""

import errno
from ipaddress import ip_network

import pytest

from floorline_connector.drivers.base import SourceError
from floorline_connector.drivers.network import dial
from floorline_contracts.plc_addresses import parse_endpoint
from floorline_runtime.outbound.own_networks import OwnNetworks

COMPOSE = OwnNetworks((ip_network("172.18.0.0/16"),), frozenset({"demo"}))


class Network:
    def __init__(self, *addresses, errors=None):
        self.addresses, self.errors, self.dialled = addresses, errors or {}, []

    async def resolve(self, host):
        if not self.addresses:
            raise OSError("no such name")
        return list(self.addresses)

    async def connect(self, address):
        self.dialled.append(address)
        if address in self.errors:
            raise self.errors[address]
        return address

    async def dial(self, host="press.example"):
        endpoint = parse_endpoint(f"modbus://{host}")
        return await dial(
            endpoint, self.connect, allow_loopback=False, own=COMPOSE, timeout=30, resolver=self.resolve
        )

    async def failure(self):
        with pytest.raises(SourceError) as raised:
            await self.dial()
        return raised.value


@pytest.mark.parametrize("address", ["169.254.1.1", "::ffff:169.254.1.1", "127.0.0.1", "::1", "0.0.0.0"])
async def test_a_name_that_resolves_to_a_forbidden_address_is_not_dialled(address):
    network = Network(address)
    assert (await network.failure()).code == "address-refused"
    assert network.dialled == []


async def test_of_floorlines_own_containers_only_an_allowed_one_is_dialled():
    network = Network("172.18.0.7")
    assert "Floorline's own containers" in (await network.failure()).cause
    assert network.dialled == []
    assert await network.dial("Demo") == "172.18.0.7"


async def test_each_allowed_address_is_dialled_in_turn():
    network = Network("127.0.0.1", "10.0.0.1", "10.0.0.2", "10.0.0.3", errors={"10.0.0.1": TimeoutError()})
    assert await network.dial() == "10.0.0.2"
    assert network.dialled == ["10.0.0.1", "10.0.0.2"]


@pytest.mark.parametrize(
    ("error", "code", "words"),
    [
        (TimeoutError(), "timeout", "press.example:502 did not answer"),
        (OSError(errno.ECONNREFUSED, "refused"), "unreachable", "Check the port"),
        (OSError(errno.EHOSTUNREACH, "no"), "unreachable", "No route to host"),
    ],
)
async def test_each_failure_has_its_cause(error, code, words):
    failure = await Network("127.0.0.1", "10.0.0.1", errors={"10.0.0.1": error}).failure()
    assert failure.code == code
    assert words in failure.cause


async def test_an_unknown_name():
    assert "DNS has no address for press.example" in (await Network().failure()).cause
