"""Matches URLs against allowed hosts. An allowed host is a name or an address, with one port or any."""

import re
from contextlib import suppress

from yarl import URL

_HOST_AND_PORT = re.compile(r"([\w-]+(?:\.[\w-]+)*|\[[0-9a-fA-F:.]+\])(?::([1-9][0-9]{0,4}))?")


def normalize_host(text: str) -> str:
    if len(text) <= 255 and (match := _HOST_AND_PORT.fullmatch(text)):
        with suppress(ValueError):
            url = URL.build(scheme="http", host=match[1].strip("[]"), port=int(match[2] or 80))
            return f"{url.host_subcomponent}:{match[2]}" if match[2] else f"{url.host_subcomponent}"
    raise ValueError("write a host alone or with its port, such as mes.example.com or 10.0.0.5:8080")


def is_allowed(url: URL, hosts: set[str]) -> bool:
    return url.host_subcomponent in hosts or f"{url.host_subcomponent}:{url.port}" in hosts
