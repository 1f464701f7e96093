from datetime import timedelta
from functools import partial
from pathlib import Path

from fastapi import APIRouter
from prometheus_client import Gauge

from escalations_api import tables
from escalations_api.accounts import api as accounts_api
from escalations_api.accounts import bots, me
from escalations_api.dashboard.wiring import dashboard
from escalations_api.figures import api as figures_api
from escalations_api.rows import api as rows_api
from escalations_api.rows import requests
from escalations_api.rows.desk import Desk
from escalations_api.rows.intake import Intake
from escalations_api.rows.live import Live
from escalations_api.rows.metrics import RowMetrics
from escalations_api.rows.search import PENDING
from escalations_api.rows.timer import Timer
from escalations_api.settings import EscalationsSettings
from escalations_api.trace import api as trace_api
from escalations_api.trace import store as trace_store
from floorline_contracts.base import duration
from floorline_contracts.escalations import EscalationRequest, ReadOpenEscalations
from floorline_contracts.lines import LineDeclared, UnitMoved
from floorline_runtime.identity.tables import tokens
from floorline_runtime.runtime import Runtime
from floorline_runtime.service import Service


def wire(runtime: Runtime, settings: EscalationsSettings) -> list[APIRouter]:
    db, health = runtime.db, runtime.health

    desk = Desk(runtime.events)
    intake = Intake(db, desk)
    timer = Timer(db, desk)
    live = Live(db, runtime.signals, runtime.tokens, runtime.workers.stopping)
    desk.listeners += [live.announce, timer.notice, RowMetrics(health.registry).count]
    runtime.workers.run_forever("timer", timer.run)
    runtime.workers.run_forever("streams", live.keep_telling)

    runtime.handlers.on(EscalationRequest, partial(requests.apply, desk))
    runtime.handlers.on(LineDeclared, bots.declare)
    runtime.handlers.on(UnitMoved, trace_store.move_units)
    runtime.calls.answer(ReadOpenEscalations, partial(requests.read_open, db))

    health.watch_queue("pending-rows", tables.rows.c.created_at, PENDING)
    streams = Gauge("floorline_open_streams", "Open event streams", registry=health.registry)
    streams.set_function(live.count_streams)
    runtime.retention.prune(tokens.c.expires_at, timedelta(days=1))
    if settings.keep_rows:
        runtime.retention.prune(tables.rows.c.ended_at, duration(settings.keep_rows))

    return [
        rows_api.changing_routes(db, intake),  # first, since routes are tried in order and these are hot
        rows_api.reading_routes(db, live),
        rows_api.bulk_routes(intake),
        trace_api.routes(db),
        figures_api.routes(db),
        accounts_api.user_routes(db, runtime.events),
        accounts_api.token_routes(db),
        me.routes(db, runtime.events),
        *dashboard(runtime, settings),
    ]


SERVICE = Service(
    name="escalations-api",
    summary="Holds work that waits for a person or a machine, and traces every unit and lot",
    settings=EscalationsSettings,
    tables=tables.metadata,
    migrations=Path(__file__).parent / "migrations",
    wire=wire,
)
