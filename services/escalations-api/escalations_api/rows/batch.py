"""Runs commands, in order, on rows that are locked and in memory. Nothing here does I/O."""

from collections.abc import Iterable
from datetime import datetime

from escalations_api.rows import access, rules
from escalations_api.rows.actions import AddItem, Change, Command, Park, Resolve
from escalations_api.rows.models import StoredRow
from floorline_contracts.base import JsonObject
from floorline_runtime.problems import Conflict, Problem


class FormNotChecked(Exception):
    """Checking a form takes time, so the caller does it outside the batch, and then asks again."""

    def __init__(self, schema: JsonObject) -> None:
        self.schema = schema


Outcome = StoredRow | Problem | FormNotChecked


class Batch:
    def __init__(self, locked: Iterable[StoredRow], inserted: set[str], now: datetime) -> None:
        self._inserted = inserted
        self._now = now
        self._rows: dict[str, StoredRow] = {}
        self._ids: dict[tuple[str, str | None], str] = {}
        #: Each row as the table has it.
        self.stored: dict[str, StoredRow] = {}
        #: Pairs of row id and item key that are known to be taken.
        self.items: set[tuple[str, str]] = set()
        self.changes: list[Change] = []
        for row in locked:
            self._admit(row)

    def find(self, command: Command) -> StoredRow | None:
        row = self._rows.get(command.id or self._ids.get((command.company_id, command.key), ""))
        return row if row and row.company_id == command.company_id else None

    def run(self, command: Command) -> Outcome:
        try:
            return self._run(command)
        except (Problem, FormNotChecked) as refusal:
            return refusal

    def _run(self, command: Command) -> StoredRow:
        action, caller = command.action, command.caller
        if isinstance(action, Park) and action.row.id in self._inserted:
            self._admit(action.row)
            return self._record(action.row, rules.decide(action.row, command, self._now))
        row = self.find(command)
        if row and caller:
            # The timer may be a moment behind. A service's facts, which may have queued, are not held to it.
            row = self._record(row, rules.with_time(row, self._now))
        if row is None or (caller and not access.may_read(caller, row)):
            raise _key_taken() if isinstance(action, Park) else access.no_such_row(command.id or command.key)
        if isinstance(action, Park) or (
            isinstance(action, AddItem) and (row.id, action.item.key) in self.items
        ):
            return row
        if caller:
            access.check(caller, row, action)
            if isinstance(action, Resolve) and row.form_schema and not action.fits_form:
                raise FormNotChecked(row.form_schema)
        return self._record(row, rules.decide(row, command, self._now))

    def _admit(self, row: StoredRow) -> None:
        self.stored[row.id] = self._rows[row.id] = row
        self._ids[row.company_id, row.key] = row.id

    def _record(self, row: StoredRow, changes: list[Change]) -> StoredRow:
        for change in changes:
            row = self._rows[row.id] = change.row
            if change.item:
                self.items.add((row.id, change.item.key))
        self.changes += changes
        return row


def _key_taken() -> Conflict:
    return Conflict(
        "This key belongs to a row that you may not see. Choose another.", code="key-taken", field="key"
    )
