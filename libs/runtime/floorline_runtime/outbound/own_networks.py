"""The networks that this container is attached to. Under Compose they hold Floorline's own containers.

They are read from Linux's tables, so they cover every replica and need no name to be resolved.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Network
from pathlib import Path

from floorline_runtime.outbound.guard import Networks
from floorline_runtime.settings import BadSetting

_PROC_NET = Path("/proc/net")


@dataclass(frozen=True)
class OwnNetworks:
    """Outbound calls may not reach these networks, except under one of the allowed host names."""

    networks: Networks = ()
    allowed_hosts: frozenset[str] = frozenset()


def read_own_networks(allowed_hosts: str) -> OwnNetworks:
    try:
        networks: Networks = (*_ipv4_networks(), *_ipv6_networks())
    except OSError as error:
        raise BadSetting(f"FLOORLINE_REFUSE_OWN_NETWORK: {error.filename} cannot be read") from None
    return OwnNetworks(networks, frozenset(allowed_hosts.lower().replace(",", " ").split()))


def _ipv4_networks() -> Iterator[IPv4Network]:
    """The routes that need no gateway, except a default route."""
    for line in (_PROC_NET / "route").read_text().splitlines()[1:]:
        _, destination, gateway, _, _, _, _, mask, *_ = line.split()
        if not int(gateway, 16) and int(mask, 16):
            yield IPv4Network(f"{_ipv4(destination)}/{_ipv4(mask)}")


def _ipv4(hexadecimal: str) -> IPv4Address:
    return IPv4Address(int(hexadecimal, 16).to_bytes(4, sys.byteorder))


def _ipv6_networks() -> Iterator[IPv6Network]:
    table = _PROC_NET / "if_inet6"  # missing where IPv6 is turned off
    for line in table.read_text().splitlines() if table.exists() else ():
        address, _, prefix_length, _, _, interface = line.split()
        if interface != "lo":
            yield IPv6Network((int(address, 16), int(prefix_length, 16)), strict=False)
