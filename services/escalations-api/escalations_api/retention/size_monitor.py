"""Measures the whole database, for the metrics and for the alert that it nears its limit."""

from collections.abc import Iterator
from datetime import timedelta

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from pydantic import ByteSize

from escalations_api.domain.growth import WARNING_LEVELS, Growth, SizeSample, WarningLevel
from floorline_contracts.base import now
from floorline_contracts.bus import SERVICES, snake_name
from floorline_contracts.escalations import NewEscalation
from floorline_contracts.facets import EscalationType
from floorline_contracts.keys import AlertKey
from floorline_runtime.alerts import Alerts
from floorline_runtime.db.database import Database
from floorline_runtime.identity.caller import ADMIN

EVERY_SEC = 600
#: Growth is averaged over this long, which evens out nights and weekends.
WINDOW = timedelta(days=7)

_KIND = EscalationType.DATABASE_FILLING
_SCHEMAS = ["identity", *map(snake_name, SERVICES)]
_SMALLEST_LISTED = 10**6

# A partition counts under its table's name, also while it is not attached.
_TABLES = r"""
SELECT nspname || '.' || regexp_replace(relname, '_(default|(pruned_)?\d{4}_\d\d)$', ''),
    coalesce(sum(pg_total_relation_size(pg_class.oid)), 0)::bigint
FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE relkind = 'r' AND nspname = ANY ($1) GROUP BY 1
"""
_TOTAL = "SELECT pg_database_size(current_database())"
_EARLIEST = "SELECT at, total, tables FROM size_samples WHERE at BETWEEN $1 AND $2 ORDER BY at LIMIT 1"
_STORE_HOURLY = """
INSERT INTO size_samples SELECT $1, $2, $3
WHERE NOT EXISTS (SELECT FROM size_samples WHERE at BETWEEN $1::timestamptz - interval '1 hour' AND $1)
ON CONFLICT DO NOTHING
"""
_COMPANIES = "SELECT id FROM identity.companies ORDER BY id"
_ALERTED = "SELECT company_id FROM alerts WHERE kind = $1 AND subject = $2 ORDER BY company_id"


class SizeMonitor(Collector):
    def __init__(self, db: Database, alerts: Alerts, limit: int) -> None:
        self._db = db
        self._alerts = alerts
        self._limit = limit
        self._growth: Growth | None = None
        alerts.treat_as_ongoing(_KIND)

    async def measure(self) -> None:
        tables = {row[0]: row[1] for row in await self._db.rows(_TABLES, _SCHEMAS)}
        latest = SizeSample(now(), await self._db.value(_TOTAL), tables)
        earlier = await self._db.row(_EARLIEST, latest.at - WINDOW, latest.at)
        self._growth = growth = Growth(SizeSample(*earlier) if earlier else latest, latest, self._limit)
        await self._db.execute(_STORE_HOURLY, *latest)
        for level in WARNING_LEVELS:
            await self._update_alerts(growth, level)

    async def _update_alerts(self, growth: Growth, level: WarningLevel) -> None:
        """Each level has an alert of its own, so an admin who has dismissed one still gets the next."""
        key = AlertKey(_KIND, level.name)
        async with self._db.transaction() as tx:
            if growth.reaches(level):
                escalation = _warning(growth, level)
                for company_id in await tx.values(_COMPANIES):
                    await self._alerts.open(tx, company_id, key, escalation)
            elif growth.is_clear_of(level):
                for company_id in await tx.values(_ALERTED, *key):
                    await self._alerts.close(tx, company_id, key, "The database is well within its limit.")

    def collect(self) -> Iterator[GaugeMetricFamily]:
        if not (growth := self._growth):
            return
        for name, meaning, value in [
            ("bytes", "Size of the database", growth.latest.total),
            ("limit_bytes", "Size that the database has room for", growth.limit),
            ("growth_bytes_per_day", "Growth of the database over the last week", growth.per_day()),
            ("days_left", "Days until the database reaches its limit", growth.days_left),
        ]:
            if value is not None:
                yield GaugeMetricFamily(f"floorline_database_{name}", meaning, value)
        sizes = GaugeMetricFamily("floorline_table_bytes", "Size of the table", labels=["table"])
        rates = GaugeMetricFamily(
            "floorline_table_growth_bytes_per_day", "Growth of the table over the last week", labels=["table"]
        )
        for table, size in growth.latest.tables.items():
            if size >= _SMALLEST_LISTED:
                sizes.add_metric([table], size)
                if (rate := growth.per_day(table)) is not None:
                    rates.add_metric([table], rate)
        yield from (sizes, rates)


def _warning(growth: Growth, level: WarningLevel) -> NewEscalation:
    def shown(size: float | None) -> str:
        return ByteSize(size or 0).human_readable(decimal=True, separator=" ")

    text = f"The database has {shown(growth.latest.total)}, and its limit is {shown(growth.limit)}."
    if growth.days_left:
        reached = growth.latest.at + timedelta(days=min(growth.days_left, 36500))
        text += f" At {shown(growth.per_day())} a day it reaches that around {reached:%Y-%m-%d}."
    return NewEscalation(
        role=ADMIN,
        type=_KIND,
        subtype=level.name,
        priority=level.priority,
        description=f"{text} On a full disk nothing can be saved. See what grows with `floorline status`."
        " Then keep less of it, or enlarge the disk and raise FLOORLINE_DATABASE_LIMIT.",
    )
