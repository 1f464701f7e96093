"""The rows that ask a person about an entry."""

from decimal import Decimal
from textwrap import shorten

from floorline_contracts.base import JsonObject
from floorline_contracts.escalations import NewEscalation
from floorline_contracts.keys import AlertKey
from floorline_runtime.identity.caller import ADMIN
from outbox_sender.entries.models import Entry
from outbox_sender.entries.states import joined

_BOOKED: JsonObject = {
    "type": "object",
    "required": ["booked"],
    "properties": {
        "booked": {"type": "boolean", "title": "Is it in Plex?"},
        "note": {"type": "string", "title": "Note", "maxLength": 4000},
    },
}


def unconfirmed_cause(entry: Entry) -> AlertKey:
    return AlertKey("unconfirmed", entry.id)


def needs_a_person(entry: Entry) -> bool:
    """A move whose read-back is still due may yet settle itself."""
    return entry.state == "unconfirmed" and (entry.noun == "write" or entry.due_at is None)


def unconfirmed_row(entry: Entry, preface: str | None = None) -> NewEscalation:
    question = f"Look in Plex and say whether this was booked: {_named(entry)}."
    if entry.deadline and entry.deadline > entry.updated_at:
        question += f" Plex may still book it until {entry.deadline:%H:%M:%S} UTC."
    return _row(entry, f"{entry.noun}-unconfirmed", joined(preface, question, entry.result), _BOOKED)


def conflict_row(entry: Entry, saying: str) -> NewEscalation:
    return _row(entry, "plex-conflict", f"Correct this in Plex: {_named(entry)}. {saying}", None)


def _row(entry: Entry, kind: str, description: str, form: JsonObject | None) -> NewEscalation:
    facets = {
        f"{entry.noun}Id": entry.id,
        "kind": entry.kind,
        "siteId": entry.site_id,
        "workcenter": entry.workcenter,
        "container": entry.container or entry.request.get("container"),
        "masterUnit": entry.master_unit,
        "unitId": entry.unit_id,
    }
    return NewEscalation(
        role=ADMIN,
        type=kind,
        description=shorten(description, 4000),
        metadata={name: value for name, value in facets.items() if value is not None},
        form_schema=form,
    )


def _named(entry: Entry) -> str:
    request = entry.request
    quantity = f"{Decimal(request.get('quantity', 0)):f}"  # never as 1E-7
    what = {
        "status": f"status {entry.status_key} on {entry.workcenter}",
        "scrap": f"scrap of {quantity} from {request.get('container')} on {entry.workcenter}",
        "production": f"production of {quantity} on {entry.workcenter}",
        "container_move": f"the move of {entry.container or entry.master_unit} to {request.get('location')}",
        "master_unit_build": f"a master unit of {shorten(', '.join(entry.containers or []), 500)}",
    }
    return f"{what[entry.kind]}, submitted {entry.created_at:%Y-%m-%d %H:%M:%S} UTC"
