"""Reads the machines that the log knows, and one machine's modes and stops over a range of time."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from sqlalchemy import ColumnElement, and_, func, select

from escalations_api.domain import downtime
from escalations_api.domain.downtime import RUNNING, MachineStop, ModeSpan, StopNote
from escalations_api.domain.machine_facts import MachineKey
from escalations_api.domain.shifts import EARLIEST, PlannedTime, Schedule
from escalations_api.log.machines import OBSERVATION_LASTS
from escalations_api.tables import downtime_rules, machines
from floorline_contracts.base import duration
from floorline_contracts.line_file import DowntimeSpec
from floorline_runtime.db.database import Queries

#: A stop can be long by time that it lost outside a range. Calendars repeat each week, so this is enough.
_STOP_REACH = timedelta(days=8)
_DEFAULTS = DowntimeSpec()

# The range is widened to the nearest times at which the machine ran, so that its stops are whole.
_MODES = """
SELECT at, mode, hint FROM machine_modes WHERE machine = $1
    AND at >= coalesce(
        (SELECT max(at) FROM machine_modes WHERE machine = $1 AND mode = 'running' AND at <= $2), '-infinity'
    )
    AND at <= coalesce(
        (SELECT min(at) FROM machine_modes WHERE machine = $1 AND mode = 'running' AND at >= $3), 'infinity'
    )
ORDER BY at
"""
_NOTES = """
SELECT at, asked, split, reason, by, given_at FROM stop_notes
WHERE machine = $1 AND at BETWEEN $2 AND $3 ORDER BY at
"""


@dataclass(frozen=True, slots=True)
class LoggedMachine:
    """A row of `machines`, with its line's downtime rules."""

    id: int
    key: MachineKey
    removed_at: datetime | None
    observed_until: datetime | None
    totals_valid_until: datetime
    ask_after: timedelta
    reasons: list[str]
    operator_role: str
    supervisor_role: str

    @property
    def place(self) -> dict[str, str]:
        return {"siteId": self.key.site_id, "lineId": self.key.line_id, "machineId": self.key.machine_id}

    def known_until(self, now: datetime) -> datetime:
        observed = self.observed_until or EARLIEST
        return now if now - observed <= OBSERVATION_LASTS else observed


@dataclass(frozen=True, slots=True)
class MachineHistory:
    """The spans and stops that overlap a range, whole."""

    spans: list[ModeSpan]
    stops: list[MachineStop]

    @property
    def open_stop(self) -> MachineStop | None:
        return self.stops[-1] if self.stops and self.stops[-1].is_open else None


async def find_machines(db: Queries, *conditions: ColumnElement[bool]) -> list[LoggedMachine]:
    place = ("company_id", "site_id", "line_id")
    key = machines.c[*place, "machine_id"]
    rules = downtime_rules.c["ask_after", "reasons", "operator_role", "supervisor_role"]
    valid_until = func.least(func.coalesce(machines.c.totalled_until, EARLIEST), machines.c.changed_from)
    query = select(
        *machines.c["id", "removed_at", "observed_until"], *key, *rules, valid_until.label("valid")
    )
    query = query.outerjoin(downtime_rules, and_(*(machines.c[n] == downtime_rules.c[n] for n in place)))
    return [
        LoggedMachine(
            id=row["id"],
            key=MachineKey(*(row[name] for name in MachineKey._fields)),
            removed_at=row["removed_at"],
            observed_until=row["observed_until"],
            totals_valid_until=row["valid"],
            ask_after=row["ask_after"] or duration(_DEFAULTS.ask_after),
            reasons=row["reasons"] or [],
            operator_role=row["operator_role"] or "",
            supervisor_role=row["supervisor_role"] or _DEFAULTS.supervisor,
        )
        for row in await db.rows(query.where(*conditions).order_by(*key))
    ]


class HistoryReader:
    """Reads the history of any of a site's machines, as it stands at `now`."""

    def __init__(self, db: Queries, schedule: Schedule, now: datetime) -> None:
        self._db, self._schedule, self._now = db, schedule, now
        self._planned: dict[tuple[date, date], PlannedTime] = {}

    async def read(self, machine: LoggedMachine, since: datetime, until: datetime) -> MachineHistory:
        changes = [
            (at, mode, hint) for at, mode, hint in await self._db.rows(_MODES, machine.id, since, until)
        ]
        if not changes:
            return MachineHistory([], [])
        last_at, last_mode, _ = changes[-1]
        notes_until = max(until, last_at if last_mode == RUNNING else self._now)
        rows = await self._db.rows(_NOTES, machine.id, min(since, changes[0][0]), notes_until)
        notes, known_until = [StopNote(*row) for row in rows], machine.known_until(self._now)
        spans = downtime.spans_of(changes, known_until)
        stops = downtime.stops_of(spans, notes, self._planned_around(since, until), machine.ask_after)
        if spans and spans[-1].mode != RUNNING and spans[-1].end == self._now:
            stops[-1].is_open = True
        return MachineHistory(
            [span for span in spans if span.start < until and span.end > since],
            [stop for stop in stops if stop.start < until and (stop.end > since or stop.is_open)],
        )

    def _planned_around(self, since: datetime, until: datetime) -> PlannedTime:
        days = (since.date(), until.date())
        if days not in self._planned:
            self._planned[days] = PlannedTime(
                self._schedule.periods(since - _STOP_REACH, until + _STOP_REACH)
            )
        return self._planned[days]
