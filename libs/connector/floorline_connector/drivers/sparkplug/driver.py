"""The Sparkplug B driver: a host application that follows one edge node or device.

An edge node publishes only changes. So a read gives the last values, and only while the broker answers, the
node has not died, and no message was missed.
"""

import asyncio
import secrets
import socket
import ssl
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

import aiomqtt
from aiomqtt.exceptions import MqttConnectError

from floorline_connector.drivers.base import (
    BrowseItem,
    DriverOptions,
    SourceError,
    WriteOutcome,
    WriteRefused,
    WriteUnknown,
    Written,
)
from floorline_connector.drivers.protocol_driver import GOODBYE_SEC, ProtocolDriver
from floorline_connector.drivers.sparkplug.payload import BOOLEAN, DATA_TYPES, encode_command
from floorline_connector.drivers.sparkplug.rebirths import rebirth_history
from floorline_connector.drivers.sparkplug.session import EdgeSession
from floorline_connector.drivers.sparkplug.tls import tls_context
from floorline_connector.drivers.values import refuse_unless_fits
from floorline_connector.readings import Reading, Readings, TagFailure
from floorline_contracts.plc_addresses import parse_sparkplug_id
from floorline_contracts.source import Source

#: A node that has been silent for this long must answer a rebirth request. It may have no MQTT keep-alive.
MAX_SILENCE_SEC = 300
#: The same for a device that was sending changes, whose last values are likely to say that it is running.
MAX_SILENCE_AFTER_DATA_SEC = 30

_KEEPALIVE_SEC = 15


