"""Checks a large request body in a way that stops at each collection's first bad member.

pydantic reports every mistake, at about 2 KB each, and a body can hold millions of them.
"""

from collections.abc import Callable
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter, ValidationError
from pydantic_core import SchemaValidator

#: A body with fewer values is validated as usual, so that a form hears of all its mistakes at once.
_LARGE_FROM_VALUES = 5000

_COLLECTIONS = ("list", "tuple", "set", "frozenset", "dict")


def is_large(body: bytes) -> bool:
    return body.count(b",") >= _LARGE_FROM_VALUES


class FailFastCheck:
    def __init__(self, body_type: Any) -> None:
        schema = TypeAdapter(body_type).core_schema
        fail_fast = _failing_fast(schema)
        # Each model's own validator would otherwise be reused, in place of its changed schema.
        self._validator = None if fail_fast == schema else SchemaValidator(fail_fast, _use_prebuilt=False)

    def check(self, document: object) -> None:
        if self._validator:
            validate_body(self._validator.validate_python, document)


def validate_body(validate: Callable[..., Any], document: object) -> Any:
    """Calls a pydantic `validate_python` as FastAPI does, and raises what FastAPI would."""
    try:
        return validate(document, from_attributes=True)
    except ValidationError as error:
        mistakes = [each | {"loc": ("body", *each["loc"])} for each in error.errors()]
        raise RequestValidationError(mistakes) from None


def _failing_fast(schema: Any) -> Any:
    """A copy of a pydantic core schema. What serves only for JSON Schema, and defaults, stay as they are."""
    if type(schema) in (list, tuple):
        return type(schema)(map(_failing_fast, schema))
    if type(schema) is not dict:
        return schema
    is_schema = isinstance(schema.get("type"), str)  # and not a model's fields, by name
    kept = ("default", "metadata", "json_schema_input_schema", "serialization") if is_schema else ()
    copy = {key: member if key in kept else _failing_fast(member) for key, member in schema.items()}
    return copy | {"fail_fast": True} if is_schema and schema["type"] in _COLLECTIONS else copy
