"""A message: one event queued for one webhook."""

from dataclasses import dataclass
from datetime import datetime

from webhook_dispatcher.domain.events import StoredEvent


@dataclass(slots=True)
class WebhookMessage:
    id: str
    order_key: str | None
    created_at: datetime
    event: StoredEvent
    sequence: int = 0  # assigned when it is added to the queue
    attempt_count: int = 0
    refusals: int = 0  # attempts that got an error response
    due_at: datetime | None = None
