"""The MQTT protocol between a machine and line-gateway: topics and messages."""

from datetime import UTC, datetime
from typing import Annotated, Literal, NamedTuple, Self, TypeVar, get_args

from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field, TypeAdapter, ValidationError

from floorline_contracts import exact_json
from floorline_contracts.base import Counted, JsonObject, Key, Model, Name, PlexKey, Text, explain
from floorline_contracts.lines import Material
from floorline_contracts.writes import WriteKind

ROOT = "floorline/v1"
MAX_PAYLOAD_BYTES = 256 * 1024
MAX_UNITS = 500  # in one job
MAX_JOBS = 1000  # in one machine's state
#: A machine sends its state at least this often.
STATE_EVERY_SEC = 30

Channel = Literal["state", "cmd", "reply", "events", "ack"]
FROM_MACHINE: tuple[Channel, ...] = ("state", "reply", "events")
TO_MACHINE: tuple[Channel, ...] = ("cmd", "ack")

Mode = Literal["idle", "running", "changeover", "faulted", "emergency-stop", "maintenance"]
#: A program that reports for a machine says `unknown` while it cannot see that machine.
ReportedMode = Literal[Mode, "unknown"]
FAULT_MODES: tuple[Mode, ...] = ("faulted", "emergency-stop")
Op = Literal[
    "dispatch", "cancel", "changeover", "start", "stop", "pause", "resume", "report-state", "ack-alarm",
    "verdict",
]  # fmt: skip
#: Whether a unit that a machine has presented may be worked. `not-yet` is worth asking about again.
Verdict = Literal["go", "not-yet", "not-expected", "held", "rejected"]
AlarmLevel = Literal["info", "warning", "critical", "emergency"]
Direction = Literal["in", "out"]

#: The codes that a machine can report. The gateway works out the others.
TransferError = Literal["jam", "incomplete-handshake", "carrier-mismatch", "unreadable-id"]
ErrorCode = Literal[
    TransferError,
    "dispatch-refused",
    "withdrawn",
    "no-reply",
    "software-unsupported",
    "handoff-timeout",
    "cancelled",
    "sender-rejected",
    "unreadable-result",
]
Decision = Literal["accept", "retry", "rework", "manual", "scrap"]

#: What the operator may choose. A reject is finished work, so there is nothing to try again.
#: It is also offered `rework` where the line file allows that.
DECISIONS: dict[ErrorCode, tuple[Decision, ...]] = {
    **dict.fromkeys(get_args(ErrorCode), ("retry", "manual", "scrap")),
    "sender-rejected": ("manual", "scrap"),
    "unreadable-result": ("accept", "retry", "manual", "scrap"),
}


def _in_utc(time: datetime) -> datetime:
    # A PLC whose battery died starts in 1970. That is a wrong clock to report, not a malformed message.
    if not 1900 <= time.year <= 9000:
        raise ValueError("must be a time between the years 1900 and 9000")
    return time.astimezone(UTC)


Time = Annotated[AwareDatetime, AfterValidator(_in_utc)]
#: Up to the largest whole number that every JSON parser reads exactly.
Count = Annotated[int, Field(ge=0, le=2**53 - 1)]
PartTotal = Annotated[Count, Field(strict=True)]
#: Many serializers write an empty list as null.
_NULL_IS_EMPTY = BeforeValidator(lambda items: [] if items is None else items)


class BadMessage(ValueError):
    """Its message names the cause, and is fit to show to the machine's builder."""


class Address(NamedTuple):
    """A machine's place in the topic tree."""

    company_id: str
    site_id: str
    line_id: str
    machine_id: str

    @property
    def topic(self) -> str:
        return "/".join((ROOT, *self))

    def channel(self, channel: Channel) -> str:
        return f"{self.topic}/{channel}"

    @classmethod
    def parse(cls, topic: str) -> Self:
        levels = topic.removeprefix(f"{ROOT}/").split("/")
        if not topic.startswith(f"{ROOT}/") or len(levels) != 4 or {"", "+", "#"} & set(levels):
            raise BadMessage(f"A machine's topic is {ROOT}/COMPANY/SITE/LINE/MACHINE, not {topic[:200]!r}.")
        return cls(*levels)


def parse_topic(topic: str) -> tuple[Address, Channel]:
    machine, _, last = topic.rpartition("/")
    for channel in FROM_MACHINE + TO_MACHINE:
        if last == channel:
            return Address.parse(machine), channel
    raise BadMessage(f"A topic ends in one of {', '.join(get_args(Channel))}, not in {last[:200]!r}.")


class Recipe(Model):
    id: Name
    version: Name


class Online(Model):
    online: Literal[True] = True
    boot_id: Name
    at: Time
    software: Name
    mode: Mode
    jobs: Annotated[list[Key], Field(max_length=MAX_JOBS), _NULL_IS_EMPTY]
    recipe: Recipe | None = None


class Offline(Model):
    """The MQTT last will, which the broker publishes when the machine's connection is lost."""

    online: Literal[False] = False
    boot_id: Name


class Command(Model):
    """`op` is any text, so that a machine can refuse one that it does not know. `ARGS` types its `args`."""

    cmd_id: Key
    op: Name
    args: JsonObject = {}
    expires_at: Time
    boot_id: Name | None = None  # unknown only for `report-state`
    term: Count


class JobUnit(Model):
    unit_id: Name
    carrier_id: Name | None = None
    quantity: Counted | None = None  # as planned, or as a station before counted it


class Dispatch(Model):
    job_id: Key
    process: Name
    recipe: Recipe
    units: list[JobUnit] = Field(min_length=1, max_length=MAX_UNITS)
    from_machine: Name | None = None  # a machine's id, a person's role, or null on a route's first hop
    order_ref: Name | None = None


