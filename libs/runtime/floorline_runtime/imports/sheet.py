"""Reads a spreadsheet's CSV into rows of values, with each mistake at its line and column."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from floorline_contracts.base import JsonObject, Model
from floorline_runtime.imports import cells
from floorline_runtime.problems import Invalid

MAX_ROWS = 500  # an import is one transaction, and badge sign-ins wait for one of people
MAX_COLUMNS = 200

ModelT = TypeVar("ModelT", bound=BaseModel)

_DELIMITERS = ",;\t|"
_HEADINGS_WITHIN_ROWS = 20
_BLANKS = ("", "-", "n/a")
_CLEARS = "none"
_NOT_NAMES = ("", "total", "totals", "subtotal", "grandtotal")  # as `cells.folded` gives them


@dataclass(frozen=True)
class Column:
    field: str  # as in the API's JSON
    heading: str
    other_headings: tuple[str, ...] = ()
    read: Callable[[str], Any] = cells.text
    is_list: bool = False  # then several columns may share the heading, with or without a number after it
    clearable: bool = False

    def has_heading(self, cell: str) -> bool:
        given = cells.folded(cell).rstrip("0123456789" if self.is_list else "")
        return given in map(cells.folded, (self.field, self.heading, *self.other_headings))


class CellMistake(Model):
    column: str | None
    message: str


@dataclass
class SheetRow:
    line: int  # in the file
    number: int  # in the spreadsheet, where a cell's line breaks do not count
    columns: Sequence[Column]
    values: JsonObject = field(default_factory=dict)  # by field, for the cells that are filled
    mistakes: list[CellMistake] = field(default_factory=list)

    def refuse(self, field_name: str | None, message: str) -> None:
        """Records a mistake, unless the column already has one, from which this would only follow."""
        heading = next((each.heading for each in self.columns if each.field == field_name), None)
        if heading is None or all(each.column != heading for each in self.mistakes):
            self.mistakes.append(CellMistake(column=heading, message=message))

    def validated(self, model: type[ModelT], values: JsonObject) -> ModelT | None:
        try:
            return model.model_validate(values)
        except ValidationError as error:
            for each in error.errors():
                self.refuse(str(each["loc"][0]), each["msg"].removeprefix("Value error, "))
            return None


@dataclass(frozen=True)
class Sheet:
    rows: list[SheetRow]
    ignored_headings: list[str]


class _Record(NamedTuple):
    line: int
    number: int
    cells: list[str]


def read_sheet(content: str, columns: Sequence[Column]) -> Sheet:
    """The first column is the key, which each row needs and no two may share, whatever their case.

    Raises `Invalid` if the file as a whole cannot be read.
    """
    content = content.removeprefix("\ufeff")
    delimiter, header = _find_header(content, columns)
    placed = _place_columns(header, columns)
    below = (record for record in _records(content, delimiter) if record.number > header.number)
    records = list(islice((record for record in below if record.cells != header.cells), MAX_ROWS + 1))
    if not records:
        raise _unreadable(f"There is nothing below the headings on line {header.line}.")
    if len(records) > MAX_ROWS:
        raise _unreadable(f"Line {records[-1].line}: a file has at most {MAX_ROWS:,} rows. Split it.")
    rows = [_read_row(record, header, placed, columns) for record in records]
    _check_keys(rows, columns[0])
    ignored = [cell for index, cell in enumerate(header.cells) if cell and index not in placed]
    return Sheet(rows, ignored)


def _unreadable(cause: str) -> Invalid:
    return Invalid(cause, code="unreadable-sheet", field="csv")


def _records(content: str, delimiter: str) -> Iterator[_Record]:
    """Leaves out blank rows, and the blank cells that end a row."""
    reader = csv.reader(
        io.StringIO(content, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    line = 1
    try:
        for number, raw in enumerate(reader, 1):
            while raw and not cells.tidied(raw[-1]):
                raw.pop()
            if len(raw) > MAX_COLUMNS:
                raise _unreadable(f"Line {line}: a file has at most {MAX_COLUMNS} columns.")
            if raw:
                yield _Record(line, number, [cells.tidied(cell) for cell in raw])
            line = reader.line_num + 1
    except csv.Error as error:
        raise _unreadable(
            f"Line {line}: a quotation mark is misplaced or never closed, or a cell is too long ({error})."
        ) from None


def _find_header(content: str, columns: Sequence[Column]) -> tuple[str, _Record]:
    """The delimiter and the row that give the most known headings. A title or `sep=;` may stand above it."""
    candidates, failures = [], []
    for delimiter in _DELIMITERS:
        try:
            for record in islice(_records(content, delimiter), _HEADINGS_WITHIN_ROWS):
                if any(map(columns[0].has_heading, record.cells)):
                    known = sum(any(map(column.has_heading, record.cells)) for column in columns)
                    candidates.append((known, delimiter, record))
        except Invalid as failure:
            failures.append(failure)
    if candidates:
        _, delimiter, header = max(candidates, key=lambda candidate: candidate[0])
        return delimiter, header
    if len(failures) == len(_DELIMITERS):
        raise failures[0]
    key, *others = (column.heading for column in columns)
    raise _unreadable(f'Line 1 needs the heading "{key}". The other headings are: {", ".join(others)}.')


def _place_columns(header: _Record, columns: Sequence[Column]) -> dict[int, Column]:
    placed: dict[int, Column] = {}
    for column in columns:
        found = [i for i, cell in enumerate(header.cells) if i not in placed and column.has_heading(cell)]
        if len(found) > 1 and not column.is_list:
            # A heading that two columns know, such as "Name", goes to the one that has no other.
            others = [each for each in columns if each is not column]
            found = [
                i for i in found if not any(each.has_heading(header.cells[i]) for each in others)
            ] or found
        if len(found) > 1 and not column.is_list:
            first, second = (header.cells[index] for index in found[:2])
            raise _unreadable(
                f'Line {header.line}: "{first}" and "{second}" both mean {column.heading}. Remove one.'
            )
        placed |= dict.fromkeys(found, column)
    return placed


def _read_row(
    record: _Record, header: _Record, placed: dict[int, Column], columns: Sequence[Column]
) -> SheetRow:
    row = SheetRow(record.line, record.number, columns)
    for index, cell in enumerate(record.cells):
        if cell.casefold() in _BLANKS:
            continue
        if column := placed.get(index):
            _read_cell(row, column, cell)
        elif index >= len(header.cells) or not header.cells[index]:
            row.refuse(None, f"Column {index + 1} has a value but no heading. Give it one, or empty it")
    return row


def _read_cell(row: SheetRow, column: Column, cell: str) -> None:
    clears = cell.casefold() == _CLEARS
    try:
        if column.is_list:
            row.values.setdefault(column.field, []).extend([] if clears else column.read(cell))
        else:
            row.values[column.field] = None if clears and column.clearable else column.read(cell)
    except ValueError as error:
        row.refuse(column.field, str(error))


def _check_keys(rows: list[SheetRow], key: Column) -> None:
    first_lines: dict[str, int] = {}
    for row in rows:
        if not (name := row.values.get(key.field)):
            row.refuse(key.field, "Fill this in")
        elif cells.folded(name) in _NOT_NAMES:
            row.refuse(key.field, f'"{name:.60}" is not a name. Delete this row')
        elif (first := first_lines.setdefault(name.casefold(), row.line)) != row.line:
            row.refuse(key.field, f'"{name:.60}" is on line {first} too')
