"""The request of an import, and the report of what it would do or has done."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Literal, Self

from pydantic import Field

from floorline_contracts.base import Input, Model
from floorline_contracts.exact_json import dumps
from floorline_runtime.imports.sheet import CellMistake, Sheet, SheetRow
from floorline_runtime.problems import Conflict, Invalid

MAX_CHARACTERS = 1_000_000


class SheetUpload(Input):
    csv: str = Field(max_length=MAX_CHARACTERS, description="The file's text")


class ImportRequest(SheetUpload):
    revision: str | None = Field(
        None, max_length=100, description="The preview's. If the import would do anything else, it is a 409"
    )


class CellChange(Model):
    column: str
    before: str | None
    after: str | None


class ImportedRow(Model):
    line: int = Field(description="Where it begins in the file")
    row: int = Field(description="Its number in the spreadsheet, where a cell's line breaks do not count")
    name: str | None
    action: Literal["add", "change", "keep", "refuse"]
    changes: list[CellChange]
    mistakes: list[CellMistake]
    warnings: list[str] = []

    @classmethod
    def of(
        cls, row: SheetRow, before: Mapping[str, str | None] | None, after: Mapping[str, str | None]
    ) -> Self:
        """`before` and `after` have the record's values as a sheet gives them, by field."""
        key, *columns = row.columns
        old = before or {}
        changes = [
            CellChange(column=each.heading, before=old.get(each.field), after=after[each.field])
            for each in columns
            if not row.mistakes and each.field in after and after[each.field] != old.get(each.field)
        ]
        return cls(
            line=row.line,
            row=row.number,
            name=row.values.get(key.field),
            action="refuse" if row.mistakes else "add" if before is None else "change" if changes else "keep",
            changes=changes,
            mistakes=row.mistakes,
        )


class ImportReport(Model):
    rows: list[ImportedRow]
    warnings: list[str] = Field(description="About the whole file, such as the columns that are ignored")
    revision: str = Field(description="Send it with the import, to get exactly what the preview shows")

    @classmethod
    def of(cls, sheet: Sheet, rows: list[ImportedRow], etags: Sequence[str | None]) -> Self:
        """`etags` has the version of each row's record, or None for a new one."""
        edits = [(row, etag) for row, etag in zip(rows, etags, strict=True) if row.action != "keep"]
        ignored = ", ".join(f'"{heading:.60}"' for heading in sheet.ignored_headings)
        return cls(
            rows=rows,
            warnings=[f"These columns are ignored: {ignored}."] if ignored else [],
            revision=hashlib.sha256(dumps(edits)).hexdigest()[:24],
        )

    def check_may_apply(self, request: ImportRequest) -> None:
        """A repeated request finds nothing left to do, and passes."""
        has_work = any(row.action != "keep" for row in self.rows)
        if has_work and request.revision not in (None, self.revision):
            raise Conflict(
                "Somebody has changed one of these since the preview, so nothing was imported. Look at the"
                " preview again.",
                code="preview-outdated",
            )
        mistakes = [
            f"Line {row.line}{f', {each.column}' if each.column else ''}: {each.message.rstrip('.')}."
            for row in self.rows
            for each in row.mistakes
        ]
        if mistakes:
            rest = " The preview lists the rest." if len(mistakes) > 5 else ""
            raise Invalid(f"Nothing was imported. {' '.join(mistakes[:5])}{rest}", code="sheet-has-mistakes")
