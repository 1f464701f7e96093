"""Parses URLs for scripts by the WHATWG standard, as browsers do."""

from contextlib import suppress
from typing import Literal, get_args
from urllib.parse import parse_qsl

import ada_url

MAX_URL_CHARACTERS = 8000

UrlPart = Literal[
    "protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"
]


def request_url(text: str, base: str | None = None) -> str:
    """The address that `fetch` would call: percent-encoded where needed, and without its fragment."""
    try:
        return ada_url.URL(text, base).href.partition("#")[0]
    except ValueError:
        raise ValueError("must be an address such as https://host/path") from None


def url_parts(text: str, base: str | None, changes: dict[UrlPart, str]) -> dict[str, str] | None:
    """The properties of JavaScript's `URL`, or None if it is not valid. It ignores a change that is not."""
    try:
        url = ada_url.URL(text, base)
    except ValueError:
        return None
    for part, value in changes.items():
        with suppress(ValueError):
            setattr(url, part, value)
    return {part: getattr(url, part) for part in ("href", "origin", *get_args(UrlPart))}


def query_pairs(query: str) -> list[tuple[str, str]]:
    return parse_qsl(query.removeprefix("?"), keep_blank_values=True)
