"""The request and the response of POST /api/events."""

from typing import Annotated

from pydantic import Field, PlainValidator, Strict, TypeAdapter

from floorline_contracts.base import Input, Key, Model
from webhook_dispatcher.domain.catalog import PostableType
from webhook_dispatcher.entities.models import ExternalId
from webhook_dispatcher.events.models import Data, Moment


class PostedEvent(Input):
    type: PostableType
    data: Data
    id: ExternalId | None = Field(None, description="Posting the same id again delivers nothing more")
    timestamp: Moment | None = Field(None, description="When it happened, if not just now")
    correlation_id: Key | None = None


_Batch = Annotated[list[PostedEvent], Strict(), Field(max_length=1000)]
_batch = TypeAdapter(_Batch)


def _one_or_many(body: object) -> PostedEvent | list[PostedEvent]:
    """Validates one event or a list. A plain union would report every mistake twice, once for each form."""
    return _batch.validate_python(body) if isinstance(body, list) else PostedEvent.model_validate(body)


Posted = Annotated[
    PostedEvent | list[PostedEvent], PlainValidator(_one_or_many, json_schema_input_type=PostedEvent | _Batch)
]


class EventReceipt(Model):
    id: str
    repeated: bool = Field(description="An event with this id had been accepted before")
