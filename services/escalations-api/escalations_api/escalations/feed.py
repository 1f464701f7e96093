"""Pushes changes of escalations to event streams and long polls, whichever replica made the change."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, Self, TypeVar

from escalations_api.domain.commands import EscalationChange
from escalations_api.domain.escalation import StoredEscalation
from escalations_api.domain.permissions import EscalationAccess, is_shared
from escalations_api.escalations import store
from escalations_api.escalations.outages import OutageMonitor
from floorline_contracts.exact_json import dumps
from floorline_runtime.bus.signals import Signals
from floorline_runtime.db.database import Database
from floorline_runtime.identity.caller import Caller
from floorline_runtime.identity.tokens import Tokens
from floorline_runtime.problems import Problem, Unauthenticated
from floorline_runtime.workers import Wakeup

PING_SEC = 2.0
# A signal can be lost, so streams are told to reload, and long polls read again, at these intervals.
SYNC_SEC = 10.0
_REREAD_SEC = 2.0
_MAX_UNSENT = 1000
_MAX_UNSENT_BYTES = 2 * 1024 * 1024
#: The server copies what it is given to write, and keeps that for as long as the reader is stalled.
_WRITE_BYTES = 64 * 1024
_FAN_OUT_PAUSE_SEC = 0.01
_SIGNAL = "rows"

ListenerT = TypeVar("ListenerT")


class _ChangeKey(NamedTuple):
    """The key of the signal that tells every replica of a change."""

    company_id: str
    escalation_id: str
    former_role: str  # empty unless the change reassigned the escalation
    only_role: str  # empty unless the escalation is for this role alone

    @classmethod
    def of(cls, change: EscalationChange) -> Self:
        escalation, former_role = change.escalation, change.detail.get("from", "")
        only_role = "" if former_role or is_shared(escalation) else escalation.role
        return cls(escalation.company_id, escalation.id, former_role, only_role)

    def __str__(self) -> str:
        return "\t".join(self)

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*text.split("\t"))


def _frame(event: str, data: object) -> bytes:
    """One server-sent event."""
    return b"event: %b\ndata: %b\n\n" % (event.encode(), dumps(data))


@dataclass(eq=False)
class _OpenStream:
    rights: EscalationAccess
    wakeup: Wakeup = field(default_factory=Wakeup)
    #: Only the latest frame for each escalation, so that a slow reader costs bounded memory.
    unsent: dict[str, bytes] = field(default_factory=dict)
    unsent_bytes: int = 0
    sync_at: float = 0.0

    def enqueue(self, escalation_id: str, frame: bytes) -> None:
        self.unsent_bytes += len(frame) - len(self.unsent.get(escalation_id, b""))
        self.unsent[escalation_id] = frame
        if len(self.unsent) > _MAX_UNSENT or self.unsent_bytes > _MAX_UNSENT_BYTES:
            self.resync()
        self.wakeup.set()

    def resync(self) -> None:
        """Drops the unsent frames, and tells the client to load its list again."""
        self.unsent, self.unsent_bytes, self.sync_at = {}, 0, 0.0

    def next_write(self, health: dict[str, list[str]]) -> bytes:
        """Takes the oldest unsent frames. If any are left, the stream is woken again at once."""
        frames, size = [], 0
        while self.unsent and size < _WRITE_BYTES:
            frames.append(self.unsent.pop(next(iter(self.unsent))))
            size += len(frames[-1])
        self.unsent_bytes -= size
        if self.unsent:
            self.wakeup.set()
        if time.monotonic() >= self.sync_at:
            self.sync_at = time.monotonic() + SYNC_SEC
            frames.append(_frame("sync", health))
        return b"".join(frames) or _frame("ping", health)


@contextmanager
def _registered(listeners: dict[str, set[ListenerT]], key: str, listener: ListenerT) -> Iterator[None]:
    listeners.setdefault(key, set()).add(listener)
    try:
        yield
    finally:
        listeners[key].remove(listener)
        if not listeners[key]:
            del listeners[key]


class ChangeFeed:
    def __init__(
        self, db: Database, signals: Signals, tokens: Tokens, outages: OutageMonitor, stopping: asyncio.Event
    ) -> None:
        self._db = db
        self._signals = signals
        self._tokens = tokens
        self._outages = outages
        self._stopping = stopping
        self._streams: dict[str, set[_OpenStream]] = {}  # by company id
        self._long_polls: dict[str, set[Wakeup]] = {}  # by escalation id
        #: The ids of changed escalations that have yet to be sent, each with the roles that it has left.
        self._changed: dict[str, set[str]] = defaultdict(set)
        self._wakeup = Wakeup()
        signals.on(_SIGNAL, self._on_signal)
        outages.listeners.append(self._sync_all)

    def count_streams(self) -> int:
        return sum(map(len, self._streams.values()))

    def publish(self, changes: Sequence[EscalationChange]) -> None:
        if keys := {str(_ChangeKey.of(change)) for change in changes if change.visible}:
            self._signals.send(_SIGNAL, *keys)

    def _sync_all(self) -> None:
        for streams in self._streams.values():
            for stream in streams:
                stream.sync_at = 0.0
                stream.wakeup.set()

    def _on_signal(self, keys: Collection[str]) -> None:
        if not self._streams and not self._long_polls:
            return
        for key in map(_ChangeKey.parse, keys):
            for long_poll in self._long_polls.get(key.escalation_id, ()):
                long_poll.set()
            # Most escalations are machines' handoffs, which need not be read if only people are watching.
            if any(
                not key.only_role or stream.rights.may_read_any_on(key.only_role)
                for stream in self._streams.get(key.company_id, ())
            ):
                self._changed[key.escalation_id].add(key.former_role)
                self._wakeup.set()

    async def fan_out(self) -> None:
        """Reads each changed escalation once, and queues it for every stream whose caller may read it."""
        while await self._wakeup.wait():
            changed, self._changed = self._changed, defaultdict(set)
            async for escalations in store.read_in_portions(self._db.queues, changed):
                for escalation in escalations:
                    self._enqueue(escalation, changed[escalation.id])
            await asyncio.sleep(_FAN_OUT_PAUSE_SEC)

    def _enqueue(self, escalation: StoredEscalation, former_roles: set[str]) -> None:
        frame = _frame("row", escalation)
        earlier = [escalation.model_copy(update={"role": role}) for role in former_roles if role]
        for stream in self._streams.get(escalation.company_id, ()):
            if stream.rights.may_read(escalation):
                stream.enqueue(escalation.id, frame)
            elif any(map(stream.rights.may_read, earlier)):
                stream.enqueue(escalation.id, _frame("gone", {"id": escalation.id}))

    async def stream(self, caller: Caller, token: str) -> AsyncIterator[bytes]:
        stream = _OpenStream(EscalationAccess(caller))
        with _registered(self._streams, caller.company_id, stream):
            yield b"retry: 1000\n\n"
            while not self._stopping.is_set():
                try:
                    caller = await self._tokens.check(token)
                except Problem as problem:
                    if isinstance(problem, Unauthenticated):
                        yield _frame("revoked", {})
                    return
                if caller != stream.rights.caller:
                    stream.rights = EscalationAccess(caller)
                    stream.resync()
                yield stream.next_write(self._outages.current())
                await stream.wakeup.wait(PING_SEC)

    async def wait_until_ended(
        self, token: str, escalation_id: str, seconds: float, is_disconnected: Callable[[], Awaitable[bool]]
    ) -> StoredEscalation:
        """A long poll. It also returns when the time is up, the client leaves or the service stops."""
        deadline, wakeup = time.monotonic() + seconds, Wakeup()
        with _registered(self._long_polls, escalation_id, wakeup):
            while True:
                escalation = await store.read_as(self._db, await self._tokens.check(token), escalation_id)
                remaining = deadline - time.monotonic()
                has_ended = escalation.status != "pending"
                if has_ended or remaining <= 0 or self._stopping.is_set() or await is_disconnected():
                    return escalation
                await wakeup.wait(min(remaining, _REREAD_SEC))
