from functools import partial
from pathlib import Path

from fastapi import APIRouter

from floorline_contracts.base import duration
from floorline_contracts.hooks import AfterHooksNotQueued, ReadHistory
from floorline_contracts.writes import SubmitWrite
from floorline_runtime.lanes import Lane
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.runtime import Runtime
from floorline_runtime.service import Service
from floorline_runtime.workers import Wakeup
from outbox_sender import tables
from outbox_sender.entries import api as entries_api
from outbox_sender.entries import store
from outbox_sender.entries.desk import Desk
from outbox_sender.entries.hooked import read_history
from outbox_sender.entries.intake import Intake
from outbox_sender.entries.recorder import Recorder
from outbox_sender.entries.states import FINAL
from outbox_sender.entries.unqueued_hooks import note_not_queued
from outbox_sender.holds import api as holds_api
from outbox_sender.holds.outages import Outages
from outbox_sender.holds.pauses import Pauses
from outbox_sender.plex import api as plex_api
from outbox_sender.plex.client import Plexes
from outbox_sender.sending.clearance import Clearance
from outbox_sender.sending.commits import Commits
from outbox_sender.sending.hooks import BeforeHooks
from outbox_sender.sending.sender import Sender
from outbox_sender.settings import OutboxSettings
from outbox_sender.setup import Setups
from outbox_sender.workcenters import api as workcenters_api


def wire(runtime: Runtime, settings: OutboxSettings) -> list[APIRouter]:
    db = runtime.db

    async def send(lane: Lane) -> None:
        await pauses.notice_restore()
        await sender.work(lane)

    async def waiting() -> list[str]:
        await pauses.notice_restore()
        return await store.waiting_lanes(db)

    async def wake_waiting() -> None:
        while await released.wait():
            lanes.wake(*await waiting())

    lanes = runtime.lanes("outbox", send, waiting)
    released = Wakeup()
    runtime.workers.run_forever("waking released lanes", wake_waiting)

    outbound = runtime.workers.add_resource(Outbound(allow_loopback=settings.allow_loopback))
    setups = Setups(db, Plexes(outbound, runtime.vault, runtime.health.registry))
    recorder = Recorder(runtime, lanes.wake)
    intake, desk = Intake(db, recorder), Desk(db, recorder)
    outages, pauses = Outages(runtime, setups, released.set), Pauses(runtime, recorder, released.set)
    clearance = Clearance(db, BeforeHooks(runtime, settings.hook_wait_sec))
    sender = Sender(db, setups, clearance, Commits(runtime, recorder), outages, settings.move_retry_sec)

    runtime.handlers.on(SubmitWrite, intake.on_submitted)
    runtime.subscriber.prefer_large_batches()
    runtime.alerts.on_ended("unconfirmed", desk.on_alert_ended)
    runtime.handlers.on(AfterHooksNotQueued, partial(note_not_queued, recorder))
    runtime.calls.answer(ReadHistory, partial(read_history, db))
    _watch(runtime, settings)
    return [
        entries_api.write_routes(db, intake, desk),
        entries_api.move_routes(db, intake, desk),
        workcenters_api.routes(db),
        plex_api.routes(db, runtime.vault, outbound, setups, outages),
        holds_api.routes(db, pauses),
    ]


def _watch(runtime: Runtime, settings: OutboxSettings) -> None:
    entry = tables.entries.c
    is_open = entry.due_at.is_not(None) & (entry.state != "unconfirmed")
    runtime.health.watch_queue("queued-writes", entry.updated_at, is_open, entry.subjects.is_(None))
    runtime.health.watch_queue("queued-moves", entry.updated_at, is_open, entry.subjects.is_not(None))
    runtime.health.watch_queue("awaiting-approval", entry.updated_at, entry.state == "awaiting_approval")
    runtime.health.watch_queue("unconfirmed", entry.updated_at, entry.state == "unconfirmed")
    if settings.keep_writes:
        runtime.retention.prune(entry.updated_at, duration(settings.keep_writes), entry.state.in_(FINAL))


SERVICE = Service(
    "outbox-sender",
    "Gets writes and material moves into Plex, once",
    OutboxSettings,
    tables.metadata,
    Path(__file__).parent / "migrations",
    wire,
)
