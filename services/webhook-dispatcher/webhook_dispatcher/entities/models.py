"""The entity API's requests and responses."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from floorline_contracts.base import Input, JsonObject, Model, Name
from floorline_contracts.exact_json import dumps
from floorline_contracts.versioned import Versioned
from floorline_runtime.db.paging import Paging
from webhook_dispatcher.domain.entities import Kind, id_text

MAX_ENTITY_BYTES = 16 * 1024


def max_json_bytes(limit: int) -> AfterValidator:
    def check(fields: JsonObject) -> JsonObject:
        if len(dumps(fields)) > limit:
            raise ValueError(f"is over the limit of {limit:,} bytes of JSON")
        return fields

    return AfterValidator(check)


ExternalId = Annotated[Name, BeforeValidator(lambda value: id_text(value) or value)]
Fields = Annotated[JsonObject, max_json_bytes(MAX_ENTITY_BYTES)]


class NewEntity(Input):
    kind: Kind
    id: ExternalId
    fields: Fields


class Entity(Versioned):
    kind: Kind
    id: str
    fields: JsonObject
    updated_at: datetime


class EntityFilter(Paging):
    kind: Kind | None = None


class KindDescription(Model):
    kind: Kind
    fields: list[str] = Field(description="The fields that a sample of the company's entities have")
    opens: list[Kind] = Field(description="The kinds that those fields open onto")
