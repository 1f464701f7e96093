"""The HTTP forward proxy through which a plant reaches the internet, and the hosts that bypass it."""

from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

from yarl import URL


class ForwardProxy:
    """`bypass` lists, with commas between, host names (each with its subdomains), addresses and networks."""

    def __init__(self, url: str, bypass: str = "") -> None:
        self.url = URL(url)
        self._networks: list[IPv4Network | IPv6Network] = []
        self._domains: list[str] = []
        for entry in bypass.lower().replace(",", " ").split():
            try:
                self._networks.append(ip_network(entry, strict=False))
            except ValueError:
                self._domains.append(entry.strip("*."))

    def is_used_for(self, host: str) -> bool:
        try:
            address = ip_address(host)
        except ValueError:
            return not any(f".{host.rstrip('.')}".endswith(f".{domain}") for domain in self._domains)
        return not any(address in network for network in self._networks)