class SparkplugDriver(ProtocolDriver):
    protocol_name = "MQTT"

    def __init__(self, source: Source, options: DriverOptions) -> None:
        super().__init__(source, options)
        self._id = parse_sparkplug_id(source.url)
        self._session = EdgeSession(self._id.device)
        self._rebirths = rebirth_history(self._endpoint, self._id.group, self._id.node)
        self._client: aiomqtt.Client | None = None

    @property
    def _connected(self) -> aiomqtt.Client:
        assert self._client
        return self._client

    async def _connect(self) -> None:
        uses_tls = self._endpoint.scheme == "mqtts"
        self._client = aiomqtt.Client(
            await self._dial(self._try_address),
            self._endpoint.port,
            username=self._source.user,
            password=self._options.password if self._source.user else None,
            identifier=f"floorline{secrets.token_hex(7)}",
            timeout=self._timeout,
            keepalive=_KEEPALIVE_SEC,
            tls_context=await asyncio.to_thread(tls_context, self._endpoint.host) if uses_tls else None,
            socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
        )
        await self._client.__aenter__()
        # All of the node's devices share its sequence numbers, so a gap shows only among all their messages.
        topic = self._topic("+", "#")
        [granted] = await self._client.subscribe(topic)
        if granted not in (0, 1, 2):
            raise SourceError(
                "denied", f"The broker at {self._endpoint} does not let this user read {topic}."
            )
        await self._ensure_live()

    async def _try_address(self, ip: str) -> str:
        """aiomqtt dials in the event loop's shared threads, where dead brokers would delay other work."""
        _, writer = await asyncio.open_connection(ip, self._endpoint.port)
        writer.close()
        return ip

    async def _read(self) -> Readings:
        await self._catch_up()
        now = time.monotonic()
        return {name: self._session.read(tag, now) for name, tag in self._tags.items()}

    async def _write(self, name: str, value: int) -> WriteOutcome:
        """A command has no reply. It counts as done when the node reports the value."""
        tag, current = self._tags[name], (await self._read())[name]
        if isinstance(current, TagFailure):
            return WriteRefused(current.cause)
        if refusal := refuse_unless_fits(tag, value, current.type):
            return refusal
        metric = self._session.metrics[tag.address]
        if metric.member:
            return WriteRefused(
                f"{tag.address} is a member of a template. Publish it as a metric of its own."
            )
        topic = self._topic("DCMD", self._id.device) if self._id.device else self._topic("NCMD")
        await self._connected.publish(
            topic, encode_command(metric.name, metric.datatype, value, metric.alias)
        )

        def is_reported() -> bool:
            reading = self._session.read(tag, time.monotonic())
            return self._session.status == "live" and isinstance(reading, Reading) and reading.value == value

        if await self._receive_until(is_reported, self._timeout):
            return Written()
        return WriteUnknown(
            f"The edge node did not report {tag.address} as {value} within {self._timeout:g} s."
            " Check that it takes commands, and that the broker lets this user send them."
        )

    async def _browse(self, folder: str | None) -> Iterable[BrowseItem]:
        await self._catch_up()
        prefix = f"{folder}/" if folder else ""
        items = {}
        for address, metric in sorted(self._session.metrics.items()):
            if address.startswith(prefix):
                name, slash, _ = address.removeprefix(prefix).partition("/")
                tag_type = DATA_TYPES[metric.datatype][1] if metric.datatype in DATA_TYPES else None
                items[name, slash] = BrowseItem(name, prefix + name, None if slash else tag_type, bool(slash))
        return items.values()

    async def _close(self, *, healthy: bool) -> None:
        if client := self._client:
            self._client = None
            with suppress(aiomqtt.MqttError, TimeoutError):
                async with asyncio.timeout(GOODBYE_SEC):
                    await client.__aexit__(None, None, None)

    def _explain(self, error: Exception) -> SourceError:
        broker = f"The broker at {self._endpoint}"
        if isinstance(error, MqttConnectError):
            return SourceError(
                "denied", f"{broker} refused the sign-in ({error}). Check the user and password."
            )
        if not isinstance(error, aiomqtt.MqttError):
            return super()._explain(error)
        if isinstance(cause := error.__context__, ssl.SSLCertVerificationError):
            return SourceError(
                "security",
                f"{broker} has a certificate that is not trusted ({cause.verify_message})."
                " For a private authority, set SSL_CERT_FILE where the connector runs.",
            )
        if isinstance(cause, ssl.SSLError):
            return SourceError("security", f"{broker} did not complete TLS. Check the port, or use mqtt://.")
        return super()._explain(cause if isinstance(cause, OSError) else ConnectionResetError())

    def _topic(self, kind: str, *below: str) -> str:
        return "/".join(("spBv1.0", self._id.group, kind, self._id.node, *below))

    async def _catch_up(self) -> None:
        # A round trip that changes nothing. It shows that the broker is alive, and has sent what it had.
        await self._connected.unsubscribe(self._topic("NONE"))
        for _ in range(len(self._connected.messages)):
            await self._receive()
        await self._ensure_live()

    async def _receive(self) -> None:
        message = await anext(self._connected.messages)
        _, _, kind, _, *device = message.topic.value.split("/")
        if not message.retain:  # a retained birth holds the values of some time ago
            self._session.apply(kind, "/".join(device) or None, message.payload, time.monotonic())

    async def _receive_until(self, condition: Callable[[], bool], timeout: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while not condition():
                    await self._receive()
        return condition()

    async def _ensure_live(self) -> None:
        session, device, now = self._session, self._id.device, time.monotonic()
        max_silence = MAX_SILENCE_AFTER_DATA_SEC if session.has_data_since_birth else MAX_SILENCE_SEC
        if session.status == "live" and now - session.heard_at > max_silence:
            session.status = "needs-birth"
        paused = self._rebirths.is_paused(device, now)
        if session.status == "needs-birth" and not paused:
            await self._request_rebirth(now)
        await self._receive_until(
            lambda: session.status not in ("needs-birth", "awaiting-device"), self._timeout
        )
        if session.status == "live":
            self._rebirths.device_missing_at.pop(device, None)
            return
        if session.status == "awaiting-device":
            self._rebirths.device_missing_at[device] = now
        raise SourceError("offline", self._offline_cause(paused))

    async def _request_rebirth(self, now: float) -> None:
        """Sends nothing if a birth comes, or another machine of the node asks for one, during the delay."""
        if await self._receive_until(
            lambda: self._session.status != "needs-birth", self._rebirths.delay(now)
        ):
            return
        if self._rebirths.requested_at < now:
            self._rebirths.requested_at = time.monotonic()
            await self._connected.publish(
                self._topic("NCMD"), encode_command("Node Control/Rebirth", BOOLEAN, 1)
            )

    def _offline_cause(self, paused: bool) -> str:
        node, status = f"The edge node {self._id.group}/{self._id.node}", self._session.status
        if status == "node-dead":
            return f"{node} has lost its connection to the broker (NDEATH)."
        if status == "device-dead":
            return f"{node} has lost its device {self._id.device} (DDEATH)."
        if status == "awaiting-device" or paused:
            others = ", ".join(sorted(self._session.devices_seen)[:20])
            return f"{node} announces no device {self._id.device}." + (f" It has {others}." if others else "")
        return (
            f"{node} did not answer a rebirth request within {self._timeout:g} s. Check the names and their"
            " case, that it is online, and that the broker lets this user send NCMD."
        )
