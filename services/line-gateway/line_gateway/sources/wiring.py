"""Wires the parts of this folder together."""

from datetime import timedelta

from fastapi import APIRouter
from sqlalchemy import exists

from floorline_runtime.runtime import Runtime
from line_gateway import tables
from line_gateway.input_queue import InputQueue
from line_gateway.lines.store import Lines
from line_gateway.settings import GatewaySettings
from line_gateway.sources import api, certificates_api, connector_api
from line_gateway.sources.assignments import Assignments
from line_gateway.sources.changes import SourceChanges
from line_gateway.sources.claims import Claims
from line_gateway.sources.monitor import ConnectorMonitor
from line_gateway.sources.setup_requests import ANSWER_WITHIN, SetupRequests


def wire_sources(
    runtime: Runtime, settings: GatewaySettings, lines: Lines, input_queue: InputQueue
) -> list[APIRouter]:
    silence = timedelta(seconds=settings.connector_silent_sec)
    changes = SourceChanges(runtime.signals, runtime.workers.stopping)
    claims = Claims(runtime, lines, input_queue, changes, silence)
    requests = SetupRequests(runtime.db, runtime.vault, changes, silence)
    assignments = Assignments(runtime, settings, lines)
    monitor = ConnectorMonitor(runtime, silence)

    lines.listeners.append(claims.on_line_changed)
    runtime.workers.every("connectors", monitor.every_sec, monitor.check)
    runtime.workers.run_forever("connectors' calls", changes.wake_all_at_shutdown, drains=True)
    serves_a_line = exists().where(tables.connector_lines.c.connector == tables.connectors.c.id)
    runtime.retention.prune(tables.connectors.c.seen_at, timedelta(days=1), ~serves_a_line)
    runtime.retention.prune(tables.connector_requests.c.created_at, ANSWER_WITHIN * 2)
    return [
        api.routes(runtime.db, runtime.vault, lines, claims, requests, changes),
        certificates_api.routes(runtime.db, changes),
        connector_api.routes(runtime, settings, assignments, claims, requests, changes),
    ]
