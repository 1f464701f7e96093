"""What `floorline status` shows: each service's own word, and its replicas as Postgres sees them."""

import asyncio
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import asyncpg
import httpx
from prometheus_client.parser import text_string_to_metric_families

from floorline_cli.commands.reach import Target
from floorline_contracts.bus import SERVICES, ServiceName, snake_name
from floorline_runtime.db.database import Database
from floorline_runtime.db.errors import DatabaseDown

READY = "ready"

_REPLICAS = """
SELECT classid::bigint << 32 | objid::bigint AS holder, host(client_addr) AS address, backend_start AS since
FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND mode = 'ExclusiveLock' AND granted
  AND datname = current_database() AND application_name = current_setting('application_name')
ORDER BY since
"""


@dataclass
class Report:
    service: ServiceName
    state: str = "no address is set for it"
    replicas: list[str] = field(default_factory=list)
    backlogs: list[str] = field(default_factory=list)


async def take(target: Target) -> list[Report]:
    async def report_on(service: ServiceName) -> Report:
        report = Report(service)
        if url := target.urls.get(service):
            await _ask_the_service(report, http, url)
        with suppress(DatabaseDown, asyncpg.PostgresError):  # the service's own state says why
            async with Database(target.database_url, snake_name(service)) as db:
                report.replicas = await _replicas(db)
        return report

    async with httpx.AsyncClient(timeout=10, trust_env=False) as http:
        return await asyncio.gather(*map(report_on, SERVICES))


async def _ask_the_service(report: Report, http: httpx.AsyncClient, url: str) -> None:
    try:
        ready, metrics = await http.get(f"{url}/readyz"), await http.get(f"{url}/metrics")
        report.state = READY if ready.is_success else ready.json()["detail"]
    except httpx.TransportError:
        report.state = f"not answering at {url}"
        return
    gauges = {
        family.name: {sample.labels.get("queue"): sample.value for sample in family.samples}
        for family in text_string_to_metric_families(metrics.text)
    }
    ages = gauges["floorline_queue_oldest_age_seconds"]
    report.backlogs = [
        f"{queue}: {waiting:,.0f} waiting, the oldest for {ages[queue]:,.0f} s"
        for queue, waiting in gauges["floorline_queue_waiting"].items()
        if waiting
    ]


async def _replicas(db: Database) -> list[str]:
    leases = await db.rows("SELECT holder, name, term FROM leases WHERE holder IS NOT NULL ORDER BY name")
    lines = []
    for replica in await db.rows(_REPLICAS):
        held = [lease for lease in leases if lease["holder"] == replica["holder"]]
        kinds = Counter(lease["name"].partition("/")[0] for lease in held if not _is_a_line(lease))
        lines.append(
            f"replica {replica['address']}, since {replica['since']:%F %T}Z, holds: "
            + (", ".join(f"{count} {kind}" for kind, count in kinds.items()) or "no queue")
        )
        lines += [f"  leads {lease['name']} in term {lease['term']}" for lease in held if _is_a_line(lease)]
    return lines


def _is_a_line(lease: asyncpg.Record) -> bool:
    return bool(lease["name"].startswith("line/"))


def as_text(reports: list[Report]) -> str:
    return "\n".join(
        line
        for report in reports
        for line in (
            f"{report.service:20}{report.state}",
            *(f"  {detail}" for detail in report.replicas + report.backlogs),
        )
    )
