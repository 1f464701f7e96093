"""Reads a folder of plant files, and finds the mistakes that need no server."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from floorline_cli.plant_files.documents import Secret, plain_text, value_at, with_value
from floorline_cli.plant_files.kind import Kind, Mistakes, Record, RecordKey, Records, RecordsByKind
from floorline_cli.plant_files.kinds import KINDS
from floorline_contracts.base import JsonObject, Place, explain, place
from floorline_contracts.exact_json import bounded_number, dumps, parse, parse_file

#: Marks a folder as an export, so that neither command mistakes another folder for one.
MARKER = "floorline.json"
COMPLETE = {"format": 1}
INCOMPLETE = {"format": 1, "incomplete": True}

MAX_FILE_BYTES = 64 * 1024 * 1024
_MAX_NAME_LENGTH = 500
_VARIABLE = re.compile(r"[A-Za-z_]\w{0,199}", re.ASCII)
_KINDS_BY_HOME = {kind.home: kind for kind in KINDS}


def visible_files(folder: Path) -> list[Path]:
    """Relative paths, without hidden ones such as `.git` and editors' drafts."""
    files = []
    for parent, subfolders, names in os.walk(folder, onerror=_raise_unless_missing, followlinks=True):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        files += [Path(parent, name).relative_to(folder) for name in names if not name.startswith(".")]
    return sorted(files)


