"""What a connector is started with."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path

from floorline_runtime.outbound.own_networks import OwnNetworks


@dataclass(frozen=True)
class LinkSettings:
    url: str
    token: str = field(repr=False)
    state_folder: Path
    ca_file: Path | None = None
    #: These replace the broker's address and the machines' logins that line-gateway gives.
    mqtt_url: str | None = None
    mqtt_username: str | None = None
    mqtt_password: str | None = field(default=None, repr=False)
    allow_loopback: bool = False
    own: OwnNetworks = field(default_factory=OwnNetworks)

    def tls_context(self, also_trusted: str | None = None) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.ca_file)
        if also_trusted:
            context.load_verify_locations(cadata=also_trusted)
        return context
