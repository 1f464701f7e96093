"""The escalations that tell a person about an entry."""

from decimal import Decimal
from textwrap import shorten

from floorline_contracts.base import JsonObject, time_in_text
from floorline_contracts.escalations import NewEscalation
from floorline_contracts.facets import EscalationType, OutboxEntryFacets
from floorline_contracts.keys import AlertKey
from floorline_runtime.identity.caller import ADMIN, QUALITY
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.text import join_sentences

UNCONFIRMED_ALERT = "unconfirmed"
HOOKS_ALERT = AlertKey(EscalationType.HOOKS_UNREACHABLE)

HOOKS_UNREACHABLE = NewEscalation(
    role=ADMIN,
    type=EscalationType.HOOKS_UNREACHABLE,
    priority=1,
    description="Nothing is being booked, because hook-runner does not answer. Check it and RabbitMQ."
    " Writes and moves stay queued, and go by themselves once it answers.",
)


def _settlement_form(erp_name: str) -> JsonObject:
    return {
        "type": "object",
        "required": ["booked"],
        "properties": {
            "booked": {"type": "boolean", "title": f"Is it in {erp_name}?"},
            "note": {"type": "string", "title": "Note", "maxLength": 4000},
        },
    }


def unconfirmed_alert_key(entry: Entry) -> AlertKey:
    """Each attempt has an alert of its own, so that an answer is never taken for a later attempt's."""
    return AlertKey(UNCONFIRMED_ALERT, f"{entry.id}/{entry.attempt}")


def parse_unconfirmed_subject(subject: str) -> tuple[str, int]:
    entry_id, _, attempt = subject.partition("/")
    return entry_id, int(attempt)


def needs_settling(entry: Entry) -> bool:
    """Whether a person must be asked. One that is looked up waits until that has failed to decide it."""
    return entry.state == "unconfirmed" and not (entry.is_looked_up and entry.due_at)


def unconfirmed_escalation(entry: Entry, preface: str | None = None) -> NewEscalation:
    question = f"Look in {entry.erp_name} and say whether this was booked: {describe(entry)}."
    if entry.deadline and entry.deadline > entry.updated_at:
        question += f" {entry.erp_name} may still book it until {time_in_text(entry.deadline)}."
    escalation_type = (
        EscalationType.WRITE_UNCONFIRMED if entry.noun == "write" else EscalationType.MOVE_UNCONFIRMED
    )
    return _escalation(
        entry,
        escalation_type,
        join_sentences(preface, question, entry.result),
        _settlement_form(entry.erp_name),
    )


def conflict_escalation(entry: Entry, message: str) -> NewEscalation:
    return _escalation(
        entry,
        EscalationType.PLEX_CONFLICT,
        f"Correct this in {entry.erp_name}: {describe(entry)}. {message}",
        None,
    )


def held_move_escalation(move: Entry) -> NewEscalation:
    description = join_sentences(
        f"A hold stopped {describe(move)} by {move.submitted_by}",
        move.result,
        f"Tell {move.submitted_by}, and check that the material has not been moved already.",
    )
    return _escalation(move, EscalationType.MOVE_HELD, description, None, role=QUALITY)


def status_not_set_escalation(change: Entry) -> NewEscalation:
    description = join_sentences(
        f"{change.erp_name} did not get {describe(change)}",
        change.result,
        f"Retry it in the Write Outbox, or set it in {change.erp_name} by hand.",
        "Look there for others of the same hold.",
    )
    return _escalation(change, EscalationType.STATUS_NOT_SET, description, None)


def _escalation(
    entry: Entry,
    escalation_type: EscalationType,
    description: str,
    form: JsonObject | None,
    *,
    role: str = ADMIN,
) -> NewEscalation:
    return NewEscalation(
        role=role,
        type=escalation_type,
        description=shorten(description, 4000),
        metadata=dict(_facets(entry)),
        form_schema=form,
    )


def _facets(entry: Entry) -> OutboxEntryFacets:
    facets: OutboxEntryFacets = {"writeId": entry.id} if entry.noun == "write" else {"moveId": entry.id}
    facets["kind"], facets["attempt"] = entry.kind, entry.attempt
    if entry.site_id is not None:
        facets["siteId"] = entry.site_id
    if entry.workcenter is not None:
        facets["workcenter"] = entry.workcenter
    if (container := entry.container or entry.request.get("container")) is not None:
        facets["container"] = container
    if entry.master_unit is not None:
        facets["masterUnit"] = entry.master_unit
    if entry.unit_id is not None:
        facets["unitId"] = entry.unit_id
    return facets


def describe(entry: Entry) -> str:
    request = entry.request
    quantity = f"{Decimal(request.get('quantity', 0)):f}"  # never as 1E-7
    descriptions = {
        "status": f"status {entry.status_key} on {entry.workcenter}",
        "scrap": f"scrap of {quantity} from {request.get('container')} on {entry.workcenter}",
        "production": f"production of {quantity} on {entry.workcenter}",
        "container_move": f"the move of {entry.container or entry.master_unit} to {request.get('location')}",
        "container_status": f"the status {request.get('status')} for {entry.container}",
        "master_unit_build": f"a master unit of {shorten(', '.join(entry.containers or []), 500)}",
    }
    return f"{descriptions[entry.kind]}, submitted {time_in_text(entry.created_at)}"
