from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, PlainValidator, Strict, TypeAdapter

from floorline_contracts.base import Input, JsonObject, Key, Model
from floorline_runtime.db.paging import Correlated
from webhook_dispatcher.entities.models import OutsideId, at_most
from webhook_dispatcher.events.catalog import KnownType, PostableType

MAX_DATA_BYTES = 256 * 1024

Source = Literal["posted", "floorline", "test"]

Moment = Annotated[
    AwareDatetime, Field(ge=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(3000, 1, 1, tzinfo=UTC))
]
Data = Annotated[JsonObject, at_most(MAX_DATA_BYTES)]


class PostedEvent(Input):
    type: PostableType
    data: Data
    id: OutsideId | None = Field(None, description="Posting the same id again delivers nothing more")
    timestamp: Moment | None = Field(None, description="When it happened, if not just now")
    correlation_id: Key | None = None


_Batch = Annotated[list[PostedEvent], Strict(), Field(max_length=1000)]
_batch = TypeAdapter(_Batch)


def _one_or_many(body: object) -> PostedEvent | list[PostedEvent]:
    """A plain union would report every mistake twice, once for each form."""
    return _batch.validate_python(body) if isinstance(body, list) else PostedEvent.model_validate(body)


Posted = Annotated[
    PostedEvent | list[PostedEvent], PlainValidator(_one_or_many, json_schema_input_type=PostedEvent | _Batch)
]


class Receipt(Model):
    id: str
    repeated: bool = Field(description="An event with this id had been accepted before")


@dataclass(frozen=True, slots=True)
class Arrival:
    """An event on its way in."""

    company_id: str
    id: str
    type: str
    timestamp: datetime
    source: Source
    correlation_id: str
    data: JsonObject


@dataclass(frozen=True, slots=True)
class StoredEvent:
    """Its JSON stays text, since most deliveries only pass it on."""

    id: str
    type: str
    timestamp: datetime
    source: Source
    correlation_id: str
    data: str
    linked: str

    @property
    def size(self) -> int:
        return len(self.data) + len(self.linked)


class EventRecord(Model):
    id: str
    type: str
    timestamp: datetime
    source: Source
    correlation_id: str
    data: JsonObject
    linked: JsonObject = Field(description="Its entities by kind and id, as they were when it was accepted")
    created_at: datetime


class EventFilter(Correlated):
    type: KnownType | None = None
