"""line-gateway: drives machines over MQTT, and walks units along routes."""

from datetime import timedelta
from functools import partial
from pathlib import Path

from fastapi import APIRouter

from floorline_contracts.base import duration
from floorline_contracts.escalations import EscalationEvent
from floorline_contracts.facts import UnitRejectChanged
from floorline_contracts.holds import HoldChange, ReworkChanged
from floorline_contracts.setup_references import ReadLineReferences
from floorline_contracts.writes import ErpNamed, WriteEvent
from floorline_runtime.db.group_commit import Batcher, FencedCommit
from floorline_runtime.lanes import Lanes
from floorline_runtime.runtime import Runtime
from floorline_runtime.service import Service
from line_gateway import tables
from line_gateway.broker.session import Broker
from line_gateway.domain import machine_alerts
from line_gateway.domain.state.line import Timeouts
from line_gateway.holds.enforcer import HoldEnforcer
from line_gateway.input_queue import InputQueue
from line_gateway.leader import leader, loading
from line_gateway.leader.commit import commit_turns
from line_gateway.leader.input_router import InputRouter
from line_gateway.leader.metrics import LeaderMetrics
from line_gateway.lines import api as lines_api
from line_gateway.lines import folder
from line_gateway.lines.models import LEASE_KIND
from line_gateway.lines.references import read_references
from line_gateway.lines.store import Lines
from line_gateway.machines import api as machines_api
from line_gateway.machines import operator_api
from line_gateway.pacer import Pacer
from line_gateway.routes import api as routes_api
from line_gateway.routes import pruning as route_pruning
from line_gateway.settings import GatewaySettings
from line_gateway.sources.wiring import wire_sources
from line_gateway.units import store as unit_store

_URGENT_INPUTS = "urgent inputs"


def wire(runtime: Runtime, settings: GatewaySettings) -> list[APIRouter]:
    db = runtime.db
    pacer = Pacer()
    runtime.signals.on(_URGENT_INPUTS, pacer.urgent_inputs.update)

    def wake_leaders(line_keys: set[str], urgent: set[str]) -> None:
        runtime.signals.send(_URGENT_INPUTS, *urgent)
        leaders.wake(*line_keys)

    input_queue = InputQueue(wake_leaders)
    lines = Lines(runtime.events, input_queue)
    input_router = InputRouter(lines, input_queue, runtime.events)
    holds = HoldEnforcer(runtime.events, input_queue)
    broker = Broker(runtime, settings)
    commit = partial(commit_turns, runtime.events, runtime.alerts, input_queue, holds)
    context = leader.LeaderContext(
        runtime=runtime,
        broker=broker,
        lines=lines,
        input_router=input_router,
        pacer=pacer,
        input_reads=Batcher(partial(loading.load_inputs, db.queues)),
        routine_commits=FencedCommit(db, commit, pause_sec=0.01),
        urgent_commits=FencedCommit(db, commit),
        timeouts=Timeouts(
            command=timedelta(seconds=settings.command_expiry_sec),
            offline=timedelta(seconds=settings.offline_after_sec),
            quiet=timedelta(seconds=settings.quiet_after_sec),
            faulted=timedelta(seconds=settings.faulted_after_sec),
            gap=timedelta(seconds=settings.gap_after_sec),
            recovery=timedelta(seconds=settings.recovered_after_sec),
        ),
        metrics=LeaderMetrics(runtime.health.registry),
    )
    leaders: Lanes = runtime.lanes(
        LEASE_KIND,
        lambda lane: leader.LineLeader(context, lane).lead(),
        lambda: leader.lines_to_lead(context, leaders.wake),
    )

    runtime.handlers.on(EscalationEvent, input_router.on_escalations)
    runtime.handlers.on(ErpNamed, lines.on_erp_named)
    runtime.handlers.on(WriteEvent, input_router.on_writes)
    runtime.handlers.on(UnitRejectChanged, input_router.on_rejects)
    runtime.handlers.on(HoldChange, holds.on_changes)
    runtime.handlers.on(ReworkChanged, unit_store.on_rework_changed)
    runtime.alerts.on_ended(
        machine_alerts.ALERT_KIND, input_router.on_machine_alert_ended, reports_outcome=True
    )
    runtime.calls.answer(ReadLineReferences, partial(read_references, db, lines))
    runtime.workers.run_forever("broker", broker.watch)
    if settings.lines_dir:
        mounted = folder.LineFolder(settings.lines_dir, db, lines, runtime.alerts)
        runtime.workers.every("line files", folder.POLL_SEC, mounted.apply_changes)

    runtime.health.depends_on("mqtt", lambda: broker.fault, broker.answers)
    runtime.health.watch_queue("line-inputs", tables.inputs.c.created_at)
    runtime.health.watch_queue("machine-logins", tables.logins.c.created_at, ~tables.logins.c.installed)
    runtime.retention.prune(tables.messages.c.created_at, duration(settings.keep_machine_messages))
    runtime.retention.prune(tables.seen_rows.c.created_at, timedelta(days=30))
    if settings.keep_routes:
        prune_routes = partial(route_pruning.prune, db, duration(settings.keep_routes))
        runtime.workers.every("pruning routes", route_pruning.EVERY_SEC, prune_routes)
    return [
        lines_api.routes(db, lines),
        machines_api.routes(db, runtime.vault, lines, input_queue, settings.machines_mqtt_url),
        *wire_sources(runtime, settings, lines, input_queue),
        operator_api.routes(db, lines, input_queue),
        routes_api.routes(db, lines, input_queue),
    ]


SERVICE = Service(
    name="line-gateway",
    summary="Drives machines, and walks units along routes",
    settings=GatewaySettings,
    tables=tables.metadata,
    migrations=Path(__file__).parent / "migrations",
    wire=wire,
)
