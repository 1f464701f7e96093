"""Validates, reads and merges facets, which are the top-level fields of an escalation's metadata."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any

from pydantic import Field, TypeAdapter, ValidationError

from escalations_api.domain.escalation import StoredEscalation
from floorline_contracts.base import Input, JsonObject, Model, Name, explain
from floorline_contracts.exact_json import dumps
from floorline_contracts.facets import Facet
from floorline_contracts.lines import Material, TraceEntry
from floorline_runtime.problems import Invalid, TooLarge

MAX_BYTES = 512 * 1024
_MAX_NAME_LENGTH = 200

#: How many members services may merge into these facets. The production log has them all.
SERVICE_BOUNDS = {Facet.TRACE: 25, Facet.LOTS: 100}

#: Grants are checked against these, so nothing changes them once the escalation is created.
_PLACE_FACETS = (Facet.SITE_ID, Facet.LINE_ID)

_TRACE = TypeAdapter(list[TraceEntry])


class StrictMaterial(Material, Input):
    pass


class _StrictTraceEntry(TraceEntry, Input):
    """A trace entry that refuses unknown fields, since a recall would miss a lot under a misspelt one."""

    materials: list[StrictMaterial] = []  # type: ignore[assignment]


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
    """Returns `old` itself if nothing changes."""
    if not (isinstance(old, list) and isinstance(new, list)):
        return old if type(old) is type(new) and dumps(old) == dumps(new) else new
    # `==` is much quicker than making a key for each member of a long list, and never misses a match.
    candidates = [member for member in old if member in new] if len(new) <= 10 else old
    present = set(map(equality_key, candidates))
    added = {key: member for member in new if (key := equality_key(member)) not in present}
    return [*old, *added.values()] if added else old


def merged(metadata: JsonObject, facets: JsonObject) -> JsonObject:
    """A list gains the members that it lacks. Any other facet is replaced.

    If nothing changes it returns `metadata` itself, which is then neither stored nor streamed again.
    """
    values = {name: _merge(metadata.get(name), value) for name, value in facets.items()}
    changed = {
        name: value for name, value in values.items() if name not in metadata or value is not metadata[name]
    }
    return replaced(metadata, changed) if changed.keys() - _PLACE_FACETS else metadata


def merged_within_bounds(metadata: JsonObject, facets: JsonObject) -> JsonObject:
    """As `merged`, but `trace` and `lots` stop growing at their bounds, and `traceIsPartial` says so."""
    bounded = dict(facets)
    for name, bound in SERVICE_BOUNDS.items():
        if name in facets:
            old = list_of(metadata, name)
            members, room = _merge(old, list_of(facets, name)), max(bound, len(old))
            bounded[name] = members[len(old) : room]
            if len(members) > room:
                bounded["traceIsPartial"] = True
    return merged(metadata, bounded)


def replaced(metadata: JsonObject, facets: JsonObject) -> JsonObject:
    return metadata | {name: value for name, value in facets.items() if name not in _PLACE_FACETS}


def first_forbidden_change(
    escalation: StoredEscalation, facets: JsonObject, *, by_creator: bool
) -> str | None:
    """The first of an item's facets that would change something that is not its author's to change."""
    for name, value in facets.items():
        old = escalation.metadata.get(name)
        # Anybody may extend a list that the creator set, except `decisions` and `units`, which limit answers.
        grows = isinstance(old, list) and isinstance(value, list)
        creator_only = name in (Facet.DECISIONS, Facet.UNITS) or (
            name in escalation.creator_facets and not grows
        )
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


def unit_ids_in(metadata: JsonObject) -> list[str]:
    """The ids in `units`, whose members are `{unitId}` or plain ids."""
    names = (
        unit.get("unitId") if isinstance(unit, dict) else unit for unit in list_of(metadata, Facet.UNITS)
    )
    return list(
        dict.fromkeys(name for name in names if isinstance(name, str) and len(name) <= _MAX_NAME_LENGTH)
    )


def check_listed(unit_ids: Iterable[str], listed: Collection[str], field: str) -> None:
    allowed = set(listed)
    if stranger := next((unit_id for unit_id in unit_ids if unit_id not in allowed), None):
        raise Invalid(
            f"{stranger} is not one of the units that this is about. Check its id.",
            code="unit-not-on-row",
            field=field,
        )
