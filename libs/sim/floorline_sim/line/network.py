"""A machine's connection, with the faults of a plant network on demand."""

import asyncio
from collections import deque
from typing import Literal

import aiomqtt

from floorline.machine_connection import Connection, MachineHandler
from floorline_contracts import mqtt
from floorline_sim.line.plc_text import as_plc_text

EventFault = Literal["duplicate", "late", "drop", "lose"]


class FaultyConnection(Connection):
    muted = False
    loses_replies = False
    plc_text = False
    _event_faults: deque[tuple[EventFault, float]] | None = None

    def mute(self) -> None:
        """Stays connected, but ignores incoming messages and sends none."""
        self.muted = True

    def unmute(self) -> None:
        self.muted = False
        self._resend_events_and_state()

    def duplicate_events(self, count: int = 1) -> None:
        self._arm("duplicate", count)

    def delay_events(self, count: int = 1, seconds: float = 0.5) -> None:
        """Delays the next events, so that later ones overtake them."""
        self._arm("late", count, seconds)

    def drop_events(self, count: int = 1, *, for_good: bool = False) -> None:
        """The next events get lost. Resending recovers them, unless they are lost for good."""
        self._arm("lose" if for_good else "drop", count)

    def _arm(self, fault: EventFault, count: int, seconds: float = 0) -> None:
        self._event_faults = deque([*(self._event_faults or ()), *[(fault, seconds)] * count])

    def send_event(self, seq: int, payload: bytes) -> None:
        fault, seconds = self._event_faults.popleft() if self._event_faults else (None, 0)
        if fault == "lose":
            return
        if self.plc_text:
            payload = as_plc_text(payload)
        super().send_event(seq, payload)
        if fault == "duplicate":
            self._send("events", payload)
        elif fault:
            self._outgoing.pop()
        if fault == "late":
            asyncio.get_running_loop().call_later(seconds, self._send, "events", payload)

    async def _publish(self, client: aiomqtt.Client, channel: mqtt.Channel, payload: bytes) -> None:
        if self.plc_text and channel != "events":  # an event is rewritten once, so that its resends are equal
            payload = as_plc_text(payload)
        if not self.muted and not (self.loses_replies and channel == "reply"):
            await super()._publish(client, channel, payload)

    def _receive(self, machine: MachineHandler, channel: mqtt.Channel, payload: bytes) -> None:
        if not self.muted:
            super()._receive(machine, channel, payload)
