"""The rows that a route parks: their words, facets and forms."""

from collections.abc import Collection
from typing import get_args

from floorline_contracts.base import JsonObject, new_id
from floorline_contracts.escalations import Accumulate, NewEscalation
from floorline_contracts.mqtt import DECISIONS, TransferError
from line_gateway.domain.forms import NOTE_FORM
from line_gateway.domain.state.line import Floor
from line_gateway.domain.state.route import Hop, Route, Stop

_NAMED_UNITS = 12
_NAME = {"type": "string", "minLength": 1, "maxLength": 200}


def names(unit_ids: Collection[str]) -> str:
    named = ", ".join(list(unit_ids)[:_NAMED_UNITS])
    return named if len(unit_ids) <= _NAMED_UNITS else f"{named} and {len(unit_ids) - _NAMED_UNITS} more"


def units_facet(route: Route, unit_ids: Collection[str]) -> list[JsonObject]:
    return [
        {"unitId": unit_id, **({"carrierId": on} if (on := route.units[unit_id].carrier_id) else {})}
        for unit_id in unit_ids
    ]


def facets(floor: Floor, route: Route, unit_ids: Collection[str]) -> JsonObject:
    return {
        **floor.place,
        "routeId": route.id,
        "routeKey": route.key,
        **({"orderRef": route.order_ref} if route.order_ref else {}),
        "units": units_facet(route, unit_ids),
    }


def _hop_facets(sender: Hop | None, hop: Hop | None) -> JsonObject:
    return {
        "jobId": hop and hop.job_id,
        "senderJobId": sender and sender.job_id,
        "fromMachine": sender and sender.station,
        "toMachine": hop and hop.station,
        "recipeId": hop and hop.recipe and hop.recipe["id"],
        "recipeVersion": hop and hop.recipe and hop.recipe["version"],
        "process": hop and hop.process,
        "attempt": hop.attempt if hop else 1,
    }


def describe_hop(route: Route, hop: Hop, unit_ids: Collection[str]) -> str:
    sender, planned = route.sender_of(hop), route.stations[hop.step]
    instead = f", by hand in place of {planned}" if planned != hop.station else ""
    return f"{names(unit_ids)}: {sender.station if sender else 'start'} → {hop.station}{instead}"


def handoff(floor: Floor, route: Route, hop: Hop) -> NewEscalation:
    return NewEscalation(
        key=hop.row,
        role=hop.role,
        type="handoff",
        subtype=hop.process,
        description=describe_hop(route, hop, hop.parts),
        metadata=facets(floor, route, hop.parts) | _hop_facets(route.sender_of(hop), hop),
        accumulate=Accumulate(),
        form_schema=_receipt_form(list(hop.parts)) if hop.by_hand else None,
    )


def _receipt_form(unit_ids: list[str]) -> JsonObject:
    unit = {"type": "string", "title": "Unit", "enum": unit_ids}
    material = {
        "type": "object",
        "required": ["material", "lot"],
        "properties": {"material": {**_NAME, "title": "Material"}, "lot": {**_NAME, "title": "Lot"}},
    }
    work = {
        "type": "object",
        "required": ["unitId"],
        "properties": {
            "unitId": unit,
            "result": {"type": "string", "title": "Result", "enum": ["ok", "reject"], "default": "ok"},
            "materials": {"type": "array", "title": "Materials", "items": material, "maxItems": 200},
        },
    }
    return {
        "type": "object",
        "required": ["received"],
        "properties": {
            "received": {"type": "boolean", "title": "All units received", "default": True},
            "units": {"type": "array", "title": "If not all, those that arrived", "items": unit},
            "errorCode": {
                "type": "string",
                "title": "What went wrong",
                "enum": list(get_args(TransferError)),
            },
            "trace": {"type": "array", "title": "Results and materials", "items": work},
        },
    }


def decision_key(route: Route, stop: Stop) -> str:
    return f"{route.id}-stop-{stop.n}-ask-{stop.asks}"


def describe_stop(stop: Stop) -> str:
    return f"{names(stop.units)} stopped at {stop.at}: {stop.code}. Choose {', '.join(DECISIONS[stop.code])}."


def decision(floor: Floor, route: Route, stop: Stop) -> NewEscalation:
    decisions = list(DECISIONS[stop.code])
    failed = None if stop.hop is None else route.hops[stop.hop]
    return NewEscalation(
        key=decision_key(route, stop),
        role=floor.line.roles.operator,
        type="handoff-error",
        subtype=stop.code,
        description=describe_stop(stop),
        priority=1,
        timeout=floor.line.decision_timeout,
        metadata={
            **facets(floor, route, stop.units),
            **_hop_facets(route.sender_of(stop), failed),
            "stoppedAt": stop.at,
            "errorCode": stop.code,
            **({"detail": stop.detail} if stop.detail else {}),
            "decisions": decisions,
        },
        form_schema={
            "type": "object",
            "required": ["decision"],
            "properties": {
                "decision": {"type": "string", "title": "Decision", "enum": decisions},
                **NOTE_FORM["properties"],
            },
        },
    )


def off_route(floor: Floor, route: Route, unit_ids: list[str], step: int, reason: str) -> NewEscalation:
    left = route.stations[step:]
    undone = f" Steps not done: {', '.join(left)}." if left else ""
    return NewEscalation(
        role=floor.line.roles.operator,
        type="off-route",
        subtype=reason,
        description=f"Take {names(unit_ids)} off the line ({reason}).{undone}"[:4000],
        metadata={**facets(floor, route, unit_ids), "stepsNotDone": left},
        form_schema=NOTE_FORM,
    )


def alarm(
    floor: Floor, route: Route, unit_ids: list[str], station: str, subtype: str, text: str
) -> NewEscalation:
    return NewEscalation(
        role=floor.line.roles.operator,
        type="line-alarm",
        subtype=subtype,
        description=text[:4000],
        priority=1,
        metadata={**facets(floor, route, unit_ids), "machineId": station},
        form_schema=NOTE_FORM,
    )


def no_container(floor: Floor, route: Route, unit_id: str, machine_id: str) -> NewEscalation:
    return NewEscalation(
        key=new_id(f"{route.id}-container"),
        role=floor.line.roles.operator,
        type="scrap-not-booked",
        subtype="no-container",
        description=f"{unit_id} was scrapped at {machine_id}, but has no container, so Plex does not know."
        " Give its container's serial number, or book the scrap in Plex yourself.",
        metadata={**facets(floor, route, [unit_id]), "machineId": machine_id},
        form_schema={
            "type": "object",
            "properties": {
                "container": {**_NAME, "title": "Container"},
                **NOTE_FORM["properties"],
            },
        },
    )


def not_booked(
    floor: Floor, route: Route, unit_id: str, machine_id: str, booking: JsonObject
) -> NewEscalation:
    return NewEscalation(
        role=floor.line.roles.operator,
        type="scrap-not-booked",
        subtype=booking["state"],
        description=f"{unit_id} was scrapped at {machine_id}, but Plex does not know. {booking['result']}"[
            :4000
        ],
        metadata={**facets(floor, route, [unit_id]), "machineId": machine_id, "writeId": booking["writeId"]},
        form_schema=NOTE_FORM,
    )
