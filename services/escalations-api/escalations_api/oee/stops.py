"""A stop as the API shows it, and a supervisor's changes to one. Each change is a new fact."""

import struct
from datetime import UTC, datetime, timedelta

from escalations_api.domain.downtime import MachineStop
from escalations_api.domain.machine_facts import LoggedMachineFact, MachineFactKind
from escalations_api.domain.shifts import EARLIEST, LATEST
from escalations_api.log.writer import ProductionLog
from escalations_api.oee.history import HistoryReader, LoggedMachine, find_machines
from escalations_api.oee.models import ChangedStops, ReasonChange, Stop, StopSplit
from escalations_api.oee.questions import ReasonQuestions
from escalations_api.sites import store as sites
from escalations_api.tables import machines
from floorline_contracts.base import JsonObject, now
from floorline_contracts.phrases import phrase
from floorline_runtime import access
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict, Invalid, NotFound

_TICK = timedelta(microseconds=1)
_ID = struct.Struct(">qq")  # the machine's id, and the stop's start in ticks after `EARLIEST`

_LOCK = "SELECT FROM machines WHERE id = $1 FOR NO KEY UPDATE"


def describe(machine: LoggedMachine, stop: MachineStop) -> Stop:
    return Stop.model_validate(
        {
            "id": f"stop_{_ID.pack(machine.id, (stop.start - EARLIEST) // _TICK).hex()}",
            "revision": stop.revision,
            "from": stop.start,
            "to": None if stop.is_open else stop.end,
            "downSec": round(stop.lost.total_seconds(), 3),
            "mode": stop.spans[0].mode,
            "hint": stop.hint,
            "reason": stop.reason,
            "reasonBy": stop.answer and stop.answer.by,
        }
    )


def _parse_id(stop_id: str) -> tuple[int, datetime]:
    try:
        machine_id, ticks = _ID.unpack(bytes.fromhex(stop_id.removeprefix("stop_")))
    except (ValueError, struct.error):
        raise _not_found() from None
    if not 0 <= ticks < (LATEST - EARLIEST) // _TICK:
        raise _not_found()
    return machine_id, EARLIEST + ticks * _TICK


def _not_found() -> NotFound:
    return NotFound(phrase("There is no such stop. Take its id from the timeline."))


def _stale(stop: MachineStop | None) -> Conflict:
    if stop is None:
        change = phrase("The machine's late reports show that it was not stopped then.")
    elif answer := stop.answer:
        change = phrase(
            'This stop has changed meanwhile. {by} gave it the reason "{reason_text}".',
            by=answer.by,
            reason_text=answer.reason,
        )
    else:
        change = phrase("This stop has ended, been split or otherwise changed meanwhile.")
    return Conflict(
        phrase("{change_phrase} Nothing was saved. Look at it again.", change_phrase=change),
        code="stop-changed",
    )


class StopEditor:
    def __init__(self, db: Database, log: ProductionLog, questions: ReasonQuestions) -> None:
        self._db = db
        self._log = log
        self._questions = questions

    async def change_reason(self, caller: Caller, stop_id: str, body: ReasonChange) -> ChangedStops:
        async with self._db.transaction() as tx:
            machine, reader, stop = await self._lock(tx, caller, stop_id)
            if stop.reason == body.reason:
                return ChangedStops(items=[describe(machine, stop)])
            if stop.revision != body.revision:
                raise _stale(stop)
            at = stop.notes[0].at if stop.notes else stop.start
            fact = _fact(caller, machine, MachineFactKind.STOP_REASON, at, {"reason": body.reason})
            return await self._save(tx, machine, reader, stop, [fact])

    async def split(self, caller: Caller, stop_id: str, body: StopSplit) -> ChangedStops:
        async with self._db.transaction() as tx:
            machine, reader, stop = await self._lock(tx, caller, stop_id)
            if stop.revision != body.revision:
                raise _stale(stop)
            if not stop.start < body.at < stop.end:
                raise Invalid("at: must be after the stop began, and before it ended.", field="at")
            at = body.at.astimezone(UTC)
            # If the mode is unknown at that time, the later part begins where it is known again.
            at = next(max(at, span.start) for span in stop.spans if span.end > at)
            facts = [_fact(caller, machine, MachineFactKind.STOP_SPLIT, at, {})]
            facts += [
                _fact(caller, machine, MachineFactKind.STOP_REASON, start, {"reason": reason})
                for start, reason in [(stop.start, stop.reason), (at, body.reason or stop.reason)]
                if reason
            ]
            return await self._save(tx, machine, reader, stop, facts)

    async def _lock(
        self, tx: Tx, caller: Caller, stop_id: str
    ) -> tuple[LoggedMachine, HistoryReader, MachineStop]:
        machine_id, start = _parse_id(stop_id)
        found = await find_machines(
            tx, machines.c.id == machine_id, machines.c.company_id == caller.company_id
        )
        if not found:
            raise _not_found()
        [machine] = found
        access.to_act_as(caller, machine.supervisor_role).require(machine.key.site_id, machine.key.line_id)
        await tx.execute(_LOCK, machine_id)
        reader = HistoryReader(tx, await sites.schedule(tx, caller.company_id, machine.key.site_id), now())
        stops = (await reader.read(machine, start, start + _TICK)).stops
        if not stops:
            raise _stale(None)
        return machine, reader, stops[0]

    async def _save(
        self,
        tx: Tx,
        machine: LoggedMachine,
        reader: HistoryReader,
        stop: MachineStop,
        facts: list[LoggedMachineFact],
    ) -> ChangedStops:
        await self._log.append_for_machines(tx, facts)
        history = await reader.read(machine, stop.start, stop.end)
        await self._questions.withdraw_needless(tx, machine, history)
        return ChangedStops(items=[describe(machine, each) for each in history.stops])


def _fact(
    caller: Caller, machine: LoggedMachine, kind: MachineFactKind, at: datetime, body: JsonObject
) -> LoggedMachineFact:
    return LoggedMachineFact.about(machine.key, kind, caller.name, at, now(), body)