def _raise_unless_missing(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


def as_utf8(from_system: str) -> str:
    """Decodes the bytes of a file's name or a variable, which an ASCII locale leaves as surrogates."""
    return os.fsencode(from_system).decode()


def is_json(file: Path) -> bool:
    return file.suffix.lower() == ".json"


def kind_of(file: Path) -> Kind | None:
    return _KINDS_BY_HOME.get(file.parts[0])


def is_set_up(file: Path) -> bool:
    """Whether it is a record's file, or is named like a text that one attaches."""
    kind = kind_of(file)
    return bool(kind and (is_json(file) or file.name.endswith(tuple(kind.texts.values()))))


def read_folder(folder: Path, environment: Mapping[str, str]) -> RecordsByKind:
    """Raises `Mistakes` with all that it finds."""
    if not (folder / MARKER).is_file():
        raise Mistakes(f"{folder} has no {MARKER}. Give a folder that `floorline export` wrote.")
    reader = FolderReader(folder, environment)
    records = reader.read()
    if reader.mistakes:
        raise Mistakes(*reader.mistakes)
    return records


class FolderReader:
    """`is_for_export` lets an address's variable be unset, since an export needs only its name."""

    def __init__(self, folder: Path, environment: Mapping[str, str], *, is_for_export: bool = False) -> None:
        self._folder = folder
        self._environment = environment
        self._is_for_export = is_for_export
        self._records: RecordsByKind = {type(kind): {} for kind in KINDS}
        self.attached: set[Path] = set()
        self.mistakes: list[str] = []

    def read(self) -> RecordsByKind:
        files = visible_files(self._folder)
        for file in filter(is_json, files):
            try:
                self._read_file(file)
            except ValueError as error:
                self.mistakes.append(f"{file}: {error}")
        if not self.mistakes:  # a file that could not be read would cause these too
            self.mistakes += [
                f"{file}: no .json file beside it names it. Add one, or remove it."
                for file in files
                if is_set_up(file) and not is_json(file) and file not in self.attached
            ]
            for records in self._records.values():
                self._check_namesakes(records)
        return self._records

    def _read_file(self, file: Path) -> None:
        kind = kind_of(file)
        if kind is None and file != Path(MARKER):
            raise ValueError(f"is not a plant file. Those are in {', '.join(_KINDS_BY_HOME)}.")
        content = parse_file(self._bytes(file), parse_float=bounded_number, parse_constant=_refuse_constant)
        if kind is None:
            if content == INCOMPLETE:
                raise ValueError("the export was cut off. Export again.")
            if content != COMPLETE:
                raise ValueError(f"must be {dumps(COMPLETE).decode()}. Is it from a newer Floorline?")
            return
        for index, written in enumerate(content if isinstance(content, list) else [content]):
            try:
                self._add(kind, file, written)
            except ValueError as error:
                where = f"{file}: entry {index + 1}" if isinstance(content, list) else file
                cause = explain(error) if isinstance(error, ValidationError) else error
                self.mistakes.append(f"{where}: {cause}")

    def _add(self, kind: Kind, file: Path, written: object) -> None:
        if not isinstance(written, dict):
            raise ValueError(f"must be a JSON object that describes one {kind.noun}.")
        document = dict(written)
        namesake = document.pop("namesake", 1) if kind.namesakes == "numbered" else 1
        if type(namesake) is not int or namesake < 1:
            raise ValueError("namesake: must be a whole number, from 1.")
        for at in kind.texts:
            if isinstance(reference := value_at(document, at), dict):
                document = with_value(document, at, self._text(file, at, reference))
        variables = {}
        for at in kind.address_fields:
            if isinstance(reference := value_at(document, at), dict):
                variables[at] = _variable(at, reference)
                document = with_value(document, at, self._address(at, variables[at]))
        _check_fields(kind, document)
        document = kind.checked(parse(dumps(document)))  # refuses what no request can carry
        for at in kind.secret_places(document):
            if (reference := value_at(document, at)) is not None:
                variable = _variable(at, reference)
                document = with_value(document, at, Secret(variable, self._lookup(at, variable)))
        records, key = self._records[type(kind)], RecordKey(kind.names(document), namesake)
        while key in records and kind.namesakes == "in order":
            key = key._replace(namesake=key.namesake + 1)
        if key in records:
            advice = ' Rename one, or give it "namesake": 2.' if kind.namesakes == "numbered" else ""
            raise ValueError(f"{records[key]} is already in {records[key].file}.{advice}")
        records[key] = Record(kind, key, document, str(file), address_variables=variables)

    def _check_namesakes(self, records: Records) -> None:
        for key, record in records.items():
            if key.namesake > 1 and key._replace(namesake=key.namesake - 1) not in records:
                self.mistakes.append(f"{record.file}: namesake: no file has namesake {key.namesake - 1}.")

    def _lookup(self, at: Place, variable: str) -> str | None:
        """An empty variable counts as unset, since CI systems give a missing secret that way."""
        try:
            return as_utf8(self._environment.get(variable, "")) or None
        except UnicodeError:
            raise ValueError(f"{place(at)}: {variable} is not UTF-8.") from None

    def _address(self, at: Place, variable: str) -> str:
        if address := self._lookup(at, variable):
            return address
        if self._is_for_export:
            return variable
        raise ValueError(f"{place(at)}: set the environment variable {variable}.")

    def _text(self, file: Path, at: Place, reference: JsonObject) -> str:
        name = reference.get("file")
        if len(reference) != 1 or not isinstance(name, str) or Path(name).name != name:
            raise ValueError(f'{place(at)}: write {{"file": "NAME"}}, with a file that is beside this one.')
        attached = file.parent / os.fsdecode(name.encode())
        self.attached.add(attached)
        try:
            text = self._bytes(attached).decode()
        except UnicodeDecodeError:
            raise ValueError(f"{place(at)}: {name} is not UTF-8. Save it as UTF-8.") from None
        except ValueError as error:
            raise ValueError(f"{place(at)}: {name} {error}") from None
        return plain_text(text)

    def _bytes(self, file: Path) -> bytes:
        try:
            with (self._folder / file).open("rb") as opened:
                content = opened.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            raise ValueError(f"cannot be read: {error.strerror}.") from None
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"is over the limit of {MAX_FILE_BYTES:,} bytes.")
        return content


def _refuse_constant(text: str) -> None:
    raise ValueError(f"{text} is not a number that JSON has.")


def _variable(at: Place, reference: object) -> str:
    name = reference.get("env") if isinstance(reference, dict) and len(reference) == 1 else None
    if not (isinstance(name, str) and _VARIABLE.fullmatch(name)):
        raise ValueError(
            f'{place(at)}: write {{"env": "NAME"}}, and put its value in that environment variable.'
        )
    return name


def _check_fields(kind: Kind, document: JsonObject) -> None:
    if unknown := [name for name in document if name not in kind.fields]:
        raise ValueError(f"{unknown[0]}: is not a known field. A {kind.noun} has {', '.join(kind.fields)}.")
    for name in kind.fields:
        if document.get(name) is None and name not in kind.defaults and (name,) not in kind.optional_secrets:
            raise ValueError(f"{name}: is required.")
    for name in kind.key_fields:
        if not (isinstance(document[name], str) and 0 < len(document[name]) <= _MAX_NAME_LENGTH):
            raise ValueError(f"{name}: must be text in quotes, of 1 to {_MAX_NAME_LENGTH} characters.")
