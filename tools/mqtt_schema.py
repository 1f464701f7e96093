"""Writes the JSON Schema of the MQTT protocol from its models: `python -m tools.mqtt_schema`."""

import json
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from floorline_contracts import mqtt
from floorline_contracts.base import JsonObject

SCHEMA_FILE = Path(__file__).parents[1] / "docs/reference/mqtt.schema.json"

PAYLOADS: dict[mqtt.Channel, TypeAdapter[Any]] = {
    "state": mqtt.STATE,
    "cmd": mqtt.COMMAND,
    "reply": mqtt.REPLY,
    "events": mqtt.EVENT,
    "ack": mqtt.ACK,
}


class WireSchema(GenerateJsonSchema):
    """Describes the JSON on the wire, in standard keywords only, so that a strict validator loads it."""

    def field_is_required(self, field: Any, total: bool) -> bool:
        """`event` and `online` have defaults in the models, but a message must say which it is."""
        is_tag = field["schema"].get("schema", {}).get("type") == "literal"
        return is_tag or super().field_is_required(field, total)

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        number: JsonSchemaValue = {"type": "number"}
        self.update_with_validations(number, schema, self.ValidationsMapping.numeric)
        return number

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        return {"oneOf": super().tagged_union_schema(schema)["oneOf"]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def build_schema() -> JsonObject:
    adapters: list[tuple[str, TypeAdapter[Any]]] = [*PAYLOADS.items()]
    adapters += [(op, TypeAdapter(model)) for op, model in mqtt.ARGS.items()]
    by_name, shared = TypeAdapter.json_schemas(
        [(name, "validation", adapter) for name, adapter in adapters], schema_generator=WireSchema
    )
    models = shared["$defs"]
    models["Command"]["description"] = "Refuse a command whose `op` is unknown to you."
    models["Command"]["allOf"] = [
        {
            "if": {"properties": {"op": {"const": op}}},
            "then": {"properties": {"args": by_name[op, "validation"]}, "required": ["args"]},
        }
        for op, model in mqtt.ARGS.items()
        if model.model_fields
    ]
    del models[mqtt.NoArgs.__name__]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"The payloads under {mqtt.ROOT}",
        "description": "Validate a payload against the definition of its topic, such as #/$defs/events.",
        "anyOf": [{"$ref": f"#/$defs/{channel}"} for channel in PAYLOADS],
        "$defs": {channel: by_name[channel, "validation"] for channel in PAYLOADS} | models,
    }


def schema_text() -> str:
    return json.dumps(build_schema(), indent=2) + "\n"


if __name__ == "__main__":
    SCHEMA_FILE.write_text(schema_text())
