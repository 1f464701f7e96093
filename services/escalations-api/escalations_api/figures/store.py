"""Counts over the lines on which the caller has a role."""

import math
from collections import Counter
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Double,
    FromClause,
    Numeric,
    and_,
    cast,
    func,
    literal,
    literal_column,
    select,
    true,
    union_all,
)

from escalations_api.domain.facts import FactKind
from escalations_api.escalations.search import PENDING, may_read_sql
from escalations_api.figures.faults import faults, standing_faults
from escalations_api.figures.models import (
    Bucket,
    Endings,
    Figures,
    Pending,
    Period,
    Scrap,
    StandingFault,
    Stops,
    TimeToAnswer,
)
from escalations_api.log.horizons import Horizon
from escalations_api.sites import store as sites
from escalations_api.sites.ranges import checked_range
from escalations_api.tables import escalations, facts, stops, unit_places
from escalations_api.trace import pruned
from floorline_contracts.base import duration
from floorline_runtime import access
from floorline_runtime.db.columns import Time
from floorline_runtime.db.database import Queries
from floorline_runtime.db.paging import matching
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Invalid

SHIFT = timedelta(hours=8)
MAX_PERIOD = timedelta(days=92)
MAX_BUCKETS = 1000

_STOP_COLUMNS = ("site_id", "line_id", "machine", "cause", "reason", "asked_at")
_WAITING = stops.c.open_asks > 0
_ANSWERED = and_(~_WAITING, stops.c.decided_at.is_not(None))


async def read(db: Queries, caller: Caller, period: Period) -> Figures:
    shifts, until = await _buckets(db, caller, period)
    starts = list(shifts)
    since = starts[0]

    def selected(table: FromClause, machine: ColumnElement[Any]) -> ColumnElement[bool]:
        granted = access.to_see_work(caller).covers_sql(table.c.site_id, table.c.line_id)
        place = _at_place(table, period.site_id, period.line_id)
        at_machine = matching((machine, period.machine_id))
        return and_(table.c.company_id == caller.company_id, granted, place, *at_machine)

    def within(table: FromClause, machine: ColumnElement[Any], at: ColumnElement[Any]) -> ColumnElement[bool]:
        return and_(selected(table, machine), at >= since, at < until)

    def bucket(at: ColumnElement[Any]) -> ColumnElement[Any]:
        return (func.width_bucket(at, literal(starts, ARRAY(Time))) - 1).label("bucket")

    counts = [Counter[str]() for _ in starts]

    ended = within(unit_places, unit_places.c.station, unit_places.c.since)
    endings = select(bucket(unit_places.c.since), unit_places.c.status, func.count())
    endings = endings.where(ended, unit_places.c.status.in_(Endings.model_fields))
    for index, status, count in await db.rows(endings.group_by("bucket", "status")):
        counts[index][status] = count

    stopped = within(stops, stops.c.machine, stops.c.asked_at)
    by_bucket = select(bucket(stops.c.asked_at), _answered_within(0.5)).where(stopped)
    medians = {row[0]: row[1] for row in await db.rows(by_bucket.group_by("bucket"))}

    fault = faults()
    every_stop = union_all(
        select(*stops.c[_STOP_COLUMNS]).where(stopped),
        select(*fault.c[_STOP_COLUMNS]).where(
            within(fault, fault.c.machine, fault.c.asked_at), ~fault.c.is_asked_about
        ),
    ).subquery()
    for index, count in await db.rows(select(bucket(every_stop.c.asked_at), func.count()).group_by("bucket")):
        counts[index]["stops"] = count
    standing = standing_faults()

    return Figures(
        since=since,
        until=until,
        units=Endings.model_validate(sum(counts, Counter[str]())),
        buckets=[
            Bucket(start=start, shift=shifts[start], median_answer_sec=medians.get(index), **counts[index])
            for index, start in enumerate(starts)
        ],
        stops=await _stops(db, every_stop),
        faulted=await db.all(
            StandingFault, select(standing).where(selected(standing, standing.c.machine)).order_by("since")
        ),
        scrap=await _scrap(db, within(facts, facts.c.station, facts.c.occurred_at)),
        time_to_answer=await _time_to_answer(db, stopped),
        pending=await _pending(
            db, and_(may_read_sql(caller), _at_place(escalations, period.site_id, period.line_id))
        ),
        doubts=[
            *await pruned.of_range(db, Horizon.MACHINE_HISTORY, since),
            *await pruned.of_range(db, Horizon.GENEALOGY, since),
        ],
    )


