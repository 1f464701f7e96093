"""Writes an install's set-up to a folder, or brings an earlier export up to date."""

import hashlib
import itertools
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from floorline_cli.plant_files.documents import Secret, plain_text, secrets_in, value_at, with_value
from floorline_cli.plant_files.kind import Mistakes, Record, RecordsByKind
from floorline_cli.plant_files.reader import (
    COMPLETE,
    INCOMPLETE,
    MARKER,
    FolderReader,
    as_utf8,
    is_json,
    is_set_up,
    visible_files,
)
from floorline_contracts.base import JsonObject, Place
from floorline_contracts.exact_json import dumps

VARIABLES_FILE = "variables.env.example"

_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


@dataclass
class ExportResult:
    written: list[Path] = field(default_factory=list)
    removed: list[Path] = field(default_factory=list)


def write_folder(folder: Path, installed: RecordsByKind, environment: Mapping[str, str]) -> ExportResult:
    """Touches only the files that differ, and none that is not a plant file."""
    present = visible_files(folder)
    if Path(MARKER) not in present and (
        other := [file for file in present if is_json(file) or is_set_up(file)]
    ):
        raise Mistakes(
            f"{folder} is not an earlier export, and holds {other[0]}. Give a new or empty folder."
        )
    reader = FolderReader(folder, environment, is_for_export=True)
    contents = _Layout(reader.read()).contents(installed)
    result = ExportResult(
        [file for file in contents if file not in present or (folder / file).read_bytes() != contents[file]],
        [file for file in present if (is_set_up(file) or file in reader.attached) and file not in contents],
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).write_bytes(_formatted(INCOMPLETE))
    for file in result.removed:
        (folder / file).unlink()
    for file in result.written:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(contents[file])
    (folder / MARKER).write_bytes(_formatted(COMPLETE))
    return result


def _formatted(value: object) -> bytes:
    return msgspec.json.format(dumps(value), indent=2) + b"\n"


def _safe_name(name: str) -> str:
    """Lower-case ASCII, which is the same name on every file system."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    safe = re.sub(r"[^a-z0-9_]+", "-", plain)[:60].strip("-") or hashlib.sha256(name.encode()).hexdigest()[:8]
    return f"{safe}_" if _RESERVED_ON_WINDOWS.fullmatch(safe) else safe


def _unused(name: str, separator: str, taken: set[str]) -> str:
    numbered = (f"{name}{separator}{number}" for number in itertools.count(2))
    free = next(each for each in itertools.chain([name], numbered) if each not in taken)
    taken.add(free)
    return free


class _Layout:
    """Chooses the names of files and variables. A record keeps those that the earlier export has for it."""

    def __init__(self, earlier: RecordsByKind) -> None:
        self._earlier = earlier
        records = [record for by_key in earlier.values() for record in by_key.values()]
        self._stems = {record.file.lower().removesuffix(".json") for record in records}
        self._variables = {
            str(each.variable) for record in records for _, each in secrets_in(record.document)
        }
        self._used_variables: set[str] = set()
        self._contents: dict[Path, bytes] = {}

    def contents(self, installed: RecordsByKind) -> dict[Path, bytes]:
        lists: dict[Path, list[JsonObject]] = {}
        for kind, records in installed.items():
            for record in records.values():
                earlier = self._earlier[kind].get(record.key)
                file = self._file(record, earlier)
                document = self._with_variables(record, earlier)
                if kind.namesakes == "numbered" and record.key.namesake > 1:
                    document = {"namesake": record.key.namesake} | document
                if kind.is_listed:
                    lists.setdefault(file, []).append(document)
                else:
                    self._contents[file] = _formatted(self._with_texts_attached(record, document, file))
        variables = "".join(f"{name}=\n" for name in sorted(self._used_variables))
        listed = {file: _formatted(documents) for file, documents in lists.items()}
        return self._contents | listed | {Path(VARIABLES_FILE): variables.encode()}

    def _file(self, record: Record, earlier: Record | None) -> Path:
        kind = record.kind
        if is_json(Path(kind.home)):
            return Path(kind.home)
        stem = "/".join([kind.home, *map(_safe_name, kind.file_names(record.document))])
        if kind.is_listed:
            return Path(f"{stem}.json")
        if earlier and Path(earlier.file) not in self._contents:
            return Path(earlier.file)
        return Path(f"{_unused(stem, '-', self._stems)}.json")

    def _with_variables(self, record: Record, earlier: Record | None) -> JsonObject:
        document = record.document
        variables = dict(earlier.address_variables) if earlier else {}
        for at, _ in secrets_in(document):
            chosen = value_at(earlier.document, at) if earlier else None
            variables[at] = (
                str(chosen.variable) if isinstance(chosen, Secret) else self._new_variable(record, at)
            )
        for at, variable in variables.items():
            if value_at(document, at) is not None:
                document = with_value(document, at, {"env": variable})
                self._used_variables.add(variable)
        return document

    def _new_variable(self, record: Record, at: Place) -> str:
        """Such as `PLANT_PLEX_PASSWORD`. The prefix keeps it apart from Floorline's own settings."""
        words = [
            record.kind.noun.split()[0],
            *record.key.names,
            *(str(step) for step in at if step != "value"),
        ]
        name = "_".join(["plant", *map(_safe_name, words)]).replace("-", "_").upper()
        return _unused(name[:190], "_", self._variables)

    def _with_texts_attached(self, record: Record, document: JsonObject, file: Path) -> JsonObject:
        """A text whose line ends matter, such as a CSV payload with CRLF, stays in the JSON."""
        for at, suffix in record.kind.texts.items():
            if (text := value_at(document, at)) and text == plain_text(text):
                attachment = file.with_name(file.stem + suffix)
                self._contents[attachment] = text.encode()
                document = with_value(document, at, {"file": as_utf8(attachment.name)})
        return document
