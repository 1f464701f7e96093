"""All that is known of a machine. It is stored as one document, which only the line's leader changes."""

from datetime import datetime

from floorline_contracts.base import JsonObject
from floorline_contracts.mqtt import AlarmLevel, Mode, Op
from line_gateway.domain.state.route import Document


class Boot(Document, kw_only=True):
    """How far one boot's numbered events have come."""

    seq: int = 0  # the highest that has been acted on
    missing: list[tuple[int, int]] = []  # ranges below `seq` that we stopped waiting for
    waived_through: int = 0  # a person has given these up, so acks pass them. One that comes still counts
    early: dict[str, str] = {}  # by seq: payloads behind a gap. A refused one is empty
    waiting_since: datetime | None = None
    reusing: bool = False  # since the last new `seq`, an old one has come with another event

    @property
    def stored_through(self) -> int:
        return next((first - 1 for first, _ in self.missing if first > self.waived_through), self.seq)


class Pending(Document, kw_only=True):
    """A command that has been neither answered nor outlived."""

    op: Op
    args: JsonObject
    boot_id: str | None
    term: int
    issued_at: datetime
    expires_at: datetime
    row: str | None = None  # the key of the command row that asked for it
    correlation_id: str | None = None


class Request(Document, kw_only=True):
    """A command row whose command has not been issued yet."""

    row: str
    correlation_id: str | None
    op: Op
    args: JsonObject
    parked_at: datetime
    taken_at: datetime
    expires_at: datetime | None


class Alarm(Document, kw_only=True):
    level: AlarmLevel
    text: str
    code: str | None
    boot_id: str
    seq: int
    since: datetime
    acknowledged_by: str | None = None
    ack_owed: bool = False


class Machine(Document, kw_only=True):
    id: str
    #: As the line file last had them. What a machine has done is booked even once it has left the file.
    workcenter: str | None = None
    books_production: bool = False
    online: bool = False
    boot_id: str | None = None
    past_boots: list[str] = []
    software: str | None = None
    mode: Mode | None = None
    recipe: JsonObject | None = None
    unknown_jobs: list[str] = []  # jobs in its state that no hop accounts for
    state_at: datetime | None = None  # on its own clock
    heard_at: datetime | None = None
    offline_since: datetime | None = None
    prompt_at: datetime | None = None  # when it last answered `report-state` without delay
    queue_stalled_since: datetime | None = None  # since when jobs have waited with none getting a place
    booked_status: int | None = None
    boots: dict[str, Boot] = {}
    commands: dict[str, Pending] = {}
    requests: list[Request] = []
    alarms: dict[str, Alarm] = {}
    #: Each cause that has raised a row and, once it is gone, when that row is to be closed.
    troubles: dict[str, datetime | None] = {}

    @property
    def has_loose_ends(self) -> bool:
        """Rows that are ours to end, or events that we have stored and not yet acted on."""
        return (
            bool(self.troubles or self.requests)
            or any(command.row for command in self.commands.values())
            or any(boot.early for boot in self.boots.values())
        )
