"""A row's metadata: the facets that mean something to Floorline, and how more are merged in."""

from collections.abc import Hashable, Sequence
from typing import Any

from pydantic import Field, TypeAdapter, ValidationError

from escalations_api.rows.models import StoredRow
from floorline_contracts.base import Input, JsonObject, Model, Name, explain
from floorline_contracts.exact_json import dumps
from floorline_contracts.lines import Material, TraceEntry
from floorline_runtime.problems import Invalid, TooLarge

MAX_BYTES = 512 * 1024

#: Grants are checked against these, so nothing changes them once the row is parked.
PLACE = ("siteId", "lineId")

_TRACE = TypeAdapter(list[TraceEntry])


class _TypedMaterial(Material, Input):
    pass


class _TypedEntry(TraceEntry, Input):
    """A misspelt field is refused, since a recall would miss the lot that it held."""

    materials: list[_TypedMaterial] = []  # type: ignore[assignment]


class _Traced(Model):
    trace: list[_TypedEntry] = []


class _Known(_Traced):
    site_id: Name | None = None
    line_id: Name | None = None
    decisions: list[Name] | None = Field(None, min_length=1)
    lots: list[Name] = []


def _refuse_unless(shape: type[Model], document: JsonObject, field: str) -> None:
    try:
        shape.model_validate(document, by_name=False)
    except ValidationError as error:
        raise Invalid(f"{field}.{explain(error)}", field=field) from None


def check_size(document: JsonObject, field: str) -> None:
    if len(dumps(document)) > MAX_BYTES:
        raise TooLarge(f"{field}: is over the limit of {MAX_BYTES:,} bytes for one row.", field=field)


def check_metadata(metadata: JsonObject) -> None:
    check_size(metadata, "metadata")
    _refuse_unless(_Known, metadata, "metadata")


def check_resolution(resolution: JsonObject) -> None:
    check_size(resolution, "resolution")
    _refuse_unless(_Traced, resolution, "resolution")


def text_of(metadata: JsonObject, facet: str) -> str | None:
    value = metadata.get(facet)
    return value if isinstance(value, str) else None


def list_of(metadata: JsonObject, facet: str) -> list[Any]:
    value = metadata.get(facet)
    return value if isinstance(value, list) else []


def identity(value: Any) -> Hashable:
    """Equal for JSON values that are equal, whatever their order of keys. `true` is not 1."""
    if isinstance(value, dict):
        return frozenset((name, identity(member)) for name, member in value.items())
    if isinstance(value, list):
        return tuple(map(identity, value))
    return (bool, value) if isinstance(value, bool) else value


def _merge(old: Any, new: Any) -> Any:
    if not (isinstance(old, list) and isinstance(new, list)):
        return new
    present = set(map(identity, old))
    return [*old, *{same: member for member in new if (same := identity(member)) not in present}.values()]


def merged(metadata: JsonObject, facets: JsonObject) -> JsonObject:
    """A list gains the members that it lacks. Any other facet is replaced."""
    return replaced(metadata, {name: _merge(metadata.get(name), value) for name, value in facets.items()})


def replaced(metadata: JsonObject, facets: JsonObject) -> JsonObject:
    return metadata | {name: value for name, value in facets.items() if name not in PLACE}


def first_rewritten(row: StoredRow, facets: JsonObject, *, by_parker: bool) -> str | None:
    """The first of an item's facets that would change something that is not its author's to change."""
    for name, value in facets.items():
        old = row.metadata.get(name)
        # A parker's lists may grow, except those that say what a worker may answer, and for which units.
        grows = isinstance(old, list) and isinstance(value, list) and name != "units"
        parkers = name == "decisions" or (name in row.parked_facets and not grows)
        fixed = name in PLACE or (parkers and not by_parker)
        if fixed and identity(_merge(old, value)) != identity(old):
            return name
    return None


def trace_in(document: JsonObject) -> list[TraceEntry]:
    return _TRACE.validate_python(document["trace"]) if "trace" in document else []


def lots_of(trace: Sequence[TraceEntry]) -> JsonObject:
    lots = dict.fromkeys(material.lot for entry in trace for material in entry.materials)
    return {"lots": list(lots)} if lots else {}


def as_facet(trace: Sequence[TraceEntry]) -> JsonObject:
    return {"trace": [entry.model_dump(exclude_none=True) for entry in trace]} if trace else {}


def done_at(row: StoredRow, station: str, trace: Sequence[TraceEntry]) -> list[TraceEntry]:
    """Fills in what somebody who works a row need not type: the station, the job and the process."""
    known = {
        "machine": station,
        "job_id": text_of(row.metadata, "jobId"),
        "process": text_of(row.metadata, "process"),
    }
    return [
        entry.model_copy(update={name: getattr(entry, name) or value for name, value in known.items()})
        if entry.machine in (None, station)
        else entry
        for entry in trace
    ]


def first_stranger(row: StoredRow, trace: Sequence[TraceEntry]) -> str | None:
    """The first traced unit that is not on the row, if the row names its units."""
    units = {
        identity(unit.get("unitId") if isinstance(unit, dict) else unit)
        for unit in list_of(row.metadata, "units")
    }
    return next((entry.unit_id for entry in trace if units and entry.unit_id not in units), None)
