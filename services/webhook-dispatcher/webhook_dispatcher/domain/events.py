"""An event, as it comes in and as it is stored."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from floorline_contracts.base import JsonObject

Source = Literal["posted", "floorline", "test"]


@dataclass(frozen=True, slots=True)
class IncomingEvent:
    """An event that has not been stored yet."""

    company_id: str
    id: str
    type: str
    timestamp: datetime
    source: Source
    correlation_id: str
    data: JsonObject


@dataclass(frozen=True, slots=True)
class StoredEvent:
    """An event with its linked entities. The JSON is kept as text, since most deliveries only pass it on."""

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
