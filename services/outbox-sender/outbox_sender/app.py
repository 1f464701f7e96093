"""Wires outbox-sender together."""

from functools import partial
from pathlib import Path

from fastapi import APIRouter

from floorline_contracts.base import duration
from floorline_contracts.holds import HoldChange
from floorline_contracts.hooks import AfterHookFailed, AfterHooksNotQueued, ReadHistory
from floorline_contracts.lines import LineWorkcentersDeclared
from floorline_contracts.setup_references import ReadWorkcenterSites
from floorline_contracts.writes import SubmitWrite
from floorline_runtime.clock_steps import DeadlineClock, postgres_clock
from floorline_runtime.config_cache import ConfigCache
from floorline_runtime.lanes import Lane
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.runtime import Runtime
from floorline_runtime.service import Service
from floorline_runtime.workers import Wakeup
from outbox_sender import tables
from outbox_sender.blocking import api as blocking_api
from outbox_sender.blocking.outages import Outages
from outbox_sender.blocking.pauses import Pauses
from outbox_sender.config import load_config
from outbox_sender.connection import plex_api, script_api
from outbox_sender.connection.service import Connections
from outbox_sender.connectors import ConnectorFactory
from outbox_sender.domain.escalations import UNCONFIRMED_ALERT
from outbox_sender.domain.outcomes import Down
from outbox_sender.entries import api as entries_api
from outbox_sender.entries import store
from outbox_sender.entries.decision_saver import DecisionSaver
from outbox_sender.entries.digests import DigestReviewer, on_after_hooks_failed, on_lines_changed
from outbox_sender.entries.hooks import on_after_hooks_not_queued, read_history
from outbox_sender.entries.pruning import IS_UNNEEDED
from outbox_sender.entries.saver import EntrySaver
from outbox_sender.entries.statements import SHIFT_DEADLINES
from outbox_sender.entries.submitter import EntrySubmitter
from outbox_sender.holds.acknowledger import HoldAcknowledger
from outbox_sender.holds.checks import HoldChecks
from outbox_sender.holds.consumer import HoldConsumer
from outbox_sender.holds.statuses import StatusChanges
from outbox_sender.sending.hooks import BeforeHooksClient
from outbox_sender.sending.lane_saver import LaneSaver
from outbox_sender.sending.preflight import Preflight
from outbox_sender.sending.sender import LaneSender
from outbox_sender.settings import OutboxSettings
from outbox_sender.workcenters import api as workcenters_api
from outbox_sender.workcenters import import_api
from outbox_sender.workcenters.store import read_sites


def wire(runtime: Runtime, settings: OutboxSettings) -> list[APIRouter]:
    db = runtime.db

    async def work_lane(lane: Lane) -> None:
        await pauses.pause_if_restored()
        await sender.work(lane)

    async def waiting_lanes() -> list[str]:
        await pauses.pause_if_restored()
        return await store.waiting_lanes(db.queues)

    async def wake_lanes_when_unblocked() -> None:
        while await unblocked.wait():
            lanes.wake(*await waiting_lanes())

    async def begin_outage(company_id: str, revision: int, down: Down) -> None:
        await outages.begin(company_id, revision, down)

    lanes = runtime.lanes("outbox", work_lane, waiting_lanes)
    unblocked = Wakeup()
    runtime.workers.run_forever("waking unblocked lanes", wake_lanes_when_unblocked)

    outbound = runtime.workers.add_resource(Outbound.from_settings(settings))
    configs = ConfigCache(db, partial(load_config, ConnectorFactory(runtime, outbound, begin_outage)))
    clock = DeadlineClock(db, runtime.workers, postgres_clock, SHIFT_DEADLINES)
    saver = EntrySaver(runtime, lanes.wake)
    hold_checks, statuses = HoldChecks(db, configs), StatusChanges(saver.add)
    submitter, decision_saver = EntrySubmitter(db, saver, hold_checks), DecisionSaver(db, saver, clock)
    outages, pauses = Outages(runtime, configs, unblocked.set), Pauses(runtime, saver, unblocked.set)
    connections = Connections(runtime, configs, outages, statuses)
    preflight = Preflight(db, BeforeHooksClient(runtime, settings.hook_wait_sec), hold_checks)
    sender = LaneSender(
        db, configs, preflight, LaneSaver(runtime, saver), outages, clock, settings.move_retry_sec
    )

    runtime.handlers.on(SubmitWrite, submitter.on_line_writes)
    runtime.handlers.on(HoldChange, HoldConsumer(statuses, HoldAcknowledger(runtime, clock)).on_changes)
    runtime.handlers.on(LineWorkcentersDeclared, on_lines_changed)
    runtime.handlers.on(AfterHookFailed, on_after_hooks_failed)
    runtime.handlers.on(AfterHooksNotQueued, partial(on_after_hooks_not_queued, saver))
    runtime.subscriber.prefer_large_batches()
    runtime.alerts.on_ended(UNCONFIRMED_ALERT, decision_saver.on_unconfirmed_alert_ended)
    runtime.calls.answer(ReadHistory, partial(read_history, db))
    runtime.calls.answer(ReadWorkcenterSites, partial(read_sites, db))
    runtime.workers.every("reviewing digests", 1, DigestReviewer(runtime).review)
    _watch_queues(runtime)
    if settings.keep_writes:
        runtime.retention.prune(tables.entries.c.updated_at, duration(settings.keep_writes), *IS_UNNEEDED)
    return [
        entries_api.write_routes(db, submitter, decision_saver),
        entries_api.move_routes(db, submitter, decision_saver),
        workcenters_api.routes(db),
        import_api.routes(db),
        plex_api.routes(runtime, outbound, connections),
        script_api.routes(runtime, connections),
        blocking_api.routes(db, pauses),
    ]


def _watch_queues(runtime: Runtime) -> None:
    entry = tables.entries.c
    is_open = entry.due_at.is_not(None) & (entry.state != "unconfirmed")
    runtime.health.watch_queue("queued-writes", entry.updated_at, is_open, entry.subjects.is_(None))
    runtime.health.watch_queue("queued-moves", entry.updated_at, is_open, entry.subjects.is_not(None))
    runtime.health.watch_queue("awaiting-approval", entry.updated_at, entry.state == "awaiting_approval")
    runtime.health.watch_queue("unconfirmed", entry.updated_at, entry.state == "unconfirmed")


SERVICE = Service(
    "outbox-sender",
    "Gets writes and material moves into the ERP, once",
    OutboxSettings,
    tables.metadata,
    Path(__file__).parent / "migrations",
    wire,
)
