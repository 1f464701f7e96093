"""The OEE report, the Pareto of reasons and the timeline, for the lines on which the caller has a role."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain

from sqlalchemy import or_

from escalations_api.domain import oee
from escalations_api.domain.downtime import UNKNOWN, ModeSpan
from escalations_api.domain.oee import OeeSum, PeriodTotals
from escalations_api.domain.shifts import Schedule, ShiftPeriod
from escalations_api.log.horizons import Horizon
from escalations_api.oee import stops
from escalations_api.oee.history import HistoryReader, LoggedMachine, find_machines
from escalations_api.oee.models import MachineFilters, OeeFilters, PeriodFilters, SiteReport
from escalations_api.oee.totals import TotalsReader
from escalations_api.sites import store as sites
from escalations_api.sites.ranges import checked_range
from escalations_api.tables import machines
from escalations_api.trace import pruned
from escalations_api.trace.completeness import Completeness
from floorline_contracts.base import JsonObject, now
from floorline_runtime import access
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.db.paging import matching
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Invalid

MAX_RANGE = timedelta(days=400)
MAX_TIMELINE_RANGE = timedelta(days=32)
MAX_MACHINE_PERIODS = 150_000
MAX_SPANS = 200_000

_MOMENT = timedelta(microseconds=1)


@dataclass(frozen=True)
class _Snapshot:
    """One consistent view of the machines that a report is about."""

    tx: Tx
    now: datetime
    head: SiteReport
    schedule: Schedule
    machines: list[LoggedMachine]

    def cover(self, filters: PeriodFilters) -> list[list[ShiftPeriod]]:
        """Widens the report's range to whole shifts or days, and returns those."""
        groups = self.schedule.groups(self.head.since, self.head.until, filters.by)
        self.head.since, self.head.until = groups[0][0].start, groups[-1][-1].end
        if sum(map(len, groups)) * len(self.machines) > MAX_MACHINE_PERIODS:
            raise _too_much(f"{MAX_MACHINE_PERIODS:,} shifts of machines")
        return groups

    async def totals(
        self, periods: list[ShiftPeriod], *, with_reasons: bool = False
    ) -> AsyncIterator[tuple[LoggedMachine, list[PeriodTotals]]]:
        """Each machine's totals, which end with the period in which it was removed."""
        reader = TotalsReader(self.tx, self.schedule, self.now)
        for machine in self.machines:
            own = [each for each in periods if not machine.removed_at or each.start < machine.removed_at]
            yield machine, await reader.read(machine, own, with_reasons=with_reasons)


def _too_much(limit: str) -> Invalid:
    return Invalid(
        f"This is more than {limit}. Choose a shorter time, one line or one machine.", field="since"
    )


