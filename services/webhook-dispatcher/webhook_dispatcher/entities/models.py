from datetime import datetime
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from floorline_contracts.base import Input, JsonObject, Model, Name
from floorline_contracts.exact_json import dumps
from floorline_runtime.db.paging import Paging

Kind = Literal["bundle", "carrier", "operation", "operationLog", "order", "orderLine", "station"]
KINDS: tuple[Kind, ...] = get_args(Kind)

MAX_ENTITY_BYTES = 16 * 1024


def at_most(limit: int) -> AfterValidator:
    def check(fields: JsonObject) -> JsonObject:
        if len(dumps(fields)) > limit:
            raise ValueError(f"is over the limit of {limit:,} bytes of JSON")
        return fields

    return AfterValidator(check)


def id_text(value: object) -> str | None:
    """Systems write the same id as 1001 or as "1001"."""
    return str(value) if type(value) in (str, int) else None


OutsideId = Annotated[Name, BeforeValidator(lambda value: id_text(value) or value)]
Fields = Annotated[JsonObject, at_most(MAX_ENTITY_BYTES)]


class NewEntity(Input):
    kind: Kind
    id: OutsideId
    fields: Fields


class Entity(Model):
    kind: Kind
    id: str
    fields: JsonObject
    updated_at: datetime


class EntityFilter(Paging):
    kind: Kind | None = None


class EntityKind(Model):
    kind: Kind
    fields: list[str] = Field(description="The fields that a sample of the company's entities have")
    opens: list[Kind] = Field(description="The kinds that those fields open onto")
