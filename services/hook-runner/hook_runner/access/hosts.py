"""An allowed host is a name or an address, with one port or with any."""

import re

from yarl import URL

_HOST_AND_PORT = re.compile(r"([\w-]+(?:\.[\w-]+)*|\[[0-9a-fA-F:.]+\])(:[1-9][0-9]{0,4})?")


def normal_host(text: str) -> str:
    match = _HOST_AND_PORT.fullmatch(text) if len(text) <= 255 else None
    if not match:
        raise ValueError("write a host alone or with its port, such as mes.example.com or 10.0.0.5:8080")
    return f"{URL(f'http://{text}').host_subcomponent}{match[2] or ''}"


def is_allowed(url: URL, hosts: set[str]) -> bool:
    return url.host_subcomponent in hosts or f"{url.host_subcomponent}:{url.port}" in hosts
