"""Stores entries and their changes, each with all that must commit with it: events, after hooks, rows."""

from collections.abc import Callable, Iterator
from typing import Any

from prometheus_client import Counter, Histogram

from floorline_contracts.bus import Event
from floorline_contracts.catalog import event_classes
from floorline_contracts.hooks import RunAfterHooks
from floorline_contracts.writes import MoveEvent, WriteEvent
from floorline_runtime.db.database import Tx
from floorline_runtime.logs import log
from floorline_runtime.runtime import Runtime
from outbox_sender.entries import rows, store
from outbox_sender.entries.hooked import hooked
from outbox_sender.entries.models import Entry
from outbox_sender.entries.states import Change

_EVENTS: dict[str, Callable[..., Any]] = {
    event.type: event for event in (*event_classes(WriteEvent), *event_classes(MoveEvent))
}
_WAITS_SEC = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800, 7200)


class Recorder:
    def __init__(self, runtime: Runtime, wake: Callable[..., None]) -> None:
        self._events = runtime.events
        self._alerts = runtime.alerts
        self._wake = wake
        registry = runtime.health.registry
        self._reached = Counter(
            "floorline_outbox_states",
            "Writes and moves that reached each state",
            ["kind", "state"],
            registry=registry,
        )
        self._time_to_plex = Histogram(
            "floorline_outbox_sent_seconds",
            "From submission until sent",
            ["kind"],
            buckets=_WAITS_SEC,
            registry=registry,
        )

    async def add(self, tx: Tx, new: list[Entry]) -> list[Entry]:
        """For one whose key is taken, gives the entry that has it."""
        stored = await store.add(tx, new)
        await self._announce(tx, [entry for entry in new if entry.id in stored])
        return [entry if entry.id in stored else await store.by_key(tx, entry.key_digest) for entry in new]

    async def apply(self, tx: Tx, *changes: Change) -> list[Entry]:
        """For entries that the transaction has locked, so that none can have changed meanwhile."""
        saved = await self.try_to_apply(tx, [(change, None) for change in changes])
        # An entry that a person has settled no longer holds up its lane.
        tx.on_commit(lambda: self._wake(*(c.before.lane for c in changes if c.before.due_at)))
        return [entry for entry in saved if entry]

    async def try_to_apply(self, tx: Tx, changes: list[tuple[Change, int | None]]) -> list[Entry | None]:
        saved = await store.save(tx, changes) if changes else []
        done = [(change, entry) for (change, _), entry in zip(changes, saved, strict=True) if entry]
        await self._announce(tx, [entry for change, entry in done if change.is_news])
        for change, entry in done:
            if rows.needs_a_person(entry):
                await self.ask_about(tx, entry)
            elif change.before.state == "unconfirmed":
                cause = rows.unconfirmed_cause(entry)
                await self._alerts.close(tx, entry.company_id, cause, entry.result, by=change.by)
        return saved

    async def ask_about(self, tx: Tx, entry: Entry, preface: str | None = None) -> None:
        await self._alerts.open(
            tx,
            entry.company_id,
            rows.unconfirmed_cause(entry),
            rows.unconfirmed_row(entry, preface),
            correlation_id=entry.correlation_id,
        )

    async def _announce(self, tx: Tx, news: list[Entry]) -> None:
        await self._events.add(tx, *(event for entry in news for event in _events_of(entry)))
        tx.on_commit(lambda: self._committed(news))

    def _committed(self, news: list[Entry]) -> None:
        if lanes := {entry.lane for entry in news if entry.state == "queued"}:
            self._wake(*lanes)
        for entry in news:
            self._reached.labels(entry.kind, entry.state).inc()
            if entry.state == "sent":
                waited = entry.updated_at - entry.created_at
                self._time_to_plex.labels(entry.kind).observe(waited.total_seconds())
            write = log.debug if entry.state in ("queued", "sent") else log.info
            write(f"{entry.noun} {entry.state}", id=entry.id, correlationId=entry.correlation_id)


def _events_of(entry: Entry) -> Iterator[Event]:
    thread = {"company_id": entry.company_id, "correlation_id": entry.correlation_id}
    yield _EVENTS[f"{entry.noun}.{entry.state}"](data=entry.shown(), **thread)
    if entry.state == "sent":
        yield RunAfterHooks(target=hooked(entry), result=entry.answer, **thread)
