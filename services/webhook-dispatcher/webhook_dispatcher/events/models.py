"""The event API's filters and responses."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import Field

from floorline_contracts.base import JsonObject, Model, ZonedTime
from floorline_runtime.db.paging import Correlated
from webhook_dispatcher.domain.catalog import KnownType
from webhook_dispatcher.domain.events import Source
from webhook_dispatcher.entities.models import max_json_bytes

MAX_DATA_BYTES = 256 * 1024

Moment = Annotated[ZonedTime, Field(ge=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(3000, 1, 1, tzinfo=UTC))]
Data = Annotated[JsonObject, max_json_bytes(MAX_DATA_BYTES)]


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
