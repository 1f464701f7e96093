"""Parses the --mqtt and --ca options."""

import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from floorline_runtime.outbound.tls import client_context

CaFileOption = Annotated[
    Path | None,
    typer.Option("--ca", exists=True, dir_okay=False, help="The certificate that signed the servers' own."),
]


@dataclass(frozen=True)
class BrokerAddress:
    host: str
    port: int
    tls: ssl.SSLContext | None

    @classmethod
    def from_url(cls, url: str, ca_file: Path | None) -> "BrokerAddress":
        try:
            parts = urlsplit(url)
            if parts.scheme not in ("mqtt", "mqtts") or not parts.hostname or parts.username:
                raise ValueError
            if parts.scheme == "mqtts":
                return cls(parts.hostname, parts.port or 8883, tls_context_for(ca_file))
            return cls(parts.hostname, parts.port or 1883, None)
        except ValueError:
            raise typer.BadParameter(
                "write mqtt://HOST:PORT or mqtts://HOST:PORT", param_hint="--mqtt"
            ) from None


def tls_context_for(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return client_context(cafile=ca_file)
    except ssl.SSLError:
        raise typer.BadParameter("this is not a certificate in PEM form", param_hint="--ca") from None
