"""The base types of bus messages (events on numbered topics, calls with a reply), and the topics."""

from datetime import datetime
from enum import Enum
from typing import ClassVar, Generic, Literal, TypeVar, get_args

from pydantic import Field

from floorline_contracts.base import Model, new_id, now

ServiceName = Literal["escalations-api", "outbox-sender", "hook-runner", "webhook-dispatcher", "line-gateway"]
SERVICES: tuple[ServiceName, ...] = get_args(ServiceName)


class Start(Enum):
    """Where a subscription begins on an installation whose topic already has events."""

    EARLIEST = "with the oldest event that the source still keeps"
    LATEST = "with the first event after the source is upgraded to know the subscription"


def _from_earliest(*subscribers: ServiceName) -> dict[ServiceName, Start]:
    return dict.fromkeys(subscribers, Start.EARLIEST)


#: Every topic, named `source.subject`, and its subscriptions. Order holds within a topic, not across topics.
TOPICS: dict[str, dict[ServiceName, Start]] = {
    **{f"{source}.row-requests": _from_earliest("escalations-api") for source in SERVICES},
    "escalations-api.rows": _from_earliest("line-gateway", "webhook-dispatcher"),
    "escalations-api.alerts": _from_earliest(*SERVICES),
    "escalations-api.floor": _from_earliest("webhook-dispatcher"),
    "escalations-api.rejects": _from_earliest("line-gateway"),
    "escalations-api.holds": _from_earliest("line-gateway", "outbox-sender"),
    "escalations-api.hold-events": _from_earliest("webhook-dispatcher"),
    "escalations-api.mail": _from_earliest("hook-runner"),
    "escalations-api.sites": _from_earliest("hook-runner"),
    "line-gateway.hold-acks": _from_earliest("escalations-api"),
    "outbox-sender.hold-acks": _from_earliest("escalations-api"),
    "line-gateway.facts": _from_earliest("escalations-api"),
    "line-gateway.floor": _from_earliest("webhook-dispatcher"),
    "line-gateway.lines": _from_earliest("escalations-api", "webhook-dispatcher"),
    "line-gateway.workcenters": _from_earliest("outbox-sender"),
    "line-gateway.write-requests": _from_earliest("outbox-sender"),
    "outbox-sender.writes": _from_earliest("line-gateway", "webhook-dispatcher"),
    "outbox-sender.erp": _from_earliest("escalations-api", "line-gateway"),
    "outbox-sender.facts": _from_earliest("escalations-api"),
    "outbox-sender.moves": _from_earliest("webhook-dispatcher"),
    "outbox-sender.hook-requests": _from_earliest("hook-runner"),
    "hook-runner.hooks": _from_earliest("outbox-sender"),
}


def topics_of(source: ServiceName) -> list[str]:
    return [topic for topic in TOPICS if topic.startswith(f"{source}.")]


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

    def is_routine(self) -> bool:
        """Whether a busy service may hold it back for a moment, since nobody waits for it."""
        return False


class RoutineEvent(Event):
    def is_routine(self) -> bool:
        return True


class PublicEvent(Event):
    """An event that webhooks can subscribe to. Its docstring and `data` are its entry in the catalog."""

    data: Model


ReplyT = TypeVar("ReplyT", bound=Model)


class Call(Model, Generic[ReplyT]):
    """A request to one service. It may be lost or sent again, so answering it twice must be harmless."""

    name: ClassVar[str]

    @classmethod
    def reply_type(cls) -> type[ReplyT]:
        """The `X` of `Call[X]`. pydantic has no counterpart of `typing.get_args` for a generic model."""
        call = next(base for base in cls.__bases__ if issubclass(base, Call))
        reply: type[ReplyT] = call.__pydantic_generic_metadata__["args"][0]
        return reply


class Batch(Model):
    """Consecutive events of one topic, the first of which has the number `first`."""

    topic: str
    first: int
    lines: str  # one JSON document a line


class ProbeReply(Model):
    down: list[str]  # the dependencies that do not answer, and the service itself if it has lost Postgres
    causes: list[str] = []  # why those of `down` that do answer take no work, such as `disk-full`


class Probe(Call[ProbeReply]):
    """Asks a service whether it is working."""

    name = "probe"


class CatchUpReply(Model):
    batches: list[Batch]
    #: For each topic whose cursor lies before its subscription's start: the number to move the cursor to.
    starts: dict[str, int] = {}


class CatchUp(Call[CatchUpReply]):
    """Tells a source how far a subscriber has come in its topics, and asks for what follows."""

    name = "catch-up"

    subscriber: ServiceName
    cursors: dict[str, int]
    epoch: str | None = None  # of the database that the cursors were read from
