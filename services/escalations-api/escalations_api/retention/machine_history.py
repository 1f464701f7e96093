"""Prunes what downtime, OEE and the figures' stops are computed from."""

from datetime import timedelta

from escalations_api.log.horizons import Horizon
from escalations_api.tables import machine_modes, part_counts, shift_totals, stop_notes, stops
from floorline_contracts.base import now
from floorline_runtime.db.database import Database
from floorline_runtime.retention import delete_where

_MACHINES = """
SELECT id, (
    SELECT max(at) FROM machine_modes WHERE machine = machines.id AND mode = 'running' AND at < $1
) FROM machines
"""
_COMPANIES = "SELECT id FROM identity.companies"


async def prune(db: Database, keep: timedelta) -> None:
    """A machine's modes are kept from when it last ran before the horizon, so that later stops stay whole."""
    before = now() - keep
    await Horizon.MACHINE_HISTORY.advance(db, before)
    for machine, last_ran_at in await db.rows(_MACHINES, before):
        limits = [(part_counts.c.minute, before), (shift_totals.c.start, before)]
        if last_ran_at:
            limits += [(machine_modes.c.at, last_ran_at), (stop_notes.c.at, last_ran_at)]
        for at, limit in limits:
            await delete_where(db, at.table, at.table.c.machine == machine, at < limit)
    for company_id in await db.values(_COMPANIES):
        is_over = (stops.c.asked_at < before) & (stops.c.open_asks == 0)
        await delete_where(db, stops, stops.c.company_id == company_id, is_over)
