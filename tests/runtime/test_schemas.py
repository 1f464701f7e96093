"""What Floorline reads from pydantic's description of a model. These fail if that description changes."""

from decimal import Decimal

from pydantic import Field

from floorline_contracts.base import Model, Quantity
from floorline_contracts.bus import CatchUp, CatchUpReply
from tools.javascript.openapi import document_of


class Box(Model):
    quantity: Quantity = Field(Decimal("1.5"), description="How many")
    limit: Decimal | None
    metadata: dict[str, list[Decimal]]
    label: str


def test_an_answers_decimals_are_described_as_numbers():
    fields = Box.model_json_schema(mode="serialization")["properties"]
    assert fields["quantity"] == {
        "type": "number",
        "default": 1.5,
        "title": "Quantity",
        "description": "How many",
    }
    assert fields["limit"]["anyOf"] == [{"type": "number"}, {"type": "null"}]
    assert fields["metadata"]["additionalProperties"]["items"] == {"type": "number"}
    assert fields["label"]["type"] == "string"


def test_a_request_may_still_give_a_decimal_as_text():
    quantity = Box.model_json_schema()["properties"]["quantity"]
    assert [each["type"] for each in quantity["anyOf"]] == ["number", "string"]


def test_the_openapi_documents_describe_quantities_as_numbers():
    unit = document_of("line-gateway")["components"]["schemas"]["UnitView"]
    workcenter = document_of("outbox-sender")["components"]["schemas"]["Workcenter"]
    assert unit["properties"]["quantity"]["type"] == "number"
    assert workcenter["properties"]["maxQuantity"]["anyOf"] == [{"type": "number"}, {"type": "null"}]


def test_a_call_knows_the_type_of_its_reply():
    assert CatchUp.reply_type() is CatchUpReply