class Cancel(Model):
    job_id: Key
    units: list[Name] = Field(max_length=MAX_UNITS)


class Changeover(Model):
    recipe: Recipe


class AckAlarm(Model):
    alarm_id: Name


class UnitVerdict(Model):
    """The answer to a `presented` event."""

    request_id: Name
    unit_id: Name
    verdict: Verdict
    job_id: Key | None = None  # with `go`, on a machine that takes jobs


class NoArgs(Model):
    pass


ARGS: dict[str, type[Model]] = {
    **dict.fromkeys(get_args(Op), NoArgs),
    "dispatch": Dispatch,
    "cancel": Cancel,
    "changeover": Changeover,
    "ack-alarm": AckAlarm,
    "verdict": UnitVerdict,
}


class Reply(Model):
    cmd_id: Key
    status: Literal["accepted", "refused"]
    reason: Text | None = None


class Ack(Model):
    boot_id: Name
    seq: Count


class Numbered(Model):
    """The part of an event that must be readable for it to use up its `seq`, even if the rest is refused."""

    boot_id: Name
    seq: Annotated[Count, Field(ge=1)]


class Timed(Numbered):
    at: Time


class UnitEvent(Timed):
    job_id: Key
    unit_id: Name


class Arrived(UnitEvent):
    event: Literal["arrived"] = "arrived"
    carrier_id: Name | None = None


class Started(UnitEvent):
    event: Literal["started"] = "started"
    carrier_id: Name | None = None


class UnitResult(Timed):
    """What a machine says of its work on one unit."""

    unit_id: Name
    event: Literal["finished", "made"]  # here, because stored digests depend on the order of the fields
    result: Literal["ok", "reject"]
    quantity: Counted | None = None  # what was really made, which outranks the plan
    materials: Annotated[list[Material], Field(max_length=200), _NULL_IS_EMPTY] = []
    measurements: JsonObject | None = None
    reason: Text | None = None


class DamagedResult(UnitResult):
    """What could be read of an event whose result, quantity or lots could not."""

    result: Literal["ok", "reject", "unknown"]  # type: ignore[assignment]
    quantity_unknown: bool = False
    lots_unknown: bool = False


class Finished(UnitResult, UnitEvent):
    event: Literal["finished"] = "finished"


class DamagedFinished(DamagedResult, Finished):
    event: Literal["finished"] = "finished"


class Made(UnitResult):
    """The machine made and named a unit, with no job."""

    event: Literal["made"] = "made"


class DamagedMade(DamagedResult, Made):
    event: Literal["made"] = "made"


class CountReported(Timed):
    """Running totals of parts since this boot began."""

    event: Literal["counted"] = "counted"
    good: PartTotal
    reject: PartTotal | None = None  # left out, it has not changed
    measurements: JsonObject | None = None  # of the containers that these parts go into
    #: Lots that these parts may have consumed, besides those that are loaded.
    materials: Annotated[list[Material], Field(max_length=200)] | None = None


class ModeReported(Timed):
    event: Literal["mode"] = "mode"
    mode: ReportedMode
    reason: Text | None = None


class LotLoaded(Timed):
    """From `at` on, whatever the machine makes consumes this lot. With no lot, the material is unloaded."""

    event: Literal["loaded"] = "loaded"
    material: Name
    lot: Name | None = None


class Presented(Timed):
    """A unit is at the machine, which asks whether it may work on it."""

    event: Literal["presented"] = "presented"
    request_id: Name
    unit_id: Name


class Released(UnitEvent):
    event: Literal["released"] = "released"


class TransferFailed(Timed):
    event: Literal["transfer-failed"] = "transfer-failed"
    job_id: Key
    error_code: TransferError
    direction: Direction
    detail: Text | None = None


class Withdrawn(Timed):
    event: Literal["withdrawn"] = "withdrawn"
    job_id: Key
    reason: Text | None = None


class WriteRequested(Timed):
    event: Literal["write"] = "write"
    kind: WriteKind
    request: JsonObject
    status_key: PlexKey | None = None


class AlarmRaised(Timed):
    event: Literal["alarm-raised"] = "alarm-raised"
    alarm_id: Name
    level: AlarmLevel
    text: Text
    code: Name | int | None = None


class AlarmCleared(Timed):
    event: Literal["alarm-cleared"] = "alarm-cleared"
    alarm_id: Name


State = Online | Offline
MachineEvent = (
    Arrived
    | Started
    | Finished
    | Released
    | TransferFailed
    | Withdrawn
    | WriteRequested
    | AlarmRaised
    | AlarmCleared
    | Made
    | CountReported
    | ModeReported
    | LotLoaded
    | Presented
)

STATE: TypeAdapter[State] = TypeAdapter(Annotated[State, Field(discriminator="online")])
EVENT: TypeAdapter[MachineEvent] = TypeAdapter(Annotated[MachineEvent, Field(discriminator="event")])
COMMAND = TypeAdapter(Command)
REPLY = TypeAdapter(Reply)
ACK = TypeAdapter(Ack)

MessageT = TypeVar("MessageT")


def decode(kind: TypeAdapter[MessageT], payload: bytes) -> MessageT:
    """Reads a payload from outside, as in `decode(EVENT, payload)`. Raises `BadMessage`."""
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise BadMessage(f"The payload has {len(payload):,} bytes, and the limit is {MAX_PAYLOAD_BYTES:,}.")
    try:
        return kind.validate_python(exact_json.parse(payload))
    except exact_json.BadJson as error:
        raise BadMessage(str(error)) from None
    except ValidationError as error:
        raise BadMessage(explain(error)[:1000]) from None


def encode(message: Model) -> bytes:
    """Optional fields that are not set are left out."""
    return exact_json.dumps(message.model_dump(exclude_none=True))
