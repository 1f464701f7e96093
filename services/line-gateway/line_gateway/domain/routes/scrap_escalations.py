"""Builds the `scrap-not-booked` escalation, which asks for whatever keeps a unit's scrap out of the ERP."""

from floorline_contracts.base import JsonObject, new_id
from floorline_contracts.escalations import NewEscalation
from floorline_contracts.facets import EscalationType, ScrapNotBookedFacets
from line_gateway.domain.routes import escalations
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.route import Route

_CONTAINER = {"type": "string", "title": "Container", "minLength": 1, "maxLength": 200}
_NOTE = {"type": "string", "title": "How you booked it yourself", "maxLength": 4000}


def workcenters_of(line: LineState) -> list[str]:
    return sorted({spec.workcenter for spec in line.specs.values() if spec.workcenter})


def not_booked(line: LineState, route: Route, unit_id: str) -> NewEscalation:
    unit = route.units[unit_id]
    assert unit.scrap is not None
    assert unit.booking is not None
    facets: ScrapNotBookedFacets = {
        **escalations.route_facets(line, route, [unit_id]),  # type: ignore[typeddict-item]  # it has no `writeId`
        "machineId": unit.scrap["machineId"],
    }
    fields: JsonObject = {} if unit.container else {"container": _CONTAINER}
    form: JsonObject = {"type": "object", "minProperties": 1}
    erp = line.erp_name
    or_by_hand = f"or book the scrap in {erp} yourself and say so in the note."
    if write_id := unit.booking["writeId"]:
        facets["writeId"], form["required"] = write_id, ["note"]
        subtype = unit.booking["state"]
        problem = f"{erp} does not know. Have the write retried, {or_by_hand} {unit.booking['result']}"
    elif unit.scrap["workcenter"]:
        subtype = "no-container"
        problem = (
            f"has no container, so {erp} does not know. Give its container's serial number, {or_by_hand}"
        )
    else:
        if workcenters := workcenters_of(line):
            fields = {"workcenter": {"type": "string", "title": "Workcenter", "enum": workcenters}, **fields}
        subtype = "no-workcenter"
        missing = "the workcenter to book it on" + ("" if unit.container else " and its container")
        problem = f"has been at no workcenter, so {erp} does not know. Give {missing}, {or_by_hand}"
    subject = f"{unit_id}, a batch of {unit.quantity:,} counted rejects," if unit.is_reject_batch else unit_id
    return NewEscalation(
        key=new_id(f"{route.id}-scrap"),
        role=line.file.roles.operator,
        type=EscalationType.SCRAP_NOT_BOOKED,
        subtype=subtype,
        description=f"{subject} was scrapped at {unit.station}, but {problem}"[:4000],
        metadata=dict(facets),
        form_schema=form | {"properties": {**fields, "note": _NOTE}},
    )
