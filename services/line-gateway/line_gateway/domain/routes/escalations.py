"""Builds the escalations that a route creates: their descriptions, facets and forms."""

from collections.abc import Collection
from typing import get_args

from floorline_contracts.base import JsonObject
from floorline_contracts.code_names import UNKNOWN_RESULT
from floorline_contracts.escalations import Accumulate, NewEscalation
from floorline_contracts.facets import (
    EscalationType,
    HandoffErrorFacets,
    HandoffFacets,
    OffRouteFacets,
    OffRoutePlace,
    RouteFacets,
    UnitAlarmFacets,
    UnitFacet,
)
from floorline_contracts.keys import DecisionKey
from floorline_contracts.mqtt import Decision, TransferError
from floorline_contracts.phrases import name_list, phrase
from line_gateway.domain.forms import NOTE_FORM
from line_gateway.domain.routes import offers
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.route import Hop, OffRoute, Route, Stop

_MAX_LISTED_UNITS = 12
_NAME = {"type": "string", "minLength": 1, "maxLength": 200}
_QUANTITY = {"type": "number", "title": phrase("Quantity"), "minimum": 0, "maximum": 10**15 - 1}
_REASON = {"type": "string", "title": phrase("Reason"), "maxLength": 200}


def unit_list(unit_ids: Collection[str]) -> str:
    return name_list(unit_ids, _MAX_LISTED_UNITS)


def units_facet(route: Route, unit_ids: Collection[str]) -> list[UnitFacet]:
    return [
        {"unitId": unit_id, "carrierId": carrier_id}
        if (carrier_id := route.units[unit_id].carrier_id)
        else {"unitId": unit_id}
        for unit_id in unit_ids
    ]


def route_facets(line: LineState, route: Route, unit_ids: Collection[str]) -> RouteFacets:
    facets: RouteFacets = {
        "siteId": line.file.site_id,
        "lineId": line.file.line_id,
        "routeId": route.id,
        "routeKey": route.key,
        "units": units_facet(route, unit_ids),
    }
    if route.order_ref:
        facets["orderRef"] = route.order_ref
    return facets


def _handoff_facets(common: RouteFacets, sender: Hop | None, hop: Hop | None) -> HandoffFacets:
    recipe = hop.recipe if hop else None
    return {
        **common,  # type: ignore[typeddict-item]  # mypy cannot tell that it has no `rework`
        "jobId": hop.job_id if hop else None,
        "senderJobId": sender.job_id if sender else None,
        "fromMachine": sender.station if sender else None,
        "toMachine": hop.station if hop else None,
        "recipeId": recipe["id"] if recipe else None,
        "recipeVersion": recipe["version"] if recipe else None,
        "process": hop.process if hop else None,
        "attempt": hop.attempt if hop else 1,
    }


def describe_hop(route: Route, hop: Hop, unit_ids: Collection[str]) -> str:
    sender, planned = route.sender_of(hop), route.stations[hop.step]
    units = unit_list(unit_ids)
    if hop.is_rework and hop.rework_reason:
        return phrase(
            "{units_list}: rework ({reason_text}), then back to {station}",
            units_list=units,
            reason_text=hop.rework_reason[:1000],
            station=planned,
        )
    if hop.is_rework:
        return phrase("{units_list}: rework, then back to {station}", units_list=units, station=planned)
    if sender:
        way = phrase(
            "{units_list}: {sender} → {station}", units_list=units, sender=sender.station, station=hop.station
        )
    else:
        way = phrase("{units_list}: start → {station}", units_list=units, station=hop.station)
    if planned == hop.station:
        return way
    return phrase("{way_phrase}, by hand in place of {station}", way_phrase=way, station=planned)


def handoff(line: LineState, route: Route, hop: Hop) -> NewEscalation:
    facets = _handoff_facets(route_facets(line, route, hop.units), route.sender_of(hop), hop)
    if hop.is_rework:
        facets["fromMachine"], facets["senderJobId"], facets["rework"] = route.stations[hop.step], None, True
    return NewEscalation(
        key=hop.escalation_key,
        role=hop.role,
        type=EscalationType.HANDOFF,
        subtype=hop.process,
        description=describe_hop(route, hop, hop.units),
        metadata=dict(facets),
        accumulate=Accumulate(),
        form_schema=_receipt_form(list(hop.units)) if hop.by_hand else None,
    )


def _receipt_form(unit_ids: list[str]) -> JsonObject:
    unit = {"type": "string", "title": phrase("Unit"), "enum": unit_ids}
    material = {
        "type": "object",
        "required": ["material", "lot"],
        "properties": {
            "material": {**_NAME, "title": phrase("Material")},
            "lot": {**_NAME, "title": phrase("Lot")},
        },
    }
    work = {
        "type": "object",
        "required": ["unitId"],
        "properties": {
            "unitId": unit,
            "result": {
                "type": "string",
                "title": phrase("Result"),
                "enum": ["ok", "reject"],
                "default": "ok",
            },
            "reason": _REASON,
            "quantity": _QUANTITY,
            "materials": {"type": "array", "title": phrase("Materials"), "items": material, "maxItems": 200},
        },
    }
    return {
        "type": "object",
        "required": ["received"],
        "properties": {
            "received": {"type": "boolean", "title": phrase("All units received"), "default": True},
            "units": {"type": "array", "title": phrase("If not all, those that arrived"), "items": unit},
            "errorCode": {
                "type": "string",
                "title": phrase("What went wrong"),
                "enum": list(get_args(TransferError)),
            },
            "trace": {"type": "array", "title": phrase("Results and materials"), "items": work},
        },
    }


