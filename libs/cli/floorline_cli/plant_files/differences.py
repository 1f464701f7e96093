"""Describes a change for the terminal, one field to a line."""

import difflib
from collections.abc import Iterator

from floorline_cli.plant_files.applier import Change
from floorline_cli.plant_files.documents import Secret
from floorline_contracts.exact_json import dumps


def describe(change: Change) -> Iterator[str]:
    verb = "add" if change.before is None else "remove" if change.after is None else "change"
    yield f"{verb} {change.step.record}"
    if change.after is not None:
        before, after = list(_lines(change.before or {}, "")), list(_lines(change.after, ""))
        for tag, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
            if tag != "equal":
                yield from (f"    - {line}" for line in before[start:end])
                yield from (f"    + {line}" for line in after[new_start:new_end])
    if change.before is not None:
        yield from (f"    ~ {name}: a new value" for name in change.changed_secrets)
    if change.step.summary:
        yield f"    ~ {change.step.summary}"


def _lines(value: object, at: str) -> Iterator[str]:
    if isinstance(value, dict) and (value or not at):
        for name in sorted(value):
            yield from _lines(value[name], f"{at}.{name}" if at else name)
    elif isinstance(value, list) and any(isinstance(member, dict) for member in value):
        for index, member in enumerate(value):
            # A name, unlike an index, stays the same when another member is put before it.
            name = member.get("machineId") or member.get("name") if isinstance(member, dict) else None
            yield from _lines(member, f"{at}[{name or index}]")
    elif isinstance(value, str) and "\n" in value:
        yield from (f"{at}| {_printable(line)}" for line in value.split("\n"))
    else:
        yield f"{at}: {'(secret)' if isinstance(value, Secret) else dumps(value).decode()}"


def _printable(line: str) -> str:
    """Escapes control characters, with which a text could hide other lines on the terminal."""
    return "".join(each if each.isprintable() or each == "\t" else ascii(each)[1:-1] for each in line)
