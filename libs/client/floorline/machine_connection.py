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

STATE_INTERVAL_SEC = mqtt.STATE_EVERY_SEC / 2
# Resends are limited and back off, because while the gateway is down every copy waits in the broker's
# bounded queue.
MAX_RESEND_BATCH = 100
MAX_RESEND_DELAY_SEC = 60
MAX_RECONNECT_DELAY_SEC = 5
CLOSE_TIMEOUT_SEC = 5


class MachineHandler(Protocol):
    """What a connection needs from its `Machine`."""

    boot_id: str

    def publishable_state(self) -> mqtt.State | None:
        """None if no state can be given yet. The machine calls `send_state` once one can."""

    async def stored(self) -> None: ...

    def on_acked(self, seq: int) -> None: ...

    def answer(self, command: mqtt.Command) -> mqtt.Reply: ...


class Connection:
    """A machine's connection to the broker. Pass it to `Machine`, which opens and closes it.

    `topic`, `username` and `password` are the machine's credentials, as line-gateway issued them.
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
        # The client id is stable, so that reconnecting ends a half-open connection at once and its last
        # will cannot fire later. Any client with the same id would disconnect this one, so it is derived
        # from a secret. 23 characters is the longest id that every broker must accept.
        secret = password.encode() if password else secrets.token_bytes()
        self.client_id = hmac.digest(secret, topic.encode(), "sha256").hex()[:23]
        self._first_resend_sec = self._resend_sec = resend_sec
        self._outgoing: deque[tuple[mqtt.Channel, bytes]] = deque()
        self._state_due = self._resend_due = 0.0
        self._wake = asyncio.Event()
        self._closing = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def open(self, machine: MachineHandler) -> None:
        if not self._task:
            self._closing.clear()
            self._task = asyncio.create_task(self._stay_connected(machine))

    async def close(self) -> None:
        if task := self._task:
            self._closing.set()
            self._wake.set()
            await asyncio.wait([task], timeout=CLOSE_TIMEOUT_SEC)
            task.cancel()
            await asyncio.wait([task])
            self._task = None

    def send_state(self) -> None:
        self._state_due = 0
        self._wake.set()

    def send_event(self, seq: int, payload: bytes) -> None:
        if not self.unacked:
            self._restart_resend_timer(self._first_resend_sec)
        self.unacked.append((seq, payload))
        self._send("events", payload)

    def _send(self, channel: mqtt.Channel, payload: bytes) -> None:
        self._outgoing.append((channel, payload))
        self._wake.set()

    def _resend_events_and_state(self) -> None:
        self._outgoing = deque(("events", payload) for _, payload in self.unacked)
        self._restart_resend_timer(self._first_resend_sec)
        self.send_state()

    def _restart_resend_timer(self, seconds: float) -> None:
        self._resend_sec = seconds
        self._resend_due = time.monotonic() + seconds

    async def _stay_connected(self, machine: MachineHandler) -> None:
        delay = 0.1
        while not self._closing.is_set():
            try:
                await self._connect_once(machine)
            # A refused password is retried too: the gateway restores the logins of a broker that lost them.
            except* aiomqtt.MqttError as errors:
                problem = f"{self._host}:{self._port}: {errors.exceptions[0]}"
                if problem != self.problem:
                    log.warning("%s is not connected, and keeps trying. %s", self.address.machine_id, problem)
                self.problem = problem
            delay = 0.1 if self.connected.is_set() else min(delay * 2, MAX_RECONNECT_DELAY_SEC)
            self.connected.clear()
            await _wait(self._closing, delay * random.uniform(0.5, 1))

    async def _connect_once(self, machine: MachineHandler) -> None:
        will = mqtt.encode(mqtt.Offline(boot_id=machine.boot_id))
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
            self._resend_events_and_state()
            self.problem = None
            self.connected.set()
            receiving = tasks.create_task(self._receive_loop(client, machine))
            await self._send_loop(client, machine)
            receiving.cancel()
            # The broker does not send the last will after a clean disconnect, so publish it here.
            await client.publish(self.address.channel("state"), will, qos=1, retain=True)

    async def _send_loop(self, client: aiomqtt.Client, machine: MachineHandler) -> None:
        while True:
            self._wake.clear()
            now = time.monotonic()
            # Events go first, so that the gateway gets a job's last events before a state without that job.
            if self._outgoing:
                channel, payload = self._outgoing.popleft()
                if channel == "reply":
                    await machine.stored()
                await self._publish(client, channel, payload)
            elif self._closing.is_set():
                return
            elif now >= self._state_due:
                self._state_due = now + STATE_INTERVAL_SEC
                if state := machine.publishable_state():
                    await self._publish(client, "state", mqtt.encode(state))
            elif self.unacked and now >= self._resend_due:
                self._restart_resend_timer(min(self._resend_sec * 2, MAX_RESEND_DELAY_SEC))
                for _, payload in islice(self.unacked, MAX_RESEND_BATCH):
                    self._send("events", payload)
            else:
                due = min(self._state_due, self._resend_due) if self.unacked else self._state_due
                await _wait(self._wake, due - now)

    async def _publish(self, client: aiomqtt.Client, channel: mqtt.Channel, payload: bytes) -> None:
        await client.publish(self.address.channel(channel), payload, qos=1, retain=channel == "state")

    async def _receive_loop(self, client: aiomqtt.Client, machine: MachineHandler) -> None:
        async for message in client.messages:
            try:
                self._receive(machine, mqtt.parse_topic(message.topic.value)[1], message.payload)
            except mqtt.BadMessage as error:
                log.warning("Ignored a message on %s: %s", message.topic, error)

    def _receive(self, machine: MachineHandler, channel: mqtt.Channel, payload: bytes) -> None:
        if channel == "cmd":
            self._send("reply", mqtt.encode(machine.answer(mqtt.decode(mqtt.COMMAND, payload))))
        elif (ack := mqtt.decode(mqtt.ACK, payload)).boot_id == machine.boot_id:
            while self.unacked and self.unacked[0][0] <= ack.seq:
                self.unacked.popleft()
                self._restart_resend_timer(self._first_resend_sec)
                self._wake.set()
            machine.on_acked(ack.seq)


async def _wait(signal: asyncio.Event, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await signal.wait()
