"""An MQTT connection that acknowledges a message only when told to."""

import hmac
import logging
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

import aiomqtt
from paho.mqtt.client import MQTTMessage

from line_gateway.settings import GatewaySettings


class Client(aiomqtt.Client):
    """aiomqtt acknowledges on receipt, so a crash would lose what is not yet stored. Its paho can wait."""

    def deliver_to(self, receive: Callable[[MQTTMessage], None]) -> None:
        self._client.manual_ack_set(True)
        self._client.on_message = lambda _client, _data, message: receive(message)

    def acknowledge(self, message: MQTTMessage) -> None:
        if self._client.is_connected():  # or else the broker will deliver it again
            self._client.ack(message.mid, message.qos)

    def send(self, topic: str, payload: bytes) -> None:
        """Does not wait: the protocol has its own replies, and sends again without them."""
        self._client.publish(topic, payload, qos=1)

    async def until_lost(self) -> None:
        async for _ in self.messages:  # none comes this way, but it raises when the connection ends
            pass

    def _on_socket_register_write(self, client: Any, userdata: Any, sock: Any) -> None:
        """aiomqtt's own watches the socket's number a moment later, when that may be another socket's."""

        def watch() -> None:
            if sock.fileno() >= 0:
                with suppress(RuntimeError):  # uvloop has seen the socket fail, and the reader is being told
                    self._loop.add_writer(sock.fileno(), client.loop_write)

        self._loop.call_soon_threadsafe(watch)


def new_client(settings: GatewaySettings, session: str | None = None, *, persistent: bool = False) -> Client:
    """Unless it is `persistent`, the broker keeps nothing for it, and drops what it had kept."""
    url = urlsplit(settings.mqtt_url.get_secret_value())
    tls = ssl.create_default_context(cafile=settings.mqtt_ca_file) if url.scheme == "mqtts" else None
    logger = logging.getLogger("mqtt")
    logger.setLevel(logging.CRITICAL)  # it calls each lost connection an error, and we report those ourselves
    return Client(
        url.hostname or "",
        url.port or (8883 if tls else 1883),
        username=url.username and unquote(url.username),
        password=url.password and unquote(url.password),
        tls_context=tls,
        logger=logger,
        identifier=session,
        protocol=aiomqtt.ProtocolVersion.V311,
        clean_session=not persistent,
        keepalive=15,
        timeout=10,
        max_inflight_messages=1000,
        socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
    )


def session_of(line: str, key: bytes) -> str:
    """The same for each of a line's leaders. Whoever could guess it could end the session, so nobody can."""
    return f"floorline-{hmac.digest(key, line.encode(), 'sha256').hex()[:32]}"
