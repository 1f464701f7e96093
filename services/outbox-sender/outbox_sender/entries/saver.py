"""Saves entries, each in one transaction with its history step, events, after hooks and alert."""

from collections.abc import Callable, Iterator
from typing import Any

from prometheus_client import Counter, Histogram

from floorline_contracts.bus import Event
from floorline_contracts.catalog import event_classes
from floorline_contracts.escalations import SYSTEM, CreateEscalation
from floorline_contracts.facts import UnitNamed
from floorline_contracts.hooks import RunAfterHooks
from floorline_contracts.keys import WriteKey
from floorline_contracts.writes import MoveEvent, WriteEvent
from floorline_runtime.db.database import Tx
from floorline_runtime.logs import log
from floorline_runtime.runtime import Runtime
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.escalations import (
    HOOKS_ALERT,
    HOOKS_UNREACHABLE,
    conflict_escalation,
    needs_settling,
    unconfirmed_alert_key,
    unconfirmed_escalation,
)
from outbox_sender.domain.hooks import hook_target, waits_for_hooks
from outbox_sender.domain.rules import supersede
from outbox_sender.domain.states import StateChange
from outbox_sender.entries import store
from outbox_sender.entries.digests import add_to_digests, update_digests
from outbox_sender.entries.hold_alerts import update_hold_alerts
from outbox_sender.entries.statements import INSERT_ENTRIES, UPDATE_ENTRIES, UPDATED_COLUMNS

_EVENTS: dict[str, Callable[..., Any]] = {
    event.type: event for event in (*event_classes(WriteEvent), *event_classes(MoveEvent))
}
_BUCKETS_SEC = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800, 7200)


class EntrySaver:
    """The only code that inserts an entry or changes its state.

    Give it transactions of `db.queues`: a connection keeps a statement's plan, and the lanes reuse it.
    """

    def __init__(self, runtime: Runtime, wake_lanes: Callable[..., None]) -> None:
        self._events = runtime.events
        self._alerts = runtime.alerts
        self._alerts.treat_as_ongoing(HOOKS_ALERT.kind)
        self._wake_lanes = wake_lanes
        registry = runtime.health.registry
        self._state_counter = Counter(
            "floorline_outbox_states",
            "Writes and moves that reached each state",
            ["kind", "state"],
            registry=registry,
        )
        self._time_to_plex = Histogram(
            "floorline_outbox_sent_seconds",
            "From submission until sent",
            ["kind"],
            buckets=_BUCKETS_SEC,
            registry=registry,
        )

    async def add(self, tx: Tx, entries: list[Entry]) -> set[str]:
        """Inserts new entries and returns their ids, leaving out those whose idempotency key is taken."""
        added = set(await tx.values(INSERT_ENTRIES, [vars(entry) for entry in entries]))
        entries = [entry for entry in entries if entry.id in added]
        await self._publish(tx, entries)
        await add_to_digests(tx, ((entry, None) for entry in entries))
        if statuses := [entry.id for entry in entries if entry.kind == "status" and entry.surface == "plc"]:
            await self.save(tx, [supersede(*pair) for pair in await store.lock_superseded(tx, statuses)])
        return added

    async def save(
        self, tx: Tx, changes: list[StateChange], *, from_lane: bool = False
    ) -> list[Entry | None]:
        """Returns each entry as saved, or None if it, or the change's `config_revision`, is out of date.

        A change to an entry that the transaction has locked is always saved. Unless the changes come
        from the lanes themselves, their lanes are woken, since they may be waiting on these entries.
        """
        saved = await _update(tx, changes) if changes else []
        done = [(change, entry) for change, entry in zip(changes, saved, strict=True) if entry]
        await self._publish(tx, [entry for change, entry in done if change.emits_event])
        for change, entry in done:
            if needs_settling(entry):
                await self.open_unconfirmed_alert(tx, entry)
            elif change.before.state == "unconfirmed":
                key = unconfirmed_alert_key(change.before)
                await self._alerts.withdraw(tx, entry.company_id, key, entry.result, by=change.by)
            if waits_for_hooks(entry):
                await self._alerts.open(tx, entry.company_id, HOOKS_ALERT, HOOKS_UNREACHABLE)
            elif waits_for_hooks(change.before):
                await self._alerts.close(
                    tx, entry.company_id, HOOKS_ALERT, "The wait for hook-runner is over."
                )
        await update_digests(tx, [change for change, _ in done])
        await update_hold_alerts(tx, self._alerts, [change for change, _ in done])
        if not from_lane:
            lanes = [change.before.lane for change in changes if change.before.due_at]
            tx.on_commit(lambda: self._wake_lanes(*lanes))
        return saved

    async def open_unconfirmed_alert(self, tx: Tx, entry: Entry, preface: str | None = None) -> None:
        await self._alerts.open(
            tx,
            entry.company_id,
            unconfirmed_alert_key(entry),
            unconfirmed_escalation(entry, preface),
            correlation_id=entry.correlation_id,
        )

    async def escalate_conflict(self, tx: Tx, entry: Entry, conflict: str, key: str) -> None:
        """`key` is the escalation's, so that a repeated commit creates only one."""
        escalation = conflict_escalation(entry, conflict).model_copy(update={"key": key})
        await self._events.add(
            tx,
            CreateEscalation(
                company_id=entry.company_id, correlation_id=entry.correlation_id, escalation=escalation
            ),
        )

    async def _publish(self, tx: Tx, entries: list[Entry]) -> None:
        await self._events.add(tx, *(event for entry in entries for event in _events_of(entry)))
        tx.on_commit(lambda: self._after_commit(entries))

    def _after_commit(self, entries: list[Entry]) -> None:
        if lanes := {entry.lane for entry in entries if entry.state == "queued"}:
            self._wake_lanes(*lanes)
        for entry in entries:
            self._state_counter.labels(entry.kind, entry.state).inc()
            if entry.state == "sent":
                waited = entry.updated_at - entry.created_at
                self._time_to_plex.labels(entry.kind).observe(waited.total_seconds())
            log_at_level = log.debug if entry.state in ("queued", "sent") else log.info
            log_at_level(f"{entry.noun} {entry.state}", id=entry.id, correlationId=entry.correlation_id)


async def _update(tx: Tx, changes: list[StateChange]) -> list[Entry | None]:
    rows = [
        {name: getattr(change.after, name) for name in ("id", *UPDATED_COLUMNS)}
        | {
            name: getattr(change, name)
            for name in ("due_in", "deadline_in", "by", "in_history", "config_revision")
        }
        for change in changes
    ]
    saved = {row["id"]: row for row in await tx.rows(UPDATE_ENTRIES, rows, [row["id"] for row in rows])}
    return [
        change.after.replace(**dict(times)) if (times := saved.get(change.after.id)) else None
        for change in changes
    ]


def _events_of(entry: Entry) -> Iterator[Event]:
    envelope = {"company_id": entry.company_id, "correlation_id": entry.correlation_id}
    yield _EVENTS[f"{entry.noun}.{entry.state}"](data=entry.to_public(), **envelope)
    if entry.state == "sent":
        yield RunAfterHooks(target=hook_target(entry), result=entry.answer, **envelope)
        if entry.kind == "production" and entry.unit_id and entry.serial_no:
            line_key = None if entry.submitted_by else WriteKey.parse(entry.key)
            yield UnitNamed(
                unit_id=entry.unit_id,
                site_id=entry.site_id,
                line_id=line_key.line_id if line_key else None,
                by=SYSTEM,
                occurred_at=entry.updated_at,
                name=entry.serial_no,
                write_id=entry.id,
                **envelope,
            )
