"""Tells open streams and waiting calls of changes to rows, whichever replica made them."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from escalations_api.rows import access, store
from escalations_api.rows.actions import Change
from escalations_api.rows.models import StoredRow
from floorline_contracts.exact_json import dumps
from floorline_runtime.bus.signals import Signals
from floorline_runtime.db.database import Database
from floorline_runtime.identity.caller import Caller
from floorline_runtime.identity.tokens import Tokens
from floorline_runtime.problems import Problem, Unauthenticated
from floorline_runtime.workers import Wakeup

PING_SEC = 2.0
# A signal can be lost, so a slow poll stands behind both kinds of listener.
SYNC_SEC = 10.0
_REREAD_SEC = 2.0
_MOST_UNSENT = 1000
_SPACING_SEC = 0.01
_SIGNAL = "rows"

ListenerT = TypeVar("ListenerT")


def _frame(event: str, data: object) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (event.encode(), dumps(data))


@dataclass(eq=False)
class _Watcher:
    caller: Caller
    wakeup: Wakeup = field(default_factory=Wakeup)
    #: The latest frame for each row, so that a slow reader costs bounded memory.
    unsent: dict[str, bytes] = field(default_factory=dict)
    sync_at: float = 0.0

    def tell(self, row_id: str, frame: bytes) -> None:
        self.unsent[row_id] = frame
        if len(self.unsent) > _MOST_UNSENT:
            self.unsent, self.sync_at = {}, 0.0
        self.wakeup.set()

    def take(self) -> bytes:
        frames, self.unsent = list(self.unsent.values()), {}
        if time.monotonic() >= self.sync_at:
            self.sync_at = time.monotonic() + SYNC_SEC
            frames.append(_frame("sync", {}))
        return b"".join(frames) or _frame("ping", {})


@contextmanager
def _listed(listeners: dict[str, set[ListenerT]], key: str, listener: ListenerT) -> Iterator[None]:
    listeners.setdefault(key, set()).add(listener)
    try:
        yield
    finally:
        listeners[key].remove(listener)
        if not listeners[key]:
            del listeners[key]


class Live:
    def __init__(self, db: Database, signals: Signals, tokens: Tokens, stopping: asyncio.Event) -> None:
        self._db = db
        self._signals = signals
        self._tokens = tokens
        self._stopping = stopping
        self._watchers: dict[str, set[_Watcher]] = {}  # by company
        self._waiters: dict[str, set[Wakeup]] = {}  # by row
        self._changed: dict[str, set[str]] = defaultdict(set)  # for each row, the roles that it has left
        self._wakeup = Wakeup()
        signals.on(_SIGNAL, self._hear)

    def count_streams(self) -> int:
        return sum(map(len, self._watchers.values()))

    def announce(self, changes: Sequence[Change]) -> None:
        keys = {f"{c.row.company_id}\t{c.row.id}\t{c.detail.get('from', '')}" for c in changes}
        self._signals.send(_SIGNAL, *keys)

    def _hear(self, keys: Collection[str]) -> None:
        for key in keys if self._watchers or self._waiters else ():
            company_id, row_id, former_role = key.split("\t")
            for waiter in self._waiters.get(row_id, ()):
                waiter.set()
            if company_id in self._watchers:
                self._changed[row_id].add(former_role)
                self._wakeup.set()

    async def keep_telling(self) -> None:
        """Reads each changed row once, however many streams are open."""
        while await self._wakeup.wait():
            changed, self._changed = self._changed, defaultdict(set)
            for row in await store.read(self._db, changed):
                frame = _frame("row", row)
                as_it_was = [row.model_copy(update={"role": role}) for role in changed[row.id] if role]
                for watcher in self._watchers.get(row.company_id, ()):
                    if access.may_read(watcher.caller, row):
                        watcher.tell(row.id, frame)
                    elif any(access.may_read(watcher.caller, former) for former in as_it_was):
                        watcher.tell(row.id, _frame("gone", {"id": row.id}))
            await asyncio.sleep(_SPACING_SEC)

    async def stream(self, caller: Caller, token: str) -> AsyncIterator[bytes]:
        watcher = _Watcher(caller)
        with _listed(self._watchers, caller.company_id, watcher):
            yield b"retry: 1000\n\n"
            while not self._stopping.is_set():
                try:
                    caller = await self._tokens.check(token)
                except Problem as problem:
                    if isinstance(problem, Unauthenticated):
                        yield _frame("revoked", {})
                    return
                if caller.grants != watcher.caller.grants:
                    watcher.caller, watcher.unsent, watcher.sync_at = caller, {}, 0.0
                yield watcher.take()
                await watcher.wakeup.wait(PING_SEC)

    async def when_ended(
        self, token: str, row_id: str, seconds: float, hung_up: Callable[[], Awaitable[bool]]
    ) -> StoredRow:
        """The row once it has ended, or as it is when the time is up or either side goes away."""
        deadline, wakeup = time.monotonic() + seconds, Wakeup()
        with _listed(self._waiters, row_id, wakeup):
            while True:
                row = await read_as(self._db, await self._tokens.check(token), row_id)
                left = deadline - time.monotonic()
                if row.status != "pending" or left <= 0 or self._stopping.is_set() or await hung_up():
                    return row
                await wakeup.wait(min(left, _REREAD_SEC))


async def read_as(db: Database, caller: Caller, row_id: str) -> StoredRow:
    for row in await store.read(db, [row_id]):
        if access.may_read(caller, row):
            return row
    raise access.no_such_row(row_id)
