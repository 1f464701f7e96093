"""The requests and responses of the queue and log APIs."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from floorline_contracts.base import Input, Key, Model, Name
from floorline_runtime.db.paging import Correlated
from webhook_dispatcher.events.models import Moment

MessageOutcome = Literal["delivered", "given_up", "skipped", "purged"]

ATTEMPTS_SHOWN = 20


class Attempt(Model):
    number: int
    at: datetime
    duration_ms: int
    status: int | None = Field(description="Null if there was no response")
    error: str | None = Field(description="Null if it was delivered")
    excerpt: str = Field(description="The start of the response's body")


class MessageRecord(Model):
    id: str
    webhook_id: str
    webhook_name: str | None = Field(description="Null once the webhook has been removed")
    sequence: int | None = Field(description="Its `webhook-sequence` header. A test has none")
    event_id: str = Field(description="Its `webhook-id` header")
    event_type: str
    correlation_id: str
    unit_id: str | None = Field(description="The event's `unitId`, if it has one")
    attempt_count: int
    attempts: list[Attempt] = Field(description=f"The latest {ATTEMPTS_SHOWN}, oldest first")
    created_at: datetime


class QueuedMessage(MessageRecord):
    order_key: str | None
    next_attempt_at: datetime | None = Field(description="Set while it waits to be tried again")


class LogEntry(MessageRecord):
    outcome: MessageOutcome
    ended_at: datetime
    ended_by: str | None = Field(description="Who skipped or purged it")
    replayed_at: datetime | None


class MessageFilter(Correlated):
    event_id: Name | None = None
    event_type: Name | None = None


class LogFilter(MessageFilter):
    outcome: MessageOutcome | None = None
    since: Moment | None = Field(None, description="Ended at or after this time")


class CompanyLogFilter(LogFilter):
    webhook_id: Key | None = None


class Skip(Input):
    message_id: Key | None = Field(None, description="By default, the head of the queue")


class Replay(Input):
    since: Moment | None = Field(None, description="Leaves out what ended before this time")
    outcomes: list[MessageOutcome] = Field(["given_up"], min_length=1, max_length=4)


class Count(Model):
    count: int
