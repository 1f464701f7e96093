"""The JSON Schema form that escalations about both machines and routes use."""

from floorline_contracts.base import JsonObject

NOTE_FORM: JsonObject = {
    "type": "object",
    "properties": {"note": {"type": "string", "title": "Note", "maxLength": 4000}},
}