class OeeReports:
    """Each report is built as plain JSON, which is several times quicker than its model."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._completeness = Completeness(db, ("line-gateway",))

    async def oee(self, caller: Caller, filters: OeeFilters) -> tuple[SiteReport, JsonObject]:
        async with self._snapshot(caller, filters, MAX_RANGE) as snapshot:
            groups = snapshot.cover(filters)
            periods, total = list(chain(*groups)), OeeSum()
            group_of = [index for index, group in enumerate(groups) for _ in group]
            planned = oee.planned_seconds(periods, snapshot.now)
            sums: dict[tuple[str, str | None], dict[int, OeeSum]] = defaultdict(lambda: defaultdict(OeeSum))
            async for machine, totals in snapshot.totals(periods):
                own = sums[machine.key.line_id, machine.key.machine_id if filters.per == "machine" else None]
                for index, seconds, each in zip(group_of, planned, totals, strict=False):
                    own[index].add(seconds, each)
                    total.add(seconds, each)
        items: list[JsonObject] = []
        for index, group in enumerate(groups):
            first = group[0]
            shift = first.shift if filters.by == "shift" else None
            when = {"shift": shift, "day": first.day, "from": first.start, "to": group[-1].end}
            items += (
                {
                    "siteId": filters.site_id,
                    "lineId": line,
                    "machineId": machine,
                    **when,
                    **own[index].as_json(),
                }
                for (line, machine), own in sums.items()
                if not own[index].is_empty
            )
            await asyncio.sleep(0)
        return snapshot.head, {"total": total.as_json(), "items": items}

    async def reasons(self, caller: Caller, filters: PeriodFilters) -> tuple[SiteReport, JsonObject]:
        seconds: dict[str | None, float] = defaultdict(float)  # small stops are under None
        counts: dict[str | None, int] = defaultdict(int)
        async with self._snapshot(caller, filters, MAX_RANGE) as snapshot:
            async for _, totals in snapshot.totals(list(chain(*snapshot.cover(filters))), with_reasons=True):
                for each in totals:
                    seconds[None] += each.small_stop_sec
                    counts[None] += each.small_stops
                    for reason, (lost, count) in (each.reasons or {}).items():
                        seconds[reason] += float(lost)
                        counts[reason] += count
        items = [
            {"reason": key or None, "small": key is None, "downSec": round(lost, 3), "stops": counts[key]}
            for key, lost in sorted(seconds.items(), key=lambda pair: (-pair[1], pair[0] or ""))
            if counts[key]
        ]
        return snapshot.head, {"items": items}

    async def timeline(self, caller: Caller, filters: MachineFilters) -> tuple[SiteReport, JsonObject]:
        items, span_count = [], 0
        async with self._snapshot(caller, filters, MAX_TIMELINE_RANGE) as snapshot:
            head = snapshot.head
            periods = snapshot.schedule.periods(head.since, head.until)
            if filters.since is None:
                head.since, head.until = periods[0].start, periods[-1].end
            reader = HistoryReader(snapshot.tx, snapshot.schedule, snapshot.now)
            for machine in snapshot.machines:
                if machine.removed_at and machine.removed_at <= head.since:
                    continue
                history = await reader.read(machine, head.since, head.until)
                if (span_count := span_count + len(history.spans)) > MAX_SPANS:
                    raise _too_much(f"{MAX_SPANS:,} changes of mode")
                supervises = access.to_act_as(caller, machine.supervisor_role)
                listed = [stop for stop in history.stops if stop.lost and not stop.is_small]
                items.append(
                    {
                        **machine.place,
                        "reasons": machine.reasons,
                        "mayChange": supervises.covers(machine.key.site_id, machine.key.line_id),
                        "spans": list(_filled(history.spans, head.since, min(head.until, snapshot.now))),
                        "stops": [stops.describe(machine, stop) for stop in listed],
                    }
                )
        planned = [
            (max(start, head.since), min(end, head.until))
            for period in periods
            for start, end in period.planned
            if start < head.until and end > head.since
        ]
        return head, {"planned": planned, "items": items}

    @asynccontextmanager
    async def _snapshot(
        self, caller: Caller, filters: MachineFilters, longest: timedelta
    ) -> AsyncIterator[_Snapshot]:
        scope = access.to_see_work(caller)
        if filters.line_id:
            scope.require(filters.site_id, filters.line_id)
        else:
            scope.require_at_site(filters.site_id)
        since, until = checked_range(filters.since, filters.until, default=_MOMENT, longest=longest)
        report = await self._completeness.before_machine_report(caller.company_id)
        async with self._db.transaction() as tx:
            await tx.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            schedule = await sites.schedule(tx, caller.company_id, filters.site_id)
            found = await find_machines(
                tx,
                machines.c.company_id == caller.company_id,
                machines.c.site_id == filters.site_id,
                *matching((machines.c.line_id, filters.line_id), (machines.c.machine_id, filters.machine_id)),
                scope.covers_sql(machines.c.site_id, machines.c.line_id),
                or_(machines.c.removed_at.is_(None), machines.c.removed_at > since - timedelta(days=2)),
            )
            head = SiteReport(
                made_at=report.made_at,
                doubts=report.doubts,
                site_id=filters.site_id,
                time_zone=schedule.time_zone,
                since=since,
                until=until,
            )
            yield _Snapshot(tx, now(), head, schedule, found)
            # Asked last, since a report may widen its range.
            head.doubts += await pruned.of_range(tx, Horizon.MACHINE_HISTORY, head.since)


def _filled(spans: list[ModeSpan], since: datetime, until: datetime) -> Iterator[JsonObject]:
    """The spans cut to the range, with unknown ones in the gaps."""
    reached = since
    for start, end, mode, hint in [*spans, (until, until, UNKNOWN, None)]:
        if reached < start:
            yield {"from": reached, "to": start, "mode": UNKNOWN, "hint": None}
        start, reached = max(start, since), min(end, until)
        if start < reached:
            yield {"from": start, "to": reached, "mode": mode, "hint": hint}
