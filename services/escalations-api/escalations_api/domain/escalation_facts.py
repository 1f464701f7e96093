"""The facts that changes to escalations add to the production log."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from escalations_api.domain.commands import EscalationChange
from escalations_api.domain.escalation import StoredEscalation
from escalations_api.domain.facets import list_of, text_of, unit_ids_in
from escalations_api.domain.facts import FactKind, LoggedFact, step_id_of, without_blanks
from floorline_contracts.base import JsonObject
from floorline_contracts.exact_json import dumps
from floorline_contracts.facets import EscalationType, Facet
from floorline_contracts.lines import TraceEntry

#: An escalation's texts are copied for each of its units, so those of one with many units are cut short.
_TEXT_BUDGET = 100_000
_MIN_TEXT_LENGTH = 200


def fact_for(change: EscalationChange, kind: FactKind, unit_id: str, **fields: Any) -> LoggedFact:
    escalation = change.escalation
    return LoggedFact(
        kind=kind,
        company_id=escalation.company_id,
        unit_id=unit_id,
        site_id=escalation.site_id,
        line_id=escalation.line_id,
        by=change.by,
        correlation_id=escalation.correlation_id,
        occurred_at=change.at,
        recorded_at=change.at,
        **fields,
    )


def work_fact(change: EscalationChange, entry: TraceEntry) -> LoggedFact:
    """A job's entry is the same step on whichever escalation has it. One with no job is a step of its own."""
    escalation = change.escalation
    job = entry.job_id or f"{escalation.id} {dumps(entry).decode()}"
    return fact_for(
        change,
        FactKind.WORKED,
        entry.unit_id,
        station=entry.machine,
        step_id=step_id_of(escalation.company_id, entry.unit_id, entry.machine, job),
        body=without_blanks(entry.model_dump(exclude={"unit_id", "machine"}) | {"rowId": escalation.id}),
    )


def is_unseen_reject(change: EscalationChange, entry: TraceEntry) -> bool:
    """Whether a user rejects the unit where line-gateway will not read it: off a route's step by hand."""
    escalation = change.escalation
    if entry.result != "reject" or not change.by_user:
        return False
    return not (
        change.action == "resolved"
        and (escalation.type, escalation.creator_id) == (EscalationType.HANDOFF, None)
        and escalation.metadata.get(Facet.TO_MACHINE) == escalation.role
        and _outcome(escalation, entry.unit_id, _answered_units(escalation))["received"]
    )


def escalation_facts(
    stored: Mapping[str, StoredEscalation], changes: Sequence[EscalationChange]
) -> Iterator[LoggedFact]:
    """For each unit that an escalation names, the fields of its step that the log does not have yet."""
    created = {change.escalation.id for change in changes if change.action == "parked"}
    latest: dict[str, EscalationChange] = {}
    endings: dict[str, EscalationChange] = {}
    for change in changes:
        latest[change.escalation.id] = change
        if change.action == change.escalation.status:
            endings[change.escalation.id] = change
    for escalation_id, change in latest.items():
        before = None if escalation_id in created else stored[escalation_id]
        yield from _changed_steps(before, change.escalation, endings.get(escalation_id, change))


def _changed_steps(
    before: StoredEscalation | None, after: StoredEscalation, change: EscalationChange
) -> Iterator[LoggedFact]:
    if Facet.UNITS not in after.metadata:
        return
    old, new = _step_fields(before) if before else {}, _step_fields(after)
    changed = {name: value for name, value in new.items() if value != old.get(name)}
    if changed.keys() == {"description"}:
        changed = {}  # some are amended for each unit in turn, so this waits for the ending
    elif changed and after.type != EscalationType.HANDOFF:
        changed["description"] = after.description
    if before and not changed and before.metadata.get(Facet.UNITS) is after.metadata[Facet.UNITS]:
        return

    logged = set(unit_ids_in(before.metadata)) if before else set()
    unit_ids, answered = unit_ids_in(after.metadata), _answered_units(after)
    max_length = max(_MIN_TEXT_LENGTH, _TEXT_BUDGET // (len(unit_ids) or 1))

    def step_fact(unit_id: str, fields: JsonObject) -> LoggedFact:
        body = {name: each[:max_length] if isinstance(each, str) else each for name, each in fields.items()}
        station = body.pop("station", None)
        return fact_for(
            change, FactKind.ESCALATION, unit_id, station=station, body=body | {"rowId": after.id}
        )

    for unit_id in unit_ids:
        if fields := changed if unit_id in logged else without_blanks(new):
            yield step_fact(unit_id, fields | _outcome(after, unit_id, answered))
    for unit_id in sorted(logged.difference(unit_ids)):
        yield step_fact(unit_id, {"removed": True})


def _step_fields(escalation: StoredEscalation) -> JsonObject:
    metadata, is_hop = escalation.metadata, escalation.type == EscalationType.HANDOFF
    recipe = {"id": metadata.get("recipeId"), "version": metadata.get("recipeVersion")}
    return {
        "type": escalation.type,
        "role": escalation.role,
        "status": escalation.status,
        "description": escalation.description,
        "openedAt": escalation.created_at,
        "station": text_of(metadata, Facet.TO_MACHINE if is_hop else Facet.STOPPED_AT) or escalation.role,
        "jobId": text_of(metadata, Facet.JOB_ID),
        "process": text_of(metadata, Facet.PROCESS),
        "recipe": recipe if recipe["id"] and len(dumps(recipe)) <= 1000 else None,
        "fromMachine": text_of(metadata, "fromMachine"),
        "errorCode": text_of(escalation.resolution or {}, Facet.ERROR_CODE)
        or text_of(metadata, Facet.ERROR_CODE),
    }


def received_units(escalation: StoredEscalation, resolution: JsonObject) -> set[str]:
    """The units that this answer would receive, if the escalation is a handoff."""
    if escalation.type != EscalationType.HANDOFF:
        return set()
    named = {each for each in list_of(resolution, Facet.UNITS) if isinstance(each, str)}
    return named or set(unit_ids_in(escalation.metadata) if resolution.get("received") else ())


def _answered_units(escalation: StoredEscalation) -> set[str]:
    """The units to which a resolution limits itself. Empty if it is for all."""
    return {each for each in list_of(escalation.resolution or {}, Facet.UNITS) if isinstance(each, str)}


def _outcome(escalation: StoredEscalation, unit_id: str, answered: set[str]) -> JsonObject:
    """What an ending means for one unit."""
    if escalation.status == "pending":
        return {}
    resolution = escalation.resolution or {}
    outcome: JsonObject = {}
    if escalation.type == EscalationType.HANDOFF:
        outcome["received"] = unit_id in answered if answered else resolution.get("received") is True
    elif answered and unit_id not in answered:
        return outcome
    texts = {name: text_of(resolution, name) for name in ("decision", "note")}
    return outcome | {name: text[:4000] for name, text in texts.items() if text}
