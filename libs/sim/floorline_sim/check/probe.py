"""A test client that takes the gateway's place on one machine's MQTT topics."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

import aiomqtt

from floorline_contracts import mqtt
from floorline_contracts.base import JsonObject, new_id, now

FoundT = TypeVar("FoundT")
EventT = TypeVar("EventT", bound=mqtt.Timed)


class ProtocolViolation(Exception):
    """The machine broke a rule. The text says what it did, and what it should have done."""


class NotSupported(Exception):
    """The machine lacks an optional feature of the protocol."""


@dataclass(frozen=True)
class RecordedMessage:
    channel: mqtt.Channel
    payload: bytes
    qos: int
    retained: bool


class Probe:
    """Sends commands, and records every message. Valid ones are also in `states`, `replies` or `events`."""

    #: The lowest term that a gateway uses, so that a checked machine does not refuse a real gateway later.
    term = 1

    def __init__(self, client: aiomqtt.Client, address: mqtt.Address, timeout_sec: float) -> None:
        self.client, self.address = client, address
        self.timeout_sec = timeout_sec
        self.started_at = now()
        self.takes_jobs = True  # whether the machine must know `cancel`
        self.messages: list[RecordedMessage] = []
        self.states: list[mqtt.State] = []
        self.replies: list[mqtt.Reply] = []
        self.events: list[mqtt.MachineEvent] = []
        self.decode_errors: list[str] = []
        self.sent: set[bytes] = set()
        self._message_received = asyncio.Event()

    @contextlib.asynccontextmanager
    async def listening(self) -> AsyncIterator["Probe"]:
        await self.subscribe(*mqtt.FROM_MACHINE, *mqtt.TO_MACHINE)
        listener = asyncio.create_task(self._listen())
        try:
            yield self
        finally:
            listener.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await listener

    async def subscribe(self, *channels: mqtt.Channel) -> None:
        await self.client.subscribe([(self.address.channel(channel), 1) for channel in channels])

    @property
    def online(self) -> mqtt.Online | None:
        """The latest state, or None if there is none or it is the last will."""
        return self.states[-1] if self.states and isinstance(self.states[-1], mqtt.Online) else None

    def events_of(self, kind: type[EventT]) -> list[EventT]:
        """The present boot's events of one kind, in the order of their `seq` and without resends."""
        by_seq = {event.seq: event for event in self.events if event.boot_id == self.states[-1].boot_id}
        return [event for _, event in sorted(by_seq.items()) if isinstance(event, kind)]

    def command(self, op: str, args: JsonObject | None = None, /, **changes: object) -> mqtt.Command:
        """Builds a valid command, and then overrides the fields in `changes` without validation."""
        command = mqtt.Command(
            cmd_id=new_id("cmd"),
            op=op,
            args=args or {},
            expires_at=now() + timedelta(seconds=self.timeout_sec + 15),
            boot_id=self.states[-1].boot_id if self.states else None,
            term=self.term,
        )
        return command.model_copy(update=changes)

    async def ask(self, command: mqtt.Command, payload: bytes | None = None) -> mqtt.Reply | None:
        since = len(self.replies)
        await self.publish("cmd", payload or mqtt.encode(command))
        return await self.until(
            lambda: next((r for r in self.replies[since:] if r.cmd_id == command.cmd_id), None)
        )

    async def expect(
        self, status: str, command: mqtt.Command, hint: str = "", payload: bytes | None = None
    ) -> None:
        reply = await self.ask(command, payload)
        if not reply:
            raise ProtocolViolation(
                f"No reply to a {command.op} command came in {self.timeout_sec:g} s. {hint}".strip()
            )
        if reply.status != status:
            reason = f" ({reply.reason})" if reply.reason else ""
            raise ProtocolViolation(f"It {reply.status} a {command.op} command{reason}. {hint}".strip())

    async def publish(self, channel: mqtt.Channel, payload: bytes) -> None:
        self.sent.add(payload)
        await self.client.publish(self.address.channel(channel), payload, qos=1)

    async def until(self, find: Callable[[], FoundT], timeout_sec: float | None = None) -> FoundT:
        """Waits until `find` returns a true value or the time is up, and returns its last result."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout_sec or self.timeout_sec):
                while not find():
                    self._message_received.clear()
                    await self._message_received.wait()
        return find()

    async def _listen(self) -> None:
        async for message in self.client.messages:
            _, channel = mqtt.parse_topic(message.topic.value)
            self.messages.append(RecordedMessage(channel, message.payload, message.qos, message.retain))
            try:
                if channel == "state":
                    self.states.append(mqtt.decode(mqtt.STATE, message.payload))
                elif channel == "reply":
                    self.replies.append(mqtt.decode(mqtt.REPLY, message.payload))
                elif channel == "events":
                    self.events.append(mqtt.decode(mqtt.EVENT, message.payload))
            except mqtt.BadMessage as error:
                self.decode_errors.append(f"{channel}: {error}")
            self._message_received.set()
