"""Opens a driver's connection through the address guard: resolve, check, then dial the checked address."""

import asyncio
import errno
import os
import socket
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address
from typing import TypeVar

from floorline_connector.drivers.base import SourceError
from floorline_contracts.plc_addresses import Endpoint
from floorline_runtime.outbound.guard import AddressRefused, check_address
from floorline_runtime.outbound.own_networks import OwnNetworks

T = TypeVar("T")
Resolver = Callable[[str], Awaitable[list[str]]]

# A look-up blocks its thread while DNS is down. In the event loop's small pool, that would delay other work.
_LOOKUPS = ThreadPoolExecutor(64, thread_name_prefix="plc-dns")


async def resolve(host: str) -> list[str]:
    try:
        return [str(ip_address(host))]
    except ValueError:
        found = await asyncio.wrap_future(
            _LOOKUPS.submit(socket.getaddrinfo, host, None, type=socket.SOCK_STREAM)
        )
    return list(dict.fromkeys(str(each[4][0]) for each in found))


async def dial(
    endpoint: Endpoint,
    connect: Callable[[str], Awaitable[T]],
    *,
    allow_loopback: bool,
    own: OwnNetworks,
    timeout: float,
    resolver: Resolver = resolve,
) -> T:
    """Calls `connect` with each IP address of the host that the guard allows, until one call succeeds."""
    try:
        async with asyncio.timeout(timeout):
            addresses = await resolver(endpoint.host)
    except (OSError, UnicodeError):
        raise SourceError(
            "unreachable", f"DNS has no address for {endpoint.host}. Check the name, or use the IP address."
        ) from None
    own_networks = () if endpoint.host.lower() in own.allowed_hosts else own.networks
    refusals, failures = [], []
    for address in addresses:
        try:
            check_address(address, allow_loopback=allow_loopback, own_networks=own_networks)
            async with asyncio.timeout(timeout):
                return await connect(address)
        except AddressRefused as refusal:
            refusals.append(SourceError("address-refused", f"{refusal}."))
        except OSError as error:
            failures.append(_connect_failure(endpoint, error, timeout))
    raise (failures or refusals)[0]


def _connect_failure(endpoint: Endpoint, error: OSError, timeout: float) -> SourceError:
    if isinstance(error, TimeoutError):
        return SourceError(
            "timeout",
            f"{endpoint} did not answer within {timeout:g} s. Check its power and cable, the address,"
            " and any firewall between it and the connector.",
        )
    if error.errno == errno.ECONNREFUSED:
        return SourceError(
            "unreachable",
            f"{endpoint} refused the connection. Check the port, that the server is enabled in the device,"
            " and that it has a connection to spare.",
        )
    reason = os.strerror(error.errno) if error.errno else str(error)
    return SourceError(
        "unreachable",
        f"{endpoint} cannot be reached ({reason}). Check the address, and the route to that network.",
    )
