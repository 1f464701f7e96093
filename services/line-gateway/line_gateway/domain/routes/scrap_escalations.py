"""Builds the `scrap-not-booked` escalation, which asks for whatever keeps a unit's scrap out of the ERP."""

from floorline_contracts.base import JsonObject, new_id
from floorline_contracts.escalations import NewEscalation
from floorline_contracts.facets import EscalationType, ScrapNotBookedFacets
from floorline_contracts.phrases import phrase
from line_gateway.domain.routes import escalations
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.route import Route

_CONTAINER = {"type": "string", "title": phrase("Container"), "minLength": 1, "maxLength": 200}
_NOTE = {"type": "string", "title": phrase("How you booked it yourself"), "maxLength": 4000}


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
    if write_id := unit.booking["writeId"]:
        facets["writeId"], form["required"] = write_id, ["note"]
        subtype = unit.booking["state"]
        problem = phrase(
            "{erp} does not know. Have the write retried, or book the scrap in {erp} yourself and say so in"
            " the note. {result_phrase}",
            erp=erp,
            result_phrase=unit.booking["result"],
        )
    elif unit.scrap["workcenter"]:
        subtype = "no-container"
        problem = phrase(
            "has no container, so {erp} does not know. Give its container's serial number, or book the "
            "scrap in {erp} yourself and say so in the note.",
            erp=erp,
        )
    else:
        if workcenters := workcenters_of(line):
            fields = {
                "workcenter": {"type": "string", "title": phrase("Workcenter"), "enum": workcenters},
                **fields,
            }
        subtype = "no-workcenter"
        missing = (
            phrase("the workcenter to book it on")
            if unit.container
            else phrase("the workcenter to book it on and its container")
        )
        problem = phrase(
            "has been at no workcenter, so {erp} does not know. Give {missing_phrase}, or book the scrap in"
            " {erp} yourself and say so in the note.",
            erp=erp,
            missing_phrase=missing,
        )
    if unit.is_reject_batch:
        text = phrase(
            "{unit}, a batch of {quantity} counted rejects, was scrapped at {station}, but {problem_phrase}",
            unit=unit_id,
            quantity=f"{unit.quantity:,}",
            station=unit.station,
            problem_phrase=problem,
        )
    else:
        text = phrase(
            "{unit} was scrapped at {station}, but {problem_phrase}",
            unit=unit_id,
            station=unit.station,
            problem_phrase=problem,
        )
    return NewEscalation(
        key=new_id(f"{route.id}-scrap"),
        role=line.file.roles.operator,
        type=EscalationType.SCRAP_NOT_BOOKED,
        subtype=subtype,
        description=text[:4000],
        metadata=dict(facets),
        form_schema=form | {"properties": {**fields, "note": _NOTE}},
    )
