"""The JSON Schema form that escalations about both machines and routes use."""

from floorline_contracts.base import JsonObject
from floorline_contracts.phrases import phrase

NOTE_FORM: JsonObject = {
    "type": "object",
    "properties": {"note": {"type": "string", "title": phrase("Note"), "maxLength": 4000}},
}
