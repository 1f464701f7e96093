"""The address guard against server-side request forgery: which IP addresses an outbound call may reach.

Private networks are allowed, because a plant's own systems live there. The exception is the network of
Floorline's own containers, whose metrics and servers are not for any one company.
"""

from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from yarl import URL

Networks = tuple[IPv4Network | IPv6Network, ...]

_BLOCKED_NETWORKS = [
    ip_network(network)
    for network in (
        "0.0.0.0/8",
        "169.254.0.0/16",  # link-local, with most clouds' metadata service
        "224.0.0.0/3",  # multicast and reserved
        "100.100.100.200/32",  # the other clouds' metadata services
        "168.63.129.16/32",
        "192.0.0.192/32",
        "fd00:ec2::/32",
        "fd20:ce::254/128",
        "::/128",
        "fe80::/10",
        "ff00::/8",
    )
]
_IPV4_EMBEDDING_NETWORKS = [ip_network(network) for network in ("::ffff:0:0/96", "64:ff9b::/96", "::/96")]


class AddressRefused(OSError):
    """The guard's refusal. It is an OSError so that the HTTP client treats it as a failure to connect."""

    def __str__(self) -> str:
        return str(self.strerror)


def _unwrap_ipv4(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """Returns the IPv4 address that an IPv6 address embeds (mapped, NAT64, 6to4), or else the address."""
    if isinstance(address, IPv6Address) and int(address) > 1:  # :: and ::1 lie in ::/96 but embed nothing
        if any(address in network for network in _IPV4_EMBEDDING_NETWORKS):
            return IPv4Address(int(address) & 0xFFFFFFFF)
        return address.sixtofour or address
    return address


def is_loopback_host(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_address(host: str, *, allow_loopback: bool, own_networks: Networks = ()) -> None:
    """Raises AddressRefused unless the IP address `host` may be called."""
    address = _unwrap_ipv4(ip_address(host))
    if any(address in network for network in _BLOCKED_NETWORKS):
        raise AddressRefused(
            0,
            f"{host} is a link-local, metadata or reserved address, which Floorline never calls"
            " (FLOORLINE_ALLOW_LOOPBACK opens loopback only)",
        )
    if any(address in network for network in own_networks):
        raise AddressRefused(
            0,
            f"{host} is in the network of Floorline's own containers. To call a container that you have"
            " added, list its name in FLOORLINE_ALLOWED_CONTAINERS, and call it by that name",
        )
    if address.is_loopback and not allow_loopback:
        raise AddressRefused(
            0, f"{host} is a loopback address. To allow it, set FLOORLINE_ALLOW_LOOPBACK=true"
        )


def check_url(text: str, *, allow_loopback: bool, own_networks: Networks = ()) -> URL:
    """Raises ValueError for a URL that can never be called. A host name is checked on each connect."""
    url = URL(text)
    if url.scheme not in ("http", "https") or not url.host or url.port == 0 or any(map(str.isspace, text)):
        raise ValueError("must be an address such as https://host/path")
    if url.user or url.password:
        raise ValueError("must not hold a user name or a password, which would show in lists and logs")
    try:
        ip_address(url.host)
    except ValueError:
        return url
    try:
        check_address(url.host, allow_loopback=allow_loopback, own_networks=own_networks)
    except AddressRefused as refusal:
        raise ValueError(str(refusal)) from None
    return url
