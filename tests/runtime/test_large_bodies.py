import pytest
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from floorline_contracts.base import Input, Name
from floorline_runtime.http.large_bodies import FailFastCheck


class Part(Input):
    part_id: Name
    type: list[Name] = []
    metadata: dict[str, int] = {}


class Order(Input):
    parts: list[Part]


def test_each_collection_stops_at_its_first_bad_member_however_deep():
    part = {"partId": "p", "type": [" "] * 50, "metadata": dict.fromkeys("abcdef", "x")}
    with pytest.raises(RequestValidationError) as refusal:
        FailFastCheck(Order).check({"parts": [{"partId": "good"}] + [part] * 50})
    assert [error["loc"] for error in refusal.value.errors()] == [
        ("body", "parts", 1, "type", 0),
        ("body", "parts", 1, "metadata", "a"),
    ]


def test_known_fields_are_still_read_after_many_unknown_ones():
    with pytest.raises(ValidationError) as refusal:
        Part.model_validate({f"x{n}": 0 for n in range(500)} | {"partId": "p"})
    assert [error["type"] for error in refusal.value.errors()] == ["extra_forbidden"] * 20
