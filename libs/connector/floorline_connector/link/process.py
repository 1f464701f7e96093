"""Runs a connector as a process, until a signal stops it."""

import asyncio
import signal
import ssl
from contextlib import suppress

from floorline import Client
from floorline_connector.connector import Connector
from floorline_connector.link.settings import LinkSettings
from floorline_connector.link.sync import GatewayLink
from floorline_runtime.logs import log


async def run(settings: LinkSettings) -> None:
    """Raises CannotServe, StateFolderUnusable or OSError."""
    settings.state_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Loading the system's certificates takes memory that plain HTTP does not need.
    is_https = settings.url.startswith("https:")
    tls = settings.tls_context() if is_https else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    async with (
        Client(settings.url, settings.token, tls=tls) as client,
        Connector(settings.state_folder) as connector,
    ):
        syncing = asyncio.create_task(GatewayLink(settings, client, connector).run())
        for stop in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(stop, syncing.cancel)
        with suppress(asyncio.CancelledError):
            await syncing
    log.info("stopped")
