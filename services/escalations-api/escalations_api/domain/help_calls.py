"""The escalation with which somebody at a station calls for help."""

from floorline_contracts.escalations import NewEscalation
from floorline_contracts.facets import EscalationType, HelpFacets
from floorline_contracts.ladders import HelpKind
from floorline_contracts.phrases import phrase


def new_call(kind: HelpKind, role: str, facets: HelpFacets) -> NewEscalation:
    station, name = facets["stationId"], facets["calledBy"]
    descriptions = {
        "maintenance": phrase("{name} needs maintenance at {station}.", name=name, station=station),
        "quality": phrase("{name} needs quality at {station}.", name=name, station=station),
        "material": phrase("{name} needs material at {station}.", name=name, station=station),
    }
    note = {"type": "string", "title": phrase("Note"), "maxLength": 4000}
    return NewEscalation(
        role=role,
        type=EscalationType.HELP,
        subtype=kind,
        description=descriptions[kind],
        priority=1,
        metadata=dict(facets),
        form_schema={"type": "object", "properties": {"note": note}},
    )


def key_after(facets: HelpFacets, kind: HelpKind, previous_id: str | None) -> str:
    """Calls that follow the same previous one get the same key, and so become one escalation."""
    return f"help/{facets['siteId']}/{facets['lineId']}/{facets['stationId']}/{kind}/{previous_id or 'first'}"
