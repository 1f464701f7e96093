"""What `floorline status` shows: services' readiness, backlogs and leases, the connectors and disk use."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import asyncpg
import httpx
from prometheus_client.parser import text_string_to_metric_families
from pydantic import ByteSize

from floorline_contracts.bus import SERVICES, ServiceName, snake_name
from floorline_runtime.db.database import Database
from floorline_runtime.db.errors import DatabaseDown

READY = "ready"
_LISTED_TABLES = 5

# Each running replica has a session with an advisory lock, whose key is its id in `leases.holder`.
# It holds the lock in shared mode too while it is available for work. A new one is given time to connect.
_REPLICAS = """
SELECT classid::bigint << 32 | objid::bigint AS holder, host(client_addr) AS address, backend_start AS since,
    NOT bool_or(mode = 'ShareLock') AND backend_start < now() - interval '5 seconds' AS is_unavailable
FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND granted
  AND datname = current_database() AND application_name = current_setting('application_name')
GROUP BY holder, address, since HAVING bool_or(mode = 'ExclusiveLock')
ORDER BY since
"""

_LINES_WITH_SOURCES = """
SELECT line, trouble,
    CASE WHEN connector_token_id IS NULL THEN 'built in, on ' ELSE 'the box ' END || host AS served_by
FROM connector_lines LEFT JOIN connectors ON connectors.id = connector WHERE has_sources ORDER BY line
"""


@dataclass
class ServiceStatus:
    service: str
    state: str = "no address is set for it"
    replicas: list[str] = field(default_factory=list)
    backlogs: list[str] = field(default_factory=list)
    growth: list[str] = field(default_factory=list)  # of the whole database, which escalations-api measures


async def collect(database_url: str, urls: Mapping[ServiceName, str]) -> list[ServiceStatus]:
    async def status_of(service: ServiceName) -> ServiceStatus:
        status = ServiceStatus(service)
        if url := urls.get(service):
            await _read_health(status, http, url)
        with suppress(DatabaseDown, asyncpg.PostgresError):  # the service's readiness shows the cause
            async with Database(database_url, snake_name(service)) as db:
                replicas = await db.rows(_REPLICAS)
                status.replicas = await _describe_replicas(db, replicas)
            # The service's address reaches only one of its replicas.
            if status.state == READY and (count := sum(each["is_unavailable"] for each in replicas)):
                status.state = f"{count} of {len(replicas)} replicas cannot work; their logs say why"
        return status

    async with httpx.AsyncClient(timeout=10, trust_env=False) as http:
        return await asyncio.gather(*map(status_of, SERVICES), _connectors_status(database_url))


async def _connectors_status(database_url: str) -> ServiceStatus:
    """Connectors have no address to call, so this is what line-gateway last knew of them."""
    try:
        async with Database(database_url, snake_name("line-gateway")) as db:
            lines = await db.rows(_LINES_WITH_SOURCES)
    except (DatabaseDown, asyncpg.PostgresError):
        return ServiceStatus("connectors", "unknown, because line-gateway's tables cannot be read")
    down = sum(line["trouble"] is not None for line in lines)
    return ServiceStatus(
        "connectors",
        f"not working for {down} of {len(lines)} lines with sources" if down else READY,
        [
            f"{line['line']}: {line['trouble'] or line['served_by'] or 'waiting for a connector'}"
            for line in lines
        ],
    )


async def _read_health(status: ServiceStatus, http: httpx.AsyncClient, url: str) -> None:
    try:
        ready, metrics = await http.get(f"{url}/readyz"), await http.get(f"{url}/metrics")
        status.state = READY if ready.is_success else ready.json()["detail"]
    except httpx.TransportError:
        status.state = f"not answering at {url}"
        return
    gauges = {
        family.name: {next(iter(sample.labels.values()), ""): sample.value for sample in family.samples}
        for family in text_string_to_metric_families(metrics.text)
    }
    ages = gauges["floorline_queue_oldest_age_seconds"]
    status.backlogs = [
        f"{queue}: {waiting:,.0f} waiting, the oldest for {ages[queue]:,.0f} s"
        for queue, waiting in gauges["floorline_queue_waiting"].items()
        if waiting
    ]
    if "floorline_database_bytes" in gauges:
        status.growth = _describe_growth(gauges)


def _describe_growth(gauges: Mapping[str, Mapping[str, float]]) -> list[str]:
    def size(amount: float) -> str:
        return ByteSize(abs(amount)).human_readable(decimal=True, separator=" ")

    def trend(rate: float | None) -> str:
        return "" if rate is None else f", {'shrinking' if rate < 0 else 'growing'} {size(rate)} a day"

    total, limit, rate, days_left = (
        gauges.get(f"floorline_database_{name}", {}).get("")
        for name in ("bytes", "limit_bytes", "growth_bytes_per_day", "days_left")
    )
    summary = f"{size(total or 0)} of {size(limit or 0)}{trend(rate) or ', growth not measured yet'}"
    if days_left:
        summary += f"; at its limit in {days_left:,.0f} days"
    sizes, rates = gauges["floorline_table_bytes"], gauges["floorline_table_growth_bytes_per_day"]
    tables = sorted(sizes, key=lambda table: (rates.get(table, 0), sizes[table]), reverse=True)
    return [
        f"{'database':20}{summary}",
        *(f"  {table}: {size(sizes[table])}{trend(rates.get(table))}" for table in tables[:_LISTED_TABLES]),
    ]


async def _describe_replicas(db: Database, replicas: list[asyncpg.Record]) -> list[str]:
    leases = await db.rows("SELECT holder, name, term FROM leases WHERE holder IS NOT NULL ORDER BY name")
    lines = []
    for replica in replicas:
        owned = [lease for lease in leases if lease["holder"] == replica["holder"]]
        kinds = Counter(lease["name"].partition("/")[0] for lease in owned if not _is_line_lease(lease))
        lines.append(
            f"replica {replica['address']}, since {replica['since']:%F %T}Z, holds: "
            + (", ".join(f"{count} {kind}" for kind, count in kinds.items()) or "no queue")
            + ("; it cannot work" if replica["is_unavailable"] else "")
        )
        lines += [
            f"  leads {lease['name']} in term {lease['term']}" for lease in owned if _is_line_lease(lease)
        ]
    return lines


def _is_line_lease(lease: asyncpg.Record) -> bool:
    return bool(lease["name"].startswith("line/"))


def as_text(statuses: list[ServiceStatus]) -> str:
    lines = [
        line
        for status in statuses
        for line in (
            f"{status.service:20}{status.state}",
            *(f"  {detail}" for detail in status.replicas + status.backlogs),
        )
    ]
    return "\n".join([*lines, *(line for status in statuses for line in status.growth)])
