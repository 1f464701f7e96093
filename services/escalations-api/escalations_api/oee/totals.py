"""Each machine's totals for each shift. Those of ended shifts are stored, so that a year reads quickly.

Stored totals are a cache. They hold up to the machine's `totalled_until`, unless the log has lowered its
`changed_from` below that. A report computes the rest itself, so it never waits for the task that stores them.
"""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import groupby

from escalations_api.domain import oee
from escalations_api.domain.oee import PeriodTotals
from escalations_api.domain.shifts import EARLIEST, Schedule, ShiftPeriod
from escalations_api.log.machines import OBSERVATION_LASTS
from escalations_api.oee.history import HistoryReader, LoggedMachine, find_machines
from escalations_api.sites import store as sites
from escalations_api.tables import machines
from floorline_contracts.base import now
from floorline_runtime.db.database import Database, Queries

STORE_EVERY_SEC = 60
#: A shift's totals are stored this long after its end. By then it is clear whether its gateway was there.
_SETTLED_AFTER = 2 * OBSERVATION_LASTS
#: How much of one machine's history is totalled in one go, which keeps the event loop free.
_STEP = timedelta(days=4)
_NOTHING = PeriodTotals()

_PARTS = """
SELECT width_bucket(minute, $2::timestamptz[]) - 1, sum(good), sum(reject),
    CASE WHEN sum(unrated) = 0 THEN sum(ideal_sec) END
FROM part_counts WHERE machine = $1 AND minute >= $3 AND minute < $4 GROUP BY 1
"""
_STORED = """
SELECT start, run_sec, down_sec, small_stop_sec, small_stops, good, reject, ideal_sec,
    CASE WHEN $4 THEN reasons END
FROM shift_totals WHERE machine = $1 AND start >= $2 AND start < $3
"""

# From here on a change by the log sets `changed_from` again, and a later run's number replaces this one's.
_BEGIN_RUN = """
UPDATE machines SET totalled_until = least(coalesce(totalled_until, $2), changed_from), changed_from = NULL,
    totalling_run = coalesce(totalling_run, 0) + 1
WHERE id = $1 RETURNING totalling_run, totalled_until, least(
    (SELECT min(at) FROM machine_modes WHERE machine = $1),
    (SELECT min(minute) FROM part_counts WHERE machine = $1)
)
"""
_ADVANCE = "UPDATE machines SET totalled_until = $3 WHERE id = $1 AND totalling_run = $2 RETURNING true"
_DELETE = "DELETE FROM shift_totals WHERE machine = $1 AND start >= $2 AND start < $3"
_INSERT = "INSERT INTO shift_totals SELECT * FROM json_populate_recordset(NULL::shift_totals, $1)"


class TotalsReader:
    def __init__(self, db: Queries, schedule: Schedule, at: datetime) -> None:
        self._db, self._now = db, at
        self._history = HistoryReader(db, schedule, at)

    async def read(
        self, machine: LoggedMachine, periods: Sequence[ShiftPeriod], *, with_reasons: bool
    ) -> list[PeriodTotals]:
        """One for each period. Call it in the snapshot in which `machine` was read."""
        valid = bisect_right(periods, machine.totals_valid_until, key=lambda period: period.end)
        totals: list[PeriodTotals] = []
        if valid:
            rows = await self._db.rows(
                _STORED, machine.id, periods[0].start, periods[valid - 1].end, with_reasons
            )
            stored = {row[0]: PeriodTotals._make(row[1:]) for row in rows}
            totals = [stored.get(period.start, _NOTHING) for period in periods[:valid]]
        for step in _in_steps(periods[valid:]):
            totals += (await self.compute(machine, step))[0]
        return totals

    async def compute(
        self, machine: LoggedMachine, periods: Sequence[ShiftPeriod]
    ) -> tuple[list[PeriodTotals], datetime]:
        """Also returns until when they are final. A small stop that goes on may yet become a long one."""
        since, until = periods[0].start, periods[-1].end
        history = await self._history.read(machine, since, until)
        totals = oee.time_totals(periods, history.spans, history.stops)
        starts = [period.start for period in periods]
        for index, good, reject, ideal_sec in await self._db.rows(_PARTS, machine.id, starts, since, until):
            totals[index] = totals[index]._replace(good=good, reject=reject, ideal_sec=ideal_sec)
        stop = history.open_stop
        return totals, stop.start if stop and stop.is_small and stop.lost else until


def _in_steps(periods: Sequence[ShiftPeriod]) -> list[list[ShiftPeriod]]:
    return [list(step) for _, step in groupby(periods, lambda period: (period.start - EARLIEST) // _STEP)]


async def store_ended_shifts(db: Database) -> None:
    settled = now() - _SETTLED_AFTER
    for site, members in groupby(await find_machines(db), lambda machine: machine.key[:2]):
        schedule = await sites.schedule(db, *site)
        until = schedule.periods(settled, settled + timedelta(seconds=1))[0].start
        for machine in members:
            if machine.totals_valid_until < until:
                await _store(db, machine.id, until)


async def _store(db: Database, machine_id: int, until: datetime) -> None:
    """Holds no lock while it computes, since the log's writer must never wait long for a machine's row."""
    [(run, valid_until, first_fact_at)] = await db.rows(_BEGIN_RUN, machine_id, EARLIEST)
    [machine] = await find_machines(db, machines.c.id == machine_id)
    schedule = await sites.schedule(db, machine.key.company_id, machine.key.site_id)
    since = max(valid_until, first_fact_at or until)
    periods = [period for period in schedule.periods(since, until) if period.end <= until]
    if not periods:
        await db.execute(_ADVANCE, machine_id, run, until)
    reader = TotalsReader(db, schedule, now())
    for step in _in_steps(periods):
        totals, final_until = await reader.compute(machine, step)
        rows = [
            {"machine": machine_id, "start": period.start, **each._asdict()}
            for period, each in zip(step, totals, strict=True)
            if each != _NOTHING
        ]
        async with db.transaction() as tx:
            if not await tx.value(_ADVANCE, machine_id, run, final_until):
                return
            await tx.execute(_DELETE, machine_id, min(valid_until, step[0].start), step[-1].end)
            await tx.execute(_INSERT, rows)
        if (valid_until := final_until) < step[-1].end:
            return