def decision_key(route: Route, stop: Stop) -> str:
    return str(DecisionKey(f"{route.id}-stop-{stop.number}", stop.ask_count))


def _cause(code: str) -> str:
    return UNKNOWN_RESULT if code == "unreadable-result" else code


def describe_stop(line: LineState, route: Route, stop: Stop) -> str:
    stopped = phrase(
        "{units_list} stopped at {station}: {cause_code}.",
        units_list=unit_list(stop.units),
        station=stop.station,
        cause_code=_cause(stop.code),
    )
    choose = phrase("Choose {choices_code}.", choices_code=", ".join(offers.decisions(line, route, stop)))
    return f"{stopped} {choose}"


def decision(line: LineState, route: Route, stop: Stop) -> NewEscalation:
    decisions = offers.decisions(line, route, stop)
    failed = None if stop.failed_hop is None else route.hops[stop.failed_hop]
    handoff_facets = _handoff_facets(route_facets(line, route, stop.units), route.sender_of(stop), failed)
    facets: HandoffErrorFacets = {
        **handoff_facets,  # type: ignore[typeddict-item]  # mypy cannot tell that it has no `detail`
        "stoppedAt": stop.station,
        "errorCode": stop.code,
        "decisions": decisions,
        "stoppedSince": stop.since,
        "quantities": {unit_id: route.units[unit_id].quantity for unit_id in stop.units},
    }
    if (machine := line.machines.get(stop.station)) and machine.faulted_since:
        facets["faultedSince"] = machine.faulted_since
    if stop.detail:
        facets["detail"] = stop.detail
    if stop.detail and stop.code == "sender-rejected":
        facets["reason"] = stop.detail
    if needs_quantity := any(route.lacks_quantity(stop, unit_id) for unit_id in stop.units):
        facets["quantityUnknown"] = True
    return NewEscalation(
        key=decision_key(route, stop),
        role=line.file.roles.operator,
        type=EscalationType.HANDOFF_ERROR,
        subtype=stop.code,
        description=describe_stop(line, route, stop),
        priority=1,
        timeout=line.file.decision_timeout,
        metadata=dict(facets),
        form_schema=_decision_form(stop, decisions, needs_quantity=needs_quantity),
    )


def _decision_form(stop: Stop, decisions: list[Decision], *, needs_quantity: bool) -> JsonObject:
    unit = {"type": "string", "title": phrase("Unit"), "enum": stop.units}
    form: JsonObject = {
        "type": "object",
        "required": ["decision"],
        "properties": {
            "decision": {"type": "string", "title": phrase("Decision"), "enum": decisions},
            "units": {
                "type": "array",
                "title": phrase("If not for all, for which"),
                "items": unit,
                "minItems": 1,
            },
            **({"quantity": {**_QUANTITY, "title": phrase("Quantity of each")}} if stop.is_doubt else {}),
            "reason": {**_REASON, "title": phrase("Reason for scrap")},
            **NOTE_FORM["properties"],
        },
    }
    if needs_quantity:
        form["if"] = {"required": ["decision"], "properties": {"decision": {"const": "accept"}}}
        form["then"] = {"required": ["quantity"]}
    return form


def off_route(line: LineState, route: Route, unit_ids: list[str], ending: OffRoute) -> NewEscalation:
    steps = {unit_id: route.steps_not_done(unit_id) for unit_id in unit_ids}
    places: list[OffRoutePlace] = [
        {
            "unitId": unit_id,
            "station": route.units[unit_id].station,
            "stepsNotDone": [route.stations[step] for step in steps[unit_id]],
        }
        for unit_id in unit_ids
    ]
    facets: OffRouteFacets = {
        **route_facets(line, route, unit_ids),
        "stepsNotDone": [route.stations[step] for step in sorted(set[int]().union(*steps.values()))],
        "places": places,
    }
    take = phrase(
        "Take {units_list} off the line ({cause_code}).",
        units_list=unit_list(unit_ids),
        cause_code=_cause(ending.reason),
    )
    return NewEscalation(
        key=ending.escalation_key,
        role=line.file.roles.operator,
        type=EscalationType.OFF_ROUTE,
        subtype=ending.reason,
        description=f"{take} {_describe(places)}"[:4000],
        metadata=dict(facets),
        form_schema=NOTE_FORM,
    )


def _describe(places: list[OffRoutePlace]) -> str:
    groups: dict[tuple[str | None, str], list[str]] = {}
    for place in places:
        groups.setdefault((place["station"], ", ".join(place["stepsNotDone"])), []).append(place["unitId"])
    sentences = []
    for (station, steps), unit_ids in groups.items():
        units = unit_list(unit_ids)
        if station:
            sentences.append(
                phrase("{units_list}: last seen at {station}.", units_list=units, station=station)
            )
        else:
            sentences.append(phrase("{units_list}: not at any station yet.", units_list=units))
        if steps:
            sentences.append(phrase("Steps not done: {steps}.", steps=steps))
    return " ".join(sentences)


def unit_alarm(
    line: LineState, route: Route, unit_ids: list[str], station: str, subtype: str, text: str
) -> NewEscalation:
    facets: UnitAlarmFacets = {**route_facets(line, route, unit_ids), "machineId": station}
    return NewEscalation(
        role=line.file.roles.operator,
        type=EscalationType.LINE_ALARM,
        subtype=subtype,
        description=text[:4000],
        priority=1,
        metadata=dict(facets),
        form_schema=NOTE_FORM,
    )
