"""A machine's connection, with the faults of a plant network on demand."""

import asyncio
from collections import deque
from typing import Literal

import aiomqtt

from floorline.machine_connection import Connection, Speaker
from floorline_contracts import mqtt

Mishap = Literal["duplicate", "late", "drop", "lose"]


class FaultyConnection(Connection):
    muted = False
    loses_replies = False
    _mishaps: deque[tuple[Mishap, float]] | None = None

    def mute(self) -> None:
        """Stays connected, but hears nothing and says nothing."""
        self.muted = True

    def unmute(self) -> None:
        self.muted = False
        self._catch_up()

    def duplicate_events(self, count: int = 1) -> None:
        self._plan("duplicate", count)

    def delay_events(self, count: int = 1, seconds: float = 0.5) -> None:
        """The next events are overtaken by those after them."""
        self._plan("late", count, seconds)

    def drop_events(self, count: int = 1, *, for_good: bool = False) -> None:
        """The next events get lost. Resending recovers them, unless they are lost for good."""
        self._plan("lose" if for_good else "drop", count)

    def _plan(self, mishap: Mishap, count: int, seconds: float = 0) -> None:
        self._mishaps = deque([*(self._mishaps or ()), *[(mishap, seconds)] * count])

    def send_event(self, seq: int, payload: bytes) -> None:
        mishap, seconds = self._mishaps.popleft() if self._mishaps else (None, 0)
        if mishap == "lose":
            return
        super().send_event(seq, payload)
        if mishap == "duplicate":
            self._send("events", payload)
        elif mishap:
            self._outgoing.pop()
        if mishap == "late":
            asyncio.get_running_loop().call_later(seconds, self._send, "events", payload)

    async def _publish(self, client: aiomqtt.Client, channel: mqtt.Channel, payload: bytes) -> None:
        if not self.muted and not (self.loses_replies and channel == "reply"):
            await super()._publish(client, channel, payload)

    def _receive(self, speaker: Speaker, channel: mqtt.Channel, payload: bytes) -> None:
        if not self.muted:
            super()._receive(speaker, channel, payload)
