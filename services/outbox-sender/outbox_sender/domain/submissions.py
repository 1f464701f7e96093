"""Builds new entries from what people, programs and lines submit."""

import hashlib
from decimal import Decimal

from pydantic import ValidationError

from floorline_contracts.base import JsonObject, explain, new_id, now
from floorline_contracts.phrases import phrase
from floorline_contracts.writes import SubmitWrite
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Invalid
from outbox_sender.domain.commands import NewMove, NewWrite
from outbox_sender.domain.entry import Entry, LaneKey, Noun, require_valid_request, validate_request
from outbox_sender.domain.rules import AWAITING_APPROVAL, needs_approval
from outbox_sender.domain.workcenter import Workcenter

_MAX_NAME_LENGTH = 200
_MAX_TEXT_LENGTH = 4000


def entry_from_api(
    caller: Caller, body: NewWrite | NewMove, key: str | None, default_site: str | None
) -> Entry:
    """`default_site` is for a move that names neither a site nor a workcenter. Raises `Invalid`."""
    body.request = require_valid_request(body.kind, body.request)
    if isinstance(body, NewMove):
        entry = _new_move(caller.company_id, body)
        entry.site_id = entry.site_id or (None if body.workcenter else default_site)
    elif caller.is_machine:
        entry = _new_write(caller.company_id, dict(body) | {"surface": "plc"})
    else:
        entry = _new_write(
            caller.company_id, dict(body) | {"surface": "manual", "user_name": caller.full_name}
        )
    entry.submitted_by = caller.name
    if key is not None:
        entry.key, entry.key_digest = key, _digest(caller.company_id, entry.noun, key)
        entry.body_digest = _digest(_canonical(body.model_dump()))
    return entry


def entry_from_line(event: SubmitWrite) -> Entry:
    """An invalid write becomes a refused entry, because an event has no caller to answer with an error."""
    fields = event.model_dump(by_alias=False, include=set(NewWrite.model_fields) - {"correlation_id"})
    try:
        NewWrite.model_validate(fields)
    except ValidationError as error:
        mistake: str | None = explain(error)
        # Cut to fit the columns, so that the refusal can be stored.
        fields |= {
            "workcenter": event.workcenter[:_MAX_NAME_LENGTH],
            "unit_id": event.unit_id and event.unit_id[:_MAX_NAME_LENGTH],
            "status_key": event.status_key if 0 <= (event.status_key or 0) < 2**63 else None,
        }
    else:
        try:
            mistake, fields["request"] = None, validate_request(event.kind, event.request)
        except ValueError as error:
            mistake = f"request.{error}"
    entry = _new_write(
        event.company_id, fields | {"surface": event.surface, "correlation_id": event.correlation_id}
    )
    entry.key, entry.key_digest = event.key, _digest(event.company_id, "line", event.key)
    if mistake:
        entry.state, entry.result = (
            "refused",
            phrase("Refused: it is not valid. {mistake_text}.", mistake_text=mistake),
        )
    return entry


def new_status_change(company_id: str, hold_id: str, container: str, status: str, why: str | None) -> Entry:
    """Its correlation id is the hold's id, by which all of a hold's status changes can be listed."""
    lane = _subject(LaneKey(company_id, "container", container))
    fields = {
        "kind": "container_status",
        "container": container,
        "request": {"status": status} | ({"description": why[:_MAX_TEXT_LENGTH]} if why else {}),
        "surface": "material",
        "subjects": [lane],
        "correlation_id": hold_id,
    }
    return _new_entry("move", company_id, lane, fields)


def check_workcenter(entry: Entry, workcenter: Workcenter | None) -> None:
    """Raises `Invalid` if the entry names a workcenter that does not exist, or is at another site."""
    if workcenter and entry.site_id not in (None, workcenter.site_id):
        raise Invalid(f"siteId: {workcenter.id} is at the site {workcenter.site_id}.", field="siteId")
    if entry.workcenter and not workcenter:
        raise Invalid(
            f"workcenter: there is no workcenter {entry.workcenter}. An admin can add it.",
            code="unknown-workcenter",
            field="workcenter",
        )


def assign_workcenter(entry: Entry, workcenter: Workcenter) -> None:
    """Gives a new entry its workcenter's site and code, and makes it await approval if it needs that."""
    entry.site_id, entry.plex_code = workcenter.site_id, workcenter.plex_code
    if entry.state == "queued" and needs_approval(entry, workcenter):
        entry.state, entry.result = "awaiting_approval", AWAITING_APPROVAL


def _new_write(company_id: str, fields: JsonObject) -> Entry:
    return _new_entry(
        "write", company_id, str(LaneKey(company_id, "workcenter", fields["workcenter"])), fields
    )


def _new_move(company_id: str, body: NewMove) -> Entry:
    serials = [body.container] if body.container else body.containers or []
    lanes = [LaneKey(company_id, "master-unit", body.master_unit)] if body.master_unit else []
    lanes += [LaneKey(company_id, "container", serial) for serial in serials]
    subjects = [_subject(lane) for lane in lanes]
    return _new_entry(
        "move", company_id, subjects[0], dict(body) | {"surface": "material", "subjects": subjects}
    )


def _subject(lane: LaneKey) -> str:
    """Plex is assumed to ignore case in a serial number, so `s1` and `S1` share a lane."""
    return str(lane).casefold()


def _new_entry(noun: Noun, company_id: str, lane: str, fields: JsonObject) -> Entry:
    entry_id, submitted_at = new_id(noun), now()
    return Entry(
        **fields | {"correlation_id": fields["correlation_id"] or entry_id},
        id=entry_id,
        base_request=fields["request"],
        company_id=company_id,
        lane=lane,
        created_at=submitted_at,
        updated_at=submitted_at,
    )


def _canonical(value: object) -> object:
    """A form of a body that ignores the order of fields, null fields, and trailing zeros (5 and 5.0)."""
    if isinstance(value, dict):
        return sorted((name, _canonical(member)) for name, member in value.items() if member is not None)
    return value.normalize() if isinstance(value, Decimal) else value


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
