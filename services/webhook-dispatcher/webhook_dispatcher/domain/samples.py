"""Sample values for the fields of events that are open objects, whose schemas do not say what they hold."""

from floorline_contracts.base import JsonObject

SAMPLE_TIME = "2026-01-15T06:30:00Z"

_PLACE = {"siteId": "plant-a", "lineId": "line-1"}
_WRITE_REQUEST = {
    "quantity": 1,
    "reason": "Bent",
    "container": "S100017",
    "containerStatus": "OK",
    "description": "Scrapped at cut-01",
}
_MOVE_REQUEST = {"location": "Dock 2", "status": "Hold", "description": "The mill reports cracks"}
_ESCALATION: dict[str, JsonObject] = {
    "metadata": {
        **_PLACE,
        "routeId": "route_1",
        "routeKey": "R-1",
        "orderRef": "SO-1001",
        "units": [{"unitId": "U1", "carrierId": "C-17"}],
        "jobId": "J-2",
        "senderJobId": "J-1",
        "fromMachine": "cut-01",
        "toMachine": "weld-01",
        "recipeId": "BRACKET-40",
        "recipeVersion": "3",
        "process": "weld",
        "attempt": 1,
        "rework": False,
        "stoppedAt": "cut-01",
        "errorCode": "jam",
        "detail": "The outfeed is blocked",
        "decisions": ["retry", "manual", "scrap"],
        "stoppedSince": SAMPLE_TIME,
        "faultedSince": SAMPLE_TIME,
        "quantities": {"U1": 1},
        "reason": "Bent",
        "quantityUnknown": False,
    },
    "resolution": {"decision": "scrap", "note": "Bent"},
    "formSchema": {"type": "object", "properties": {"note": {"type": "string"}}},
}

#: By the name of the model and of its field. Where the members vary with the kind of write or move, a sample
#: has those of every kind. An escalation's are those of a `handoff-error`.
OPEN_OBJECTS: dict[tuple[str, str], JsonObject] = {
    ("FloorFacts", "station"): {"name": "cut-01", "role": "cutter", **_PLACE},
    ("FloorFacts", "operation"): {"name": "cut", "recipe": {"id": "BRACKET-40", "version": "3"}},
    ("FloorFacts", "operationLog"): {
        "jobId": "J-1",
        "attempt": 1,
        "result": "ok",
        "materials": [{"material": "steel", "lot": "LOT-7"}],
        "measurements": {"deviationMm": 1},
    },
    ("FloorFacts", "bundle"): {"name": "R-1", "key": "R-1", "size": 12},
    ("UnitPlace", "booking"): {"writeId": "write_1", "state": "sent", "result": "Sent"},
    ("Write", "request"): _WRITE_REQUEST,
    ("Write", "baseRequest"): _WRITE_REQUEST,
    ("Move", "request"): _MOVE_REQUEST,
    ("Move", "baseRequest"): _MOVE_REQUEST,
    ("ReadBack", "locations"): {"S100017": "Dock 2"},
    **{
        (model, field): sample
        for model in ("Escalation", "EscalationAtStep")
        for field, sample in _ESCALATION.items()
    },
}