async def _buckets(
    db: Queries, caller: Caller, period: Period
) -> tuple[dict[datetime, str | None], datetime]:
    """Each bucket's start with its shift, and the end of the last."""
    since, until = checked_range(period.since, period.until, default=SHIFT, longest=MAX_PERIOD)
    if period.by:
        if not period.site_id:
            raise Invalid("siteId: is needed with `by`, since each site has its own shifts.", field="siteId")
        access.to_see_work(caller).require_at_site(period.site_id)
        groups = (await sites.schedule(db, caller.company_id, period.site_id)).groups(since, until, period.by)
        shifts = {first.start: first.shift if period.by == "shift" else None for first, *_ in groups}
        return shifts, groups[-1][-1].end
    width = duration(period.bucket)
    if (until - since) / width > MAX_BUCKETS:
        raise Invalid(f"bucket: gives more than {MAX_BUCKETS:,} buckets. Make it longer.", field="bucket")
    return dict.fromkeys(since + n * width for n in range(math.ceil((until - since) / width))), until


def _at_place(table: FromClause, site_id: str | None, line_id: str | None) -> ColumnElement[bool]:
    return and_(true(), *matching((table.c.site_id, site_id), (table.c.line_id, line_id)))


async def _stops(db: Queries, every_stop: FromClause) -> list[Stops]:
    by = every_stop.c["site_id", "line_id", "machine", "cause", "reason"]
    query = select(*by, func.count().label("count"))
    return await db.all(Stops, query.group_by(*by).order_by(literal_column("count").desc(), *by))


async def _scrap(db: Queries, selected: ColumnElement[bool]) -> list[Scrap]:
    by = ("site_id", "line_id", "machine", "reason")
    query = select(
        facts.c.site_id,
        facts.c.line_id,
        facts.c.station.label("machine"),
        facts.c.body["reason"].as_string().label("reason"),
        func.count().label("units"),
        func.sum(cast(facts.c.body["quantity"].as_string(), Numeric)).label("quantity"),
    ).where(facts.c.kind == FactKind.SCRAPPED, selected)
    return await db.all(Scrap, query.group_by(*by).order_by(literal_column("quantity").desc(), *by))


def _answered_within(share: float) -> ColumnElement[Any]:
    """The seconds that this share of people's answers took at most."""
    seconds = cast(func.extract("epoch", stops.c.decided_at - stops.c.asked_at), Double)
    return func.percentile_cont(share).within_group(seconds).filter(_ANSWERED)


async def _time_to_answer(db: Queries, stopped: ColumnElement[bool]) -> TimeToAnswer:
    query = select(
        func.count().filter(_ANSWERED).label("answered"),
        func.count().filter(_WAITING).label("unanswered"),
        _answered_within(0.5).label("median_sec"),
        _answered_within(0.9).label("p90_sec"),
        _answered_within(1.0).label("longest_sec"),
    )
    return await db.one(TimeToAnswer, query.where(stopped))


async def _pending(db: Queries, selected: ColumnElement[bool]) -> list[Pending]:
    query = select(
        escalations.c.role, func.count().label("count"), func.min(escalations.c.created_at).label("oldest")
    )
    return await db.all(
        Pending, query.where(PENDING, selected).group_by(escalations.c.role).order_by(escalations.c.role)
    )
