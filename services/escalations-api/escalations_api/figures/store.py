"""Counts over the lines on which the caller has a role."""

import math
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Double, Numeric, Table, and_, cast, func, literal_column, select, true

from escalations_api.domain.facts import FactKind
from escalations_api.escalations.search import PENDING, may_read_sql
from escalations_api.figures.models import (
    Bucket,
    Endings,
    Figures,
    Pending,
    Period,
    Scrap,
    Stops,
    TimeToAnswer,
)
from escalations_api.tables import escalations, facts, stops, unit_places
from floorline_contracts.base import duration, now
from floorline_runtime import access
from floorline_runtime.db.database import Queries
from floorline_runtime.db.paging import matching
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Invalid

SHIFT = timedelta(hours=8)
MAX_PERIOD = timedelta(days=92)
MAX_BUCKETS = 1000

_WAITING = stops.c.open_asks > 0
_ANSWERED = and_(~_WAITING, stops.c.decided_at.is_not(None))


async def read(db: Queries, caller: Caller, period: Period) -> Figures:
    since, until, width = _bounds(period)

    def within(table: Table, at: ColumnElement[Any]) -> ColumnElement[bool]:
        granted = access.to_see_work(caller).covers_sql(table.c.site_id, table.c.line_id)
        selected = _at_place(table, period.site_id, period.line_id)
        return and_(table.c.company_id == caller.company_id, at >= since, at < until, granted, selected)

    def bucket(at: ColumnElement[Any]) -> ColumnElement[Any]:
        return func.date_bin(width, at, since).label("start")

    starts = (since + n * width for n in range(math.ceil((until - since) / width)))
    counts = {start: Counter[str]() for start in starts}

    ended = and_(within(unit_places, unit_places.c.since), unit_places.c.status.in_(Endings.model_fields))
    endings = select(bucket(unit_places.c.since), unit_places.c.status, func.count()).where(ended)
    for start, status, count in await db.rows(endings.group_by("start", "status")):
        counts[start][status] = count

    stopped = within(stops, stops.c.asked_at)
    by_bucket = select(bucket(stops.c.asked_at), func.count(), _answered_within(0.5)).where(stopped)
    medians = {}
    for start, count, median in await db.rows(by_bucket.group_by("start")):
        counts[start]["stops"], medians[start] = count, median

    return Figures(
        since=since,
        until=until,
        units=Endings.model_validate(sum(counts.values(), Counter())),
        buckets=[
            Bucket(start=start, median_answer_sec=medians.get(start), **counted)
            for start, counted in counts.items()
        ],
        stops=await _stops(db, stopped),
        scrap=await _scrap(db, within(facts, facts.c.occurred_at)),
        time_to_answer=await _time_to_answer(db, stopped),
        pending=await _pending(
            db, and_(may_read_sql(caller), _at_place(escalations, period.site_id, period.line_id))
        ),
    )


def _bounds(period: Period) -> tuple[datetime, datetime, timedelta]:
    until = period.until or now()
    if not 2000 <= until.year < 3000:
        raise Invalid("until: must be between the years 2000 and 2999.", field="until")
    since, width = period.since or until - SHIFT, duration(period.bucket)
    if not timedelta(0) < until - since <= MAX_PERIOD:
        raise Invalid(f"since: must be before `until`, by at most {MAX_PERIOD.days} days.", field="since")
    if (until - since) / width > MAX_BUCKETS:
        raise Invalid(f"bucket: gives more than {MAX_BUCKETS:,} buckets. Make it longer.", field="bucket")
    return since.astimezone(UTC), until.astimezone(UTC), width


def _at_place(table: Table, site_id: str | None, line_id: str | None) -> ColumnElement[bool]:
    return and_(true(), *matching((table.c.site_id, site_id), (table.c.line_id, line_id)))


async def _stops(db: Queries, stopped: ColumnElement[bool]) -> list[Stops]:
    by = stops.c["site_id", "line_id", "machine", "cause", "reason"]
    query = select(*by, func.count().label("count")).where(stopped)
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
