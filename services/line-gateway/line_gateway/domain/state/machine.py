"""A machine's state. It is stored as one versioned document, which only the line's leader changes."""

from datetime import datetime
from typing import Literal

from msgspec import field

from floorline_contracts.base import JsonObject
from floorline_contracts.mqtt import AlarmLevel, Mode, Op
from line_gateway.domain.state.document import Document
from line_gateway.domain.state.mode_history import ModeHistory
from line_gateway.domain.state.output import Output, Totals

Halt = Literal["paused", "stopped"]


class Boot(Document, kw_only=True):
    """Which numbered events have been received from one boot of a machine."""

    seq: int = 0  # the highest that has been acted on
    missing: list[tuple[int, int]] = []  # inclusive ranges below `seq` that are no longer waited for
    # A person has accepted the loss of the missing events up to here, so acks pass them. One that still
    # arrives is applied.
    waived_through: int = 0
    buffered: dict[str, str] = {}  # by seq: payloads that wait behind a gap. A refused one is empty
    waiting_since: datetime | None = None
    reusing: bool = False  # a used `seq` has come with a different event since the last new one
    #: By alarm id: the `seq` of a clear that came while events were missing. Its raise may be among them.
    cleared_alarms: dict[str, int] = {}
    totals: Totals | None = None

    @property
    def stored_through(self) -> int:
        """The `seq` to acknowledge: every event up to it has been stored or waived."""
        return next((first - 1 for first, _ in self.missing if first > self.waived_through), self.seq)


class PendingCommand(Document, kw_only=True):
    """A command that has been issued, and has neither been answered nor expired."""

    op: Op
    args: JsonObject
    boot_id: str | None
    term: int
    issued_at: datetime
    expires_at: datetime
    escalation_key: str | None = None  # of the `machine-command` that asked for it
    correlation_id: str | None = None


class CommandRequest(Document, kw_only=True):
    """A `machine-command` escalation whose command has not been issued yet."""

    escalation_key: str
    correlation_id: str | None
    op: Op
    args: JsonObject
    created_at: datetime
    received_at: datetime
    expires_at: datetime | None


class Alarm(Document, kw_only=True):
    """An alarm that the machine has raised and not cleared."""

    level: AlarmLevel
    text: str
    code: str | None
    boot_id: str
    seq: int
    since: datetime
    acknowledged_by: str | None = None
    ack_owed: bool = False  # the machine must still be sent `ack-alarm`


class LoadedLot(Document, kw_only=True):
    """A lot that somebody has loaded into the machine."""

    material: str
    lot: str
    by: str
    since: datetime
    until: datetime | None = None


class Machine(Document, kw_only=True, tag_field="version", tag=2):
    id: str
    #: Copied from the line file, so that a machine's work can be booked after it is removed from the file.
    workcenter: str | None = None
    books_production: bool = False
    has_source: bool = False  # as of the last change of the line that was applied
    online: bool = False
    boot_id: str | None = None
    past_boots: list[str] = []
    software: str | None = None
    mode: Mode | None = None
    #: It has accepted a `pause` or a `stop`, for which there is no mode, and has not gone back to work.
    halted: Halt | None = None
    mode_history: ModeHistory = field(default_factory=ModeHistory)
    recipe: JsonObject | None = None
    unknown_jobs: list[str] = []  # jobs in its state that no hop accounts for
    state_at: datetime | None = None  # the time of its latest state, on the machine's clock
    last_seen_at: datetime | None = None
    offline_since: datetime | None = None
    faulted_since: datetime | None = None
    fault_unseen_since: datetime | None = None  # since when no urgent escalation has stood for its fault
    prompt_reply_at: datetime | None = None  # when it last answered `report-state` without delay
    queue_stalled_since: datetime | None = None  # since when jobs have waited with none getting a place
    booked_status: int | None = None  # the workcenter status last written to Plex
    boots: dict[str, Boot] = {}
    commands: dict[str, PendingCommand] = {}
    requests: list[CommandRequest] = []
    alarms: dict[str, Alarm] = {}
    #: Its alerts by cause: None while the cause lasts, then the time at which to close the alert.
    alerts: dict[str, datetime | None] = {}
    materials: dict[str, LoadedLot] = {}  # what is loaded, by material
    unloaded: list[LoadedLot] = []  # the latest few, oldest first
    lots_known_from: datetime | None = None  # lots that were unloaded before this have been forgotten
    reported_lots: list[tuple[str, str]] = []  # the (material, lot) pairs of its last `finished`
    held_lots: list[str] = []  # those of its lots that are on hold
    output: Output = field(default_factory=Output)

    def set_mode(self, mode: Mode) -> None:
        """A machine that begins to run has been started, if only from its own panel."""
        if mode == "running" != self.mode:
            self.halted = None
        self.mode = mode

    @property
    def has_pending_work(self) -> bool:
        """Whether the leader still has escalations to end, buffered events to apply or parts to book."""
        return (
            bool(self.alerts or self.requests or self.output.has_pending_work)
            or any(command.escalation_key for command in self.commands.values())
            or any(boot.buffered for boot in self.boots.values())
        )
