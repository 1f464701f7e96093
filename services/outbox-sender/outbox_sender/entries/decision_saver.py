"""Saves people's decisions on entries, made through the API or by answering an escalation."""

from collections.abc import Callable
from datetime import datetime

from pydantic import ValidationError

from floorline_contracts.escalations import SYSTEM, AlertEnded
from floorline_runtime import access, audit
from floorline_runtime.clock_steps import DeadlineClock
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict, Problem
from outbox_sender.domain import decisions
from outbox_sender.domain.commands import Settlement, Sighting
from outbox_sender.domain.entry import Entry, Noun
from outbox_sender.domain.escalations import parse_unconfirmed_subject
from outbox_sender.domain.states import StateChange
from outbox_sender.entries import store
from outbox_sender.entries.saver import EntrySaver
from outbox_sender.workcenters.lines import read_line_ids

#: Returns the change to an entry, or raises the `Problem` that prevents it.
Decide = Callable[[Entry], StateChange]


class DecisionSaver:
    """Locks each entry first, so that a decision is made on its current state."""

    def __init__(self, db: Database, saver: EntrySaver, clock: DeadlineClock) -> None:
        self._clock = clock
        self._db = db.queues
        self._saver = saver

    async def save_many(
        self, caller: Caller, noun: Noun, ids: list[str], decide: Decide
    ) -> tuple[list[Entry], dict[str, Problem]]:
        """For an admin. Returns the entries that changed, and why each of the others did not."""
        changes, problems = [], dict[str, Problem]()
        async with self._db.transaction() as tx:
            locked = {e.id: e for e in await store.lock(tx, caller.company_id, ids) if e.noun == noun}
            for entry_id in dict.fromkeys(ids):
                try:
                    if entry_id not in locked:
                        raise store.not_found(noun, entry_id)
                    changes.append(decide(locked[entry_id]))
                except Problem as problem:
                    problems[entry_id] = problem
            changed = [entry for entry in await self._saver.save(tx, changes) if entry]
            if waivers := {e.id: e.waived for e in changed if e.waived and e.attempt > locked[e.id].attempt}:
                first = locked[next(iter(waivers))]
                name = " at ".join(filter(None, (first.kind, first.workcenter)))
                await audit.record(tx, caller, "plant-rule.waived", first.id, waivers, name=name)
        return changed, problems

    async def save_one(self, caller: Caller, noun: Noun, entry_id: str, decide: Decide) -> Entry:
        changed, problems = await self.save_many(caller, noun, [entry_id], decide)
        if problems:
            raise problems[entry_id]
        return changed[0]

    async def save_as_approver(self, caller: Caller, write_id: str, decide: Decide) -> Entry:
        """Raises `Forbidden` unless the caller may approve on the write's workcenter."""
        scope = access.to_approve_writes(caller).require_anywhere()
        async with self._db.transaction() as tx:
            write = next(iter(await store.lock(tx, caller.company_id, [write_id])), None)
            if not write or write.noun != "write":
                raise store.not_found("write", write_id)
            line_ids = await read_line_ids(tx, write.company_id, write.site_id, write.workcenter)
            access.require_approver(scope, write.site_id, line_ids)
            [saved] = await self._saver.save(tx, [decide(write)])
        assert saved
        return saved

    async def prepare_settlement(
        self, caller: Caller, settlement: Settlement, seen: Callable[[Entry], Sighting]
    ) -> Decide:
        """Reads what settling depends on: Postgres's time, and whether a restore has paused the sender."""
        at = await self._clock.now()
        restored = await self._db.value(
            "SELECT EXISTS (SELECT FROM pauses WHERE company_id = $1 AND after_restore)",
            caller.company_id,
        )
        return lambda entry: decisions.settle(
            entry, caller.name, settlement, seen(entry), at=at, after_restore=restored
        )

    async def on_unconfirmed_alert_ended(self, tx: Tx, subject: str, ended: AlertEnded) -> bool:
        """Takes the escalation's answer for the attempt that it asked about, and for no other."""
        entry_id, attempt = parse_unconfirmed_subject(subject)
        by, settlement = ended.resolved_by or SYSTEM, _settlement_in(ended)
        for entry in await store.lock(tx, ended.company_id, [entry_id]):
            if (entry.state, entry.attempt) == ("unconfirmed", attempt):
                return await self._settle_by_answer(tx, entry, by, settlement, ended.at)
            if settlement and (conflict := decisions.contradiction(entry, by, settlement, attempt)):
                await self._saver.escalate_conflict(tx, entry, conflict, ended.id)
        return False

    async def _settle_by_answer(
        self, tx: Tx, entry: Entry, by: str, settlement: Settlement | None, at: datetime
    ) -> bool:
        """With no usable answer, it opens the alert again and returns False."""
        if not settlement:
            await self._saver.open_unconfirmed_alert(
                tx, entry, "The last row about this ended without an answer."
            )
            return False
        seen = Sighting(attempt=entry.attempt)
        try:
            change = decisions.settle(entry, by, settlement, seen, at=at, after_restore=False)
        except Conflict as too_early:
            await self._saver.open_unconfirmed_alert(
                tx, entry, f"The answer came too early. {too_early.detail}"
            )
            return False
        await self._saver.save(tx, [change])
        return True


def _settlement_in(ended: AlertEnded) -> Settlement | None:
    try:
        return Settlement.model_validate(ended.resolution, extra="ignore")
    except ValidationError:
        return None
