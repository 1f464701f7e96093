"""What services say to each other: events on numbered topics, and calls that get a reply."""

from datetime import datetime
from typing import ClassVar, Generic, Literal, TypeVar, get_args

from pydantic import Field

from floorline_contracts.base import Model, new_id, now

ServiceName = Literal["escalations-api", "outbox-sender", "hook-runner", "webhook-dispatcher", "line-gateway"]
SERVICES: tuple[ServiceName, ...] = get_args(ServiceName)

#: Every topic, named `source.subject`, and who follows it. Order holds within a topic, not across topics.
TOPICS: dict[str, tuple[ServiceName, ...]] = {
    **{f"{source}.row-requests": ("escalations-api",) for source in SERVICES},
    "escalations-api.rows": ("line-gateway", "outbox-sender", "webhook-dispatcher"),
    "escalations-api.floor": ("webhook-dispatcher",),
    "line-gateway.floor": ("webhook-dispatcher",),
    "line-gateway.lines": ("escalations-api", "webhook-dispatcher"),
    "line-gateway.write-requests": ("outbox-sender",),
    "outbox-sender.writes": ("line-gateway", "webhook-dispatcher"),
    "outbox-sender.moves": ("webhook-dispatcher",),
    "outbox-sender.hook-requests": ("hook-runner",),
    "hook-runner.hooks": ("outbox-sender",),
}


def snake_name(service: ServiceName) -> str:
    """How a service is spelled as a package, as a schema and in a setting."""
    return service.replace("-", "_")


class Event(Model):
    """Something that happened, or a request that needs no reply. It is applied once, in order."""

    type: ClassVar[str]
    subject: ClassVar[str]

    id: str = Field(default_factory=lambda: new_id("evt"))
    at: datetime = Field(default_factory=now)
    company_id: str
    correlation_id: str | None = None


class PublicEvent(Event):
    """An event that webhooks can subscribe to. Its docstring and `data` are its entry in the catalog."""

    data: Model


ReplyT = TypeVar("ReplyT", bound=Model)


class Call(Model, Generic[ReplyT]):
    """A question to one service. It may be lost or asked again, so answering it twice must be harmless."""

    name: ClassVar[str]

    @classmethod
    def reply_type(cls) -> type[ReplyT]:
        call = next(base for base in cls.__bases__ if issubclass(base, Call))
        reply: type[ReplyT] = call.__pydantic_generic_metadata__["args"][0]
        return reply


class Batch(Model):
    """Consecutive events of one topic, the first of which has the number `first`."""

    topic: str
    first: int
    lines: str  # one JSON document a line


class Missed(Model):
    batches: list[Batch]


class CatchUp(Call[Missed]):
    """Tells a source how far a subscriber has come in its topics, and asks for what follows."""

    name = "catch-up"

    subscriber: ServiceName
    cursors: dict[str, int]
