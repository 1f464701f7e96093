"""A machine's MQTT connection: it reconnects, keeps the state fresh, and resends events until acked."""

import asyncio
import contextlib
import hmac
import logging
import random
import secrets
import socket
import ssl
import time
from collections import deque
from itertools import islice
from typing import Protocol

import aiomqtt

from floorline_contracts import mqtt

log = logging.getLogger("floorline.machine")

STATE_SEC = mqtt.STATE_EVERY_SEC / 2
# While the gateway is away every copy waits in the broker, whose queue is bounded. So resend few, and
# ever more seldom.
RESEND_AT_ONCE = 100
LONGEST_RESEND_SEC = 60
LONGEST_RECONNECT_SEC = 5
GOODBYE_SEC = 5


class Speaker(Protocol):
    boot_id: str

    def state(self) -> mqtt.Online: ...

    def answer(self, command: mqtt.Command) -> mqtt.Reply: ...


class Connection:
    """`topic`, `username` and `password` are the machine's credentials, as line-gateway gave them out.

    For TLS, pass `tls=ssl.create_default_context(cafile=…)`.
    """

    def __init__(
        self,
        host: str,
        port: int,
        *,
        topic: str,
        username: str | None = None,
        password: str | None = None,
        tls: ssl.SSLContext | None = None,
        resend_sec: float = 5,
    ) -> None:
        self.address = mqtt.Address.parse(topic)
        self.connected = asyncio.Event()
        self.problem: str | None = None  # why it is not connected
        self.unacked: deque[tuple[int, bytes]] = deque()
        self._host, self._port, self._tls = host, port, tls
        self._username, self._password = username, password
        # A fixed id makes the broker end a half-open connection now, not fire its will later. It would let a
        # neighbour end this one too, so it comes from a secret. Every broker takes 23 characters.
        secret = password.encode() if password else secrets.token_bytes()
        self.client_id = hmac.digest(secret, topic.encode(), "sha256").hex()[:23]
        self._first_resend_sec = self._resend_sec = resend_sec
        self._outgoing: deque[tuple[mqtt.Channel, bytes]] = deque()
        self._state_due = self._resend_due = 0.0
        self._wake = asyncio.Event()
        self._closing = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def open(self, speaker: Speaker) -> None:
        if not self._task:
            self._closing.clear()
            self._task = asyncio.create_task(self._stay_connected(speaker))

    async def close(self) -> None:
        if task := self._task:
            self._closing.set()
            self._wake.set()
            await asyncio.wait([task], timeout=GOODBYE_SEC)
            task.cancel()
            await asyncio.wait([task])
            self._task = None

    def send_state(self) -> None:
        self._state_due = 0
        self._wake.set()

    def send_event(self, seq: int, payload: bytes) -> None:
        if not self.unacked:
            self._restart_resend_clock(self._first_resend_sec)
        self.unacked.append((seq, payload))
        self._send("events", payload)

    def _send(self, channel: mqtt.Channel, payload: bytes) -> None:
        self._outgoing.append((channel, payload))
        self._wake.set()

    def _catch_up(self) -> None:
        self._outgoing = deque(("events", payload) for _, payload in self.unacked)
        self._restart_resend_clock(self._first_resend_sec)
        self.send_state()

    def _restart_resend_clock(self, seconds: float) -> None:
        self._resend_sec = seconds
        self._resend_due = time.monotonic() + seconds

    async def _stay_connected(self, speaker: Speaker) -> None:
        pause = 0.1
        while not self._closing.is_set():
            try:
                await self._connect_once(speaker)
            # A refused password is tried again too: a broker that came back empty learns it anew.
            except* aiomqtt.MqttError as errors:
                problem = f"{self._host}:{self._port}: {errors.exceptions[0]}"
                if problem != self.problem:
                    log.warning("%s is not connected, and keeps trying. %s", self.address.machine_id, problem)
                self.problem = problem
            pause = 0.1 if self.connected.is_set() else min(pause * 2, LONGEST_RECONNECT_SEC)
            self.connected.clear()
            await _wait(self._closing, pause * random.uniform(0.5, 1))

    async def _connect_once(self, speaker: Speaker) -> None:
        will = mqtt.encode(mqtt.Offline(boot_id=speaker.boot_id))
        client = aiomqtt.Client(
            self._host,
            self._port,
            username=self._username,
            password=self._password,
            tls_context=self._tls,
            identifier=self.client_id,
            protocol=aiomqtt.ProtocolVersion.V311,
            clean_session=True,
            keepalive=10,
            will=aiomqtt.Will(self.address.channel("state"), will, qos=1, retain=True),
            socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
        )
        async with client, asyncio.TaskGroup() as tasks:
            granted = await client.subscribe([(self.address.channel(name), 1) for name in mqtt.TO_MACHINE])
            if any(code not in (0, 1) for code in granted):
                raise aiomqtt.MqttError(f"these credentials may not use {self.address.topic}")
            self._catch_up()
            self.problem = None
            self.connected.set()
            listening = tasks.create_task(self._listen(client, speaker))
            await self._speak(client, speaker)
            listening.cancel()
            # A clean exit does not fire the will.
            await client.publish(self.address.channel("state"), will, qos=1, retain=True)

    async def _speak(self, client: aiomqtt.Client, speaker: Speaker) -> None:
        while True:
            self._wake.clear()
            now = time.monotonic()
            # Events go first, so that a state never lacks a job before the events that ended it are out.
            if self._outgoing:
                await self._publish(client, *self._outgoing.popleft())
            elif self._closing.is_set():
                return
            elif now >= self._state_due:
                self._state_due = now + STATE_SEC
                await self._publish(client, "state", mqtt.encode(speaker.state()))
            elif self.unacked and now >= self._resend_due:
                self._restart_resend_clock(min(self._resend_sec * 2, LONGEST_RESEND_SEC))
                for _, payload in islice(self.unacked, RESEND_AT_ONCE):
                    self._send("events", payload)
            else:
                due = min(self._state_due, self._resend_due) if self.unacked else self._state_due
                await _wait(self._wake, due - now)

    async def _publish(self, client: aiomqtt.Client, channel: mqtt.Channel, payload: bytes) -> None:
        await client.publish(self.address.channel(channel), payload, qos=1, retain=channel == "state")

    async def _listen(self, client: aiomqtt.Client, speaker: Speaker) -> None:
        async for message in client.messages:
            try:
                self._receive(speaker, mqtt.parse_topic(message.topic.value)[1], message.payload)
            except mqtt.BadMessage as error:
                log.warning("Ignored a message on %s: %s", message.topic, error)

    def _receive(self, speaker: Speaker, channel: mqtt.Channel, payload: bytes) -> None:
        if channel == "cmd":
            self._send("reply", mqtt.encode(speaker.answer(mqtt.decode(mqtt.COMMAND, payload))))
        elif (ack := mqtt.decode(mqtt.ACK, payload)).boot_id == speaker.boot_id:
            while self.unacked and self.unacked[0][0] <= ack.seq:
                self.unacked.popleft()
                self._restart_resend_clock(self._first_resend_sec)
                self._wake.set()


async def _wait(signal: asyncio.Event, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await signal.wait()
