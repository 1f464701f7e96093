"""The messages between outbox-sender and hook-runner about a write or a move."""

from typing import Literal

from pydantic import Field

from floorline_contracts.base import JsonObject, Model
from floorline_contracts.bus import Call, Event, RoutineEvent
from floorline_contracts.writes import DEFAULT_ERP_NAME, Surface

Transaction = Literal[
    "shop_floor.status",
    "shop_floor.scrap",
    "shop_floor.production",
    "shop_floor.container_move",
    "shop_floor.master_unit_build",
    "shop_floor.container_status",
]

#: All the before hooks of one attempt share this many seconds.
SHARED_LIMIT_SEC = 30


class HookTarget(Model):
    """One attempt at a write or a move, as its hooks see it."""

    transaction: Transaction
    ref: str  # an `EntryRef`
    attempt: int
    site_id: str | None
    request: JsonObject  # every field of its kind, null where it was not given
    changeable: bool  # false once a person has approved it, and for building a master unit
    details: JsonObject
    user: str
    surface: Surface
    erp_name: str = DEFAULT_ERP_NAME


class Verdict(Model):
    """The outcome of all the before hooks together."""

    stopped: str | None = None  # why it must not be sent, as the whole message for people
    patch: JsonObject = {}  # only the fields that changed
    notes: list[str] = []  # sentences for the result: what changed, which advisory hook failed


class RunBeforeHooks(Call[Verdict]):
    """Asked again for the same `ref` and `attempt`, hook-runner answers with the verdict it stored."""

    name = "run-before-hooks"

    company_id: str
    correlation_id: str | None
    target: HookTarget = Field(alias="hooked")


class RunAfterHooks(RoutineEvent):
    type = "hooks.run-after"
    subject = "hook-requests"

    target: HookTarget = Field(alias="hooked")
    result: JsonObject


class AfterHooksNotQueued(Event):
    """A `RunAfterHooks` is a dead letter in hook-runner. These hooks run once an admin requeues it."""

    type = "hooks.not-queued"
    subject = "hooks"

    ref: str
    numbers: list[int]


class AfterHookFailed(Event):
    type = "hooks.after-failed"
    subject = "hooks"

    ref: str
    number: int
    reason: str


class PastAttempt(Model):
    target: HookTarget = Field(alias="hooked")
    result: JsonObject | None  # what its after hooks were given, if it was sent
    base_request: JsonObject | None = None  # what its first before hook was given


class History(Model):
    attempts: list[PastAttempt]


class ReadHistory(Call[History]):
    """Asks outbox-sender for the latest real writes or moves of one kind, newest first."""

    name = "read-history"

    company_id: str
    transaction: Transaction
    limit: int
