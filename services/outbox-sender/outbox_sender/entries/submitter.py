"""Accepts new writes and moves, from the API and from lines."""

from dataclasses import dataclass

from floorline_contracts.writes import SubmitWrite
from floorline_runtime import access
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.db.group_commit import GroupCommit
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict, Problem
from outbox_sender.domain.commands import NewMove, NewWrite
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.holds import HeldItem, explain_hold
from outbox_sender.domain.rules import unknown_workcenter_result
from outbox_sender.domain.submissions import (
    assign_workcenter,
    check_workcenter,
    entry_from_api,
    entry_from_line,
)
from outbox_sender.entries import store
from outbox_sender.entries.saver import EntrySaver
from outbox_sender.holds.checks import HoldChecks
from outbox_sender.workcenters.store import WorkcenterKey, WorkcenterWithLines, find_workcenters


@dataclass(frozen=True)
class _Submission:
    entry: Entry
    caller: Caller
    scope: access.Scope  # where the caller may submit
    held: HeldItem | None


class EntrySubmitter:
    def __init__(self, db: Database, saver: EntrySaver, holds: HoldChecks) -> None:
        self._holds = holds
        self._saver = saver
        self._commit = GroupCommit(db, self._add_batch)

    async def submit(self, caller: Caller, body: NewWrite | NewMove, key: str | None) -> Entry:
        """Returns the new entry once it is committed, or the earlier one if this repeats a submission."""
        scope = access.to_submit_writes(caller).require_anywhere()
        entry = entry_from_api(caller, body, key, scope.only_site)
        held = await self._holds.on_submission(entry)
        return await self._commit.submit(_Submission(entry, caller, scope, held))

    async def on_line_writes(self, tx: Tx, events: list[SubmitWrite]) -> None:
        """A write that cannot be sent is stored as refused. The line learns of that from its event."""
        entries = [entry_from_line(event) for event in events]
        workcenters = await find_workcenters(tx, [_workcenter_key(entry) for entry in entries])
        for entry in entries:
            if found := workcenters.get(_workcenter_key(entry)):
                assign_workcenter(entry, found.workcenter)
            elif entry.state == "queued":
                entry.state, entry.result = "refused", unknown_workcenter_result(entry)
        await self._saver.add(tx, entries)

    async def _add_batch(self, tx: Tx, batch: list[_Submission]) -> list[Entry | Exception]:
        workcenters = await find_workcenters(tx, [_workcenter_key(each.entry) for each in batch])
        results: dict[str, Entry | Exception] = {}
        for submission in batch:
            try:
                _admit(submission, workcenters.get(_workcenter_key(submission.entry)))
                await _refuse_if_held(tx, submission)
            except Problem as problem:
                results[submission.entry.id] = problem
        admitted = [each for each in batch if each.entry.id not in results]
        added = await self._saver.add(tx, [each.entry for each in admitted])
        for submission in admitted:
            entry = submission.entry
            results[entry.id] = entry if entry.id in added else await _answer_repeated_key(tx, submission)
        return [results[each.entry.id] for each in batch]


def _workcenter_key(entry: Entry) -> WorkcenterKey:
    return entry.company_id, entry.workcenter


def _admit(submission: _Submission, found: WorkcenterWithLines | None) -> None:
    """Completes the entry from its workcenter. Raises if that is wrong, or outside the caller's scope."""
    entry = submission.entry
    workcenter, line_ids = found or (None, [])
    check_workcenter(entry, workcenter)
    if workcenter:
        assign_workcenter(entry, workcenter)
    submission.scope.require_workcenter(entry.site_id, line_ids)


async def _refuse_if_held(tx: Tx, submission: _Submission) -> None:
    """The repeat of a submission that was accepted before the hold still gets its record."""
    entry, held = submission.entry, submission.held
    if held and not await store.is_key_taken(tx, entry.key_digest):
        raise Conflict(explain_hold(entry, held), code="unit-not-available")


async def _answer_repeated_key(tx: Tx, submission: _Submission) -> Entry | Conflict:
    """A company's accounts share their keys, so the earlier entry may be one that the caller cannot read."""
    earlier, line_ids = await store.by_key(tx, submission.entry.key_digest)
    if not access.to_see_work(submission.caller).covers_workcenter(earlier.site_id, line_ids):
        detail = "This Idempotency-Key was used at another site or line. Use a new key."
    elif earlier.body_digest != submission.entry.body_digest:
        detail = f"This Idempotency-Key was used for {earlier.id}, with another body. Use a new key."
    else:
        return earlier
    return Conflict(detail, code="idempotency-key-reused")
