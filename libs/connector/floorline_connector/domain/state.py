"""What the rules remember of one machine between polls. It is stored with the events that it led to.

Times are seconds on the machine's own timeline, which never goes back and includes the connector's downtime.
A field that is added needs a default, so that stored states still load.
"""

from msgspec import Struct, field

from floorline_contracts.mqtt import ReportedMode


class Discontinuity(Struct):
    """The value that a counter had before it fell or jumped, in case it comes back to it."""

    value: int
    #: The time in which parts may have been made without showing in that value.
    unseen_sec: float
    after_outage: bool
    booked: int  # the parts that the fall was counted as
    #: An incident that is put off until it is clear that the value is not coming back.
    doubt: str | None = None


class Baseline(Struct):
    """A counter's last reading."""

    tag: str  # the PLC, address and type that it came from
    value: int
    read_at: float
    changed_at: float
    interrupted: bool = False  # a poll has failed since, or the connector has restarted
    unserved: bool = False  # the machine has been out of the connector's configuration since
    before: Discontinuity | None = None
    excess: int = 0  # parts that a stray reading added to the total, and that the next parts make up for
    #: When a poll last gave its value. For a PLC that only publishes changes, `read_at` can be much earlier.
    polled_at: float = 0
    reset_from: int | None = None  # the value from which it last fell for good
    restarts_itself: bool = False  # a person has been told that it goes back to 0 while it counts


class Counts(Struct):
    baselines: dict[str, Baseline] = {}  # by tag name
    #: Running totals since the boot began.
    good: int = 0
    reject: int = 0
    unreported: bool = False
    reported_at: float | None = None
    last_part_at: float | None = None
    #: As JSON: the measurements that were read with the latest unreported good part.
    measurements: str | None = None
    out_of_limits: list[str] = []  # the names of those among them that fail their limits


class Alarms(Struct):
    conditions: list[str] = []  # the ids of raised alarms that clear when their cause goes
    incidents: list[str] = []  # the ids of raised alarms that clear when a person has seen them
    incident_count: int = 0
    queued: list[str] = []  # the texts of incidents that have not been raised yet
    dropped: int = 0  # incidents for which the queue had no room
    failing_since: dict[str, float] = {}  # by tag name
    unreachable_since: float | None = None
    ever_reached: bool = False


class Request(Struct):
    """A request of the PLC that it has not yet had an answer to."""

    number: int
    serial: str | None
    since: float
    asked_at: float | None = None  # when the gateway was last asked
    awaits_verdict: bool = False
    told_to_wait: bool = False
    answer: int | None = None
    answered_at: float = 0


class WriteAttempt(Struct):
    tag: str
    value: int
    at: float
    count: int = 1
    failure: str | None = None


class Station(Struct):
    """The connector's side of the station handshake."""

    #: The last result that was stored or acknowledged, and the serial that the PLC has shown with it.
    result_number: int = 0
    result_serial: str | None = None
    has_read_numbers: bool = False
    #: The unit that has had a go and no result, with its job if the machine takes jobs.
    inside: tuple[str, str | None] | None = None
    question_count: int = 0
    numbers_seen: tuple[int, int] | None = None  # the request and result numbers of the poll before
    request: Request | None = None
    last_write: WriteAttempt | None = None


class MachineState(Struct):
    counts: Counts = field(default_factory=Counts)
    alarms: Alarms = field(default_factory=Alarms)
    station: Station = field(default_factory=Station)
    lot: tuple[str, str] | None = None  # the material and lot that were last reported as loaded
    lot_read_at: float = 0
    mode: tuple[ReportedMode, str | None] | None = None  # with its reason, as last reported since the start

    @property
    def is_mode_known(self) -> bool:
        return self.mode is not None and self.mode[0] != "unknown"
