"""Applies people's decisions, whether they come through the API or as the answer to a row."""

from collections.abc import Callable

from pydantic import ValidationError

from floorline_contracts.escalations import SYSTEM, AlertEnded
from floorline_runtime import audit
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict, NotFound, Problem
from outbox_sender.entries import decisions, store
from outbox_sender.entries.models import Entry, Noun, Settlement
from outbox_sender.entries.recorder import Recorder
from outbox_sender.entries.states import Change

Decide = Callable[[Entry], Change]


def missing(noun: Noun, entry_id: str) -> NotFound:
    return NotFound(f"There is no {noun} {entry_id}.")


class Desk:
    def __init__(self, db: Database, recorder: Recorder) -> None:
        self._db = db
        self._recorder = recorder

    async def decide(
        self, caller: Caller, noun: Noun, ids: list[str], decide: Decide
    ) -> tuple[list[Entry], dict[str, Problem]]:
        """The entries that changed, and why each of the others did not."""
        changes, problems = [], dict[str, Problem]()
        async with self._db.transaction() as tx:
            locked = {e.id: e for e in await store.lock(tx, caller.company_id, ids) if e.noun == noun}
            for entry_id in dict.fromkeys(ids):
                try:
                    if entry_id not in locked:
                        raise missing(noun, entry_id)
                    changes.append(decide(locked[entry_id]))
                except Problem as problem:
                    problems[entry_id] = problem
            changed = await self._recorder.apply(tx, *changes)
            if waivers := {e.id: e.waived for e in changed if e.waived and e.attempt > locked[e.id].attempt}:
                await audit.record(tx, caller, "plant-rule.waived", next(iter(waivers)), waivers)
        return changed, problems

    async def decide_one(self, caller: Caller, noun: Noun, entry_id: str, decide: Decide) -> Entry:
        changed, problems = await self.decide(caller, noun, [entry_id], decide)
        if problems:
            raise problems[entry_id]
        return changed[0]

    async def settling(self, caller: Caller, word: Settlement) -> Decide:
        [(at, restored)] = await self._db.rows(
            "SELECT now(), EXISTS (SELECT FROM pauses WHERE company_id = $1 AND after_restore)",
            caller.company_id,
        )
        return lambda entry: decisions.settle(entry, caller.name, word, at=at, after_restore=restored)

    async def on_alert_ended(self, tx: Tx, entry_id: str, ending: AlertEnded) -> None:
        """A row that ended without settling its entry is raised again: silence decides nothing."""
        for entry in await store.lock(tx, ending.company_id, [entry_id]):
            if entry.state != "unconfirmed":
                continue
            try:
                word = Settlement.model_validate(ending.resolution, extra="ignore")
                change = decisions.settle(
                    entry, ending.resolved_by or SYSTEM, word, at=ending.at, after_restore=False
                )
            except ValidationError:
                await self._recorder.ask_about(tx, entry, "The last row about this ended without an answer.")
            except Conflict as too_early:
                await self._recorder.ask_about(tx, entry, f"The answer came too early. {too_early.detail}")
            else:
                await self._recorder.apply(tx, change)
