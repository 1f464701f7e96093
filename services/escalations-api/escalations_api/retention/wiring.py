"""Registers the pruning that the settings ask for, and the monitor of the database's size."""

from datetime import timedelta
from functools import partial

from escalations_api import tables
from escalations_api.retention import facts, genealogy, machine_history, size_monitor
from escalations_api.settings import EscalationsSettings
from floorline_contracts.base import duration
from floorline_runtime.db.database import Database
from floorline_runtime.identity.tables import tokens
from floorline_runtime.runtime import Runtime

_PRUNE_EVERY_SEC = 6 * 3600


def wire_retention(runtime: Runtime, settings: EscalationsSettings, reports_db: Database) -> None:
    """The long tasks use `reports_db`, so that they cannot take the connections that the floor needs."""
    runtime.retention.prune(tokens.c.expires_at, timedelta(days=1))
    runtime.retention.prune(tables.size_samples.c.at, size_monitor.WINDOW)
    if settings.keep_rows:
        runtime.retention.prune(tables.escalations.c.ended_at, duration(settings.keep_rows))

    async def prune_log() -> None:
        await facts.prune(reports_db, duration(settings.keep_facts) if settings.keep_facts else None)
        if settings.keep_genealogy:
            await genealogy.prune(reports_db, duration(settings.keep_genealogy))

    runtime.workers.every("pruning the log", _PRUNE_EVERY_SEC, prune_log)
    if settings.keep_machine_history:
        prune_history = partial(machine_history.prune, reports_db, duration(settings.keep_machine_history))
        runtime.workers.every("pruning machines' history", _PRUNE_EVERY_SEC, prune_history)

    monitor = size_monitor.SizeMonitor(reports_db, runtime.alerts, settings.database_limit)
    runtime.health.registry.register(monitor)
    runtime.workers.every("measuring the database", size_monitor.EVERY_SEC, monitor.measure)
