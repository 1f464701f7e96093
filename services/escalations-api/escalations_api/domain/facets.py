"""Validates, reads and merges facets, which are the top-level fields of an escalation's metadata."""

from collections.abc import Hashable, Sequence
from typing import Any

from pydantic import Field, TypeAdapter, ValidationError

from escalations_api.domain.escalation import StoredEscalation
from floorline_contracts.base import Input, JsonObject, Model, Name, explain
from floorline_contracts.exact_json import dumps
from floorline_contracts.facets import Facet
from floorline_contracts.lines import Material, TraceEntry
from floorline_runtime.problems import Invalid, TooLarge

MAX_BYTES = 512 * 1024

#: Grants are checked against these, so nothing changes them once the escalation is created.
_PLACE_FACETS = (Facet.SITE_ID, Facet.LINE_ID)

_TRACE = TypeAdapter(list[TraceEntry])


class _StrictMaterial(Material, Input):
    pass


class _StrictTraceEntry(TraceEntry, Input):
    """A trace entry that refuses unknown fields, since a recall would miss a lot under a misspelt one."""

    materials: list[_StrictMaterial] = []  # type: ignore[assignment]


class _WithTrace(Model):
    trace: list[_StrictTraceEntry] = []


class _KnownFacets(_WithTrace):
    site_id: Name | None = None
    line_id: Name | None = None
    decisions: list[Name] | None = Field(None, min_length=1)
    lots: list[Name] = []


def _validate(model: type[Model], document: JsonObject, field: str) -> None:
    try:
        model.model_validate(document, by_name=False)
    except ValidationError as error:
        raise Invalid(f"{field}.{explain(error)}", field=field) from None


def check_size(document: JsonObject, field: str) -> None:
    if len(dumps(document)) > MAX_BYTES:
        raise TooLarge(f"{field}: is over the limit of {MAX_BYTES:,} bytes for one row.", field=field)


def check_metadata(metadata: JsonObject) -> None:
    check_size(metadata, "metadata")
    _validate(_KnownFacets, metadata, "metadata")


def check_resolution(resolution: JsonObject) -> None:
    check_size(resolution, "resolution")
    _validate(_WithTrace, resolution, "resolution")


def text_of(metadata: JsonObject, facet: str) -> str | None:
    value = metadata.get(facet)
    return value if isinstance(value, str) else None


def list_of(metadata: JsonObject, facet: str) -> list[Any]:
    value = metadata.get(facet)
    return value if isinstance(value, list) else []


def equality_key(value: Any) -> Hashable:
    """A hashable key that is equal for equal JSON values, in any order of fields. `true` differs from 1."""
    if isinstance(value, dict):
        return frozenset((name, equality_key(member)) for name, member in value.items())
    if isinstance(value, list):
        return tuple(map(equality_key, value))
    return (bool, value) if isinstance(value, bool) else value


def _merge(old: Any, new: Any) -> Any:
    if not (isinstance(old, list) and isinstance(new, list)):
        return new
    present = set(map(equality_key, old))
    return [*old, *{key: member for member in new if (key := equality_key(member)) not in present}.values()]


def merged(metadata: JsonObject, facets: JsonObject) -> JsonObject:
    """A list gains the members that it lacks. Any other facet is replaced."""
    return replaced(metadata, {name: _merge(metadata.get(name), value) for name, value in facets.items()})


def replaced(metadata: JsonObject, facets: JsonObject) -> JsonObject:
    return metadata | {name: value for name, value in facets.items() if name not in _PLACE_FACETS}


def first_forbidden_change(
    escalation: StoredEscalation, facets: JsonObject, *, by_creator: bool
) -> str | None:
    """The first of an item's facets that would change something that is not its author's to change."""
    for name, value in facets.items():
        old = escalation.metadata.get(name)
        # Anybody may extend a list that the creator set, except `decisions` and `units`, which limit answers.
        grows = isinstance(old, list) and isinstance(value, list) and name != Facet.UNITS
        creator_only = name == Facet.DECISIONS or (name in escalation.creator_facets and not grows)
        fixed = name in _PLACE_FACETS or (creator_only and not by_creator)
        if fixed and equality_key(_merge(old, value)) != equality_key(old):
            return name
    return None


def trace_in(document: JsonObject) -> list[TraceEntry]:
    return _TRACE.validate_python(document[Facet.TRACE]) if Facet.TRACE in document else []


def lots_facet(trace: Sequence[TraceEntry]) -> JsonObject:
    lots = dict.fromkeys(material.lot for entry in trace for material in entry.materials)
    return {Facet.LOTS: list(lots)} if lots else {}


def trace_facet(trace: Sequence[TraceEntry]) -> JsonObject:
    return {Facet.TRACE: [entry.model_dump(exclude_none=True) for entry in trace]} if trace else {}


def with_station_defaults(
    escalation: StoredEscalation, station: str, trace: Sequence[TraceEntry]
) -> list[TraceEntry]:
    """Fills in the machine, job and process of the station's own entries, so that a user need not."""
    defaults = {
        "machine": station,
        "job_id": text_of(escalation.metadata, Facet.JOB_ID),
        "process": text_of(escalation.metadata, Facet.PROCESS),
    }
    return [
        entry.model_copy(update={name: getattr(entry, name) or value for name, value in defaults.items()})
        if entry.machine in (None, station)
        else entry
        for entry in trace
    ]


def first_unlisted_unit(escalation: StoredEscalation, trace: Sequence[TraceEntry]) -> str | None:
    """The first traced unit that is missing from the escalation's `units`, if it lists any."""
    units = {
        equality_key(unit.get("unitId") if isinstance(unit, dict) else unit)
        for unit in list_of(escalation.metadata, Facet.UNITS)
    }
    return next((entry.unit_id for entry in trace if units and entry.unit_id not in units), None)
