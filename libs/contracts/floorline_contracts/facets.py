"""The types of escalation that Floorline itself gives meaning to, and the facets (metadata) of each.

One service writes these and others read them, as do the dashboard and users' programs, so the names
are public. Users may create escalations of any other type, with any facets.
"""

from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import NotRequired, TypedDict

from floorline_contracts.mqtt import AlarmLevel, Decision, ErrorCode


class EscalationType(StrEnum):
    HANDOFF = "handoff"
    HANDOFF_ERROR = "handoff-error"
    OFF_ROUTE = "off-route"
    UNKNOWN_LOTS = "unknown-lots"
    STOP_REASON = "stop-reason"
    HOLD_NOT_IN_FORCE = "hold-not-in-force"
    MACHINE_COMMAND = "machine-command"
    MACHINE_OFFLINE = "machine-offline"
    MACHINE_QUIET = "machine-quiet"
    MACHINE_FAULTED = "machine-faulted"
    HELP = "help"
    LINE_ALARM = "line-alarm"
    SCRAP_NOT_BOOKED = "scrap-not-booked"
    LINE_FILE_REFUSED = "line-file-refused"
    CONNECTOR_DOWN = "connector-down"
    CONNECTOR_CHANGED = "connector-changed"
    WRITE_UNCONFIRMED = "write-unconfirmed"
    MOVE_UNCONFIRMED = "move-unconfirmed"
    WRITES_UNSENT = "writes-unsent"
    MOVES_UNSENT = "moves-unsent"
    WRITES_AWAITING_APPROVAL = "writes-awaiting-approval"
    AFTER_HOOK_FAILED = "after-hook-failed"
    HOOKS_UNREACHABLE = "hooks-unreachable"
    MOVE_HELD = "move-held"
    STATUS_NOT_SET = "status-not-set"
    PLEX_CONFLICT = "plex-conflict"
    PLEX_UNREACHABLE = "plex-unreachable"
    SENDER_PAUSED = "sender-paused"
    MAIL_STUCK = "mail-stuck"
    MAIL_REFUSED = "mail-refused"
    WEBHOOK_FAILING = "webhook-failing"
    DATABASE_FILLING = "database-filling"
    DEAD_LETTER = "parked-event"


#: The types that make up a route's ordinary work. Any other that a service creates may be an alert.
ROUTE_WORK = frozenset([EscalationType.HANDOFF, EscalationType.HANDOFF_ERROR, EscalationType.OFF_ROUTE])


class Facet(StrEnum):
    """The facets that are read by name from an escalation of unknown origin, in code or in SQL."""

    SITE_ID = "siteId"
    LINE_ID = "lineId"
    UNITS = "units"
    DECISIONS = "decisions"
    TRACE = "trace"
    LOTS = "lots"
    JOB_ID = "jobId"
    SENDER_JOB_ID = "senderJobId"
    TO_MACHINE = "toMachine"
    PROCESS = "process"
    STOPPED_AT = "stoppedAt"
    ERROR_CODE = "errorCode"
    WEBHOOK_ID = "webhookId"
    MACHINE_ID = "machineId"
    STATION_ID = "stationId"
    ALARM_ID = "alarmId"
    SINCE = "since"
    FAULTED_SINCE = "faultedSince"
    ACKNOWLEDGED_BY = "acknowledgedBy"
    MAY_LACK_RESULTS = "mayLackResults"


class PlaceFacets(TypedDict):
    """Grants are checked against these."""

    siteId: str
    lineId: str


class UnitFacet(TypedDict):
    unitId: str
    carrierId: NotRequired[str]


class RouteFacets(PlaceFacets):
    routeId: str
    routeKey: str
    orderRef: NotRequired[str]
    units: list[UnitFacet]


class HandoffFacets(RouteFacets):
    jobId: str | None
    senderJobId: str | None
    fromMachine: str | None
    toMachine: str | None
    recipeId: str | None
    recipeVersion: str | None
    process: str | None
    attempt: int
    rework: NotRequired[bool]  # the units are to be reworked, and then go back to `fromMachine`


class HandoffErrorFacets(HandoffFacets):
    stoppedAt: str
    errorCode: ErrorCode
    detail: NotRequired[str]
    decisions: list[Decision]
    stoppedSince: datetime  # the same each time that the stop is asked about
    faultedSince: NotRequired[datetime]  # if the machine at which they stopped is in a fault
    quantities: dict[str, Decimal]  # by unit id
    reason: NotRequired[str]  # a reject's own
    quantityUnknown: NotRequired[bool]  # `accept` needs a quantity


class OffRoutePlace(TypedDict):
    unitId: str
    station: str | None
    stepsNotDone: list[str]


class OffRouteFacets(RouteFacets):
    stepsNotDone: list[str]  # those that any of its units lacks
    places: list[OffRoutePlace]


class UnitAlarmFacets(RouteFacets):
    """A `line-alarm` about a route's units."""

    machineId: str


class ScrapNotBookedFacets(UnitAlarmFacets):
    writeId: NotRequired[str]  # if a write was submitted, and did not reach Plex


class MachineAlertDetails(TypedDict, total=False):
    """What an alert about a machine adds, depending on its cause."""

    since: datetime
    faultedSince: datetime
    bootId: str | None
    seq: int
    fromSeq: int
    toSeq: int
    mayLackResults: bool  # recalls are not whole while the alert is open
    skewSec: int
    heldLots: list[str]
    alarmId: str
    level: AlarmLevel
    text: str
    code: str | int | None
    acknowledgedBy: str
    writeId: str
    workcenter: str


class MachineAlertFacets(PlaceFacets, MachineAlertDetails):
    """A `machine-offline`, `machine-quiet` or `machine-faulted`, or a `line-alarm` about a machine."""

    machineId: str


class HelpFacets(PlaceFacets):
    stationId: str
    calledBy: str


class StopReasonFacets(PlaceFacets):
    machineId: str
    stoppedSince: datetime
    hint: NotRequired[str]  # the machine's own reason


class GatewayFaultFacets(PlaceFacets):
    setAside: str


class ConnectorFacets(PlaceFacets):
    since: datetime | None  # when the connector was last heard from
    mayLackResults: NotRequired[bool]


class LineFileFacets(TypedDict):
    file: str


class OutboxEntryFacets(TypedDict, total=False):
    """A `write-unconfirmed`, `move-unconfirmed`, `move-held`, `status-not-set` or `plex-conflict`."""

    writeId: str
    moveId: str
    kind: str
    attempt: int
    siteId: str
    workcenter: str
    container: str
    masterUnit: str
    unitId: str


class DigestFacets(TypedDict):
    """A `writes-unsent`, `moves-unsent`, `writes-awaiting-approval` or `after-hook-failed`."""

    count: int
    latestId: str  # of a write or a move
    state: str  # in which they all are
    revision: int  # rises each time that the escalation is updated
    siteId: NotRequired[str]
    lineId: NotRequired[str]


class MailFacets(TypedDict):
    emailId: str


class WebhookFacets(TypedDict):
    webhookId: str
    webhookName: str | None
    trouble: str
    pausedBy: str | None
    backlog: int
    givenUp: int
    lastError: str | None


class DeadLetterFacets(TypedDict):
    service: str
    topic: str
