"""Stores every version of each site's calendar."""

from sqlalchemy import Select, select

from escalations_api.domain.calendar import Calendar
from escalations_api.domain.shifts import CalendarVersion, Schedule
from escalations_api.log import machines
from escalations_api.sites.models import Site
from escalations_api.tables import calendars
from floorline_contracts.base import now
from floorline_contracts.sites import SiteDeclared
from floorline_runtime import audit
from floorline_runtime.bus.events import Events
from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.http.preconditions import Preconditions
from floorline_runtime.identity.caller import Caller

_LOCK = "SELECT pg_advisory_xact_lock(hashtext('calendar'), hashtext($1 || '/' || $2))"
_INSERT = """
INSERT INTO calendars (company_id, site_id, version, updated_at, time_zone, shifts)
SELECT $1, $2, coalesce(max(version), 0) + 1, greatest(max(updated_at), $3), $4, $5
FROM calendars WHERE company_id = $1 AND site_id = $2
RETURNING *
"""
_VERSIONS = """
SELECT updated_at, time_zone, shifts FROM calendars WHERE company_id = $1 AND site_id = $2 ORDER BY version
"""


def latest(company_id: str) -> Select[*tuple[object, ...]]:
    """Each site's present calendar."""
    query = select(calendars).where(calendars.c.company_id == company_id).distinct(calendars.c.site_id)
    return select(query.order_by(calendars.c.site_id, calendars.c.version.desc()).subquery())


async def read(db: Queries, company_id: str, site_id: str) -> Site | None:
    query = latest(company_id)
    return await db.first(Site, query.where(query.selected_columns.site_id == site_id))


async def schedule(db: Queries, company_id: str, site_id: str) -> Schedule:
    return Schedule(
        [
            CalendarVersion(saved_at, Calendar(time_zone=time_zone, shifts=shifts))
            for saved_at, time_zone, shifts in await db.rows(_VERSIONS, company_id, site_id)
        ]
    )


async def save(
    tx: Tx, events: Events, caller: Caller, site_id: str, calendar: Calendar, preconditions: Preconditions
) -> Site:
    await tx.execute(_LOCK, caller.company_id, site_id)
    old = await read(tx, caller.company_id, site_id)
    preconditions.check(old)
    if old and (old.time_zone, old.shifts) == (calendar.time_zone, calendar.shifts):
        return old
    fields = calendar.model_dump()
    site = await tx.one(
        Site, _INSERT, caller.company_id, site_id, now(), calendar.time_zone, fields["shifts"]
    )
    if not (old and old.shifts):
        await machines.void_totals(tx, caller.company_id, site_id)
    await audit.record(tx, caller, "site.changed", site_id, fields)
    if old is None or old.time_zone != site.time_zone:
        await events.add(
            tx, SiteDeclared(company_id=caller.company_id, site_id=site_id, time_zone=site.time_zone)
        )
    return site
