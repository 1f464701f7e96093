"""The events that line-gateway emits about lines, machines, routes and units."""

from datetime import datetime, timedelta
from typing import Literal

from floorline_contracts.base import Counted, JsonObject, Model, Name
from floorline_contracts.bus import Event, PublicEvent, RoutineEvent
from floorline_contracts.ladders import HelpRoles, LadderStep

UnitStatus = Literal["moving", "waiting", "held", "done", "manual", "scrapped"]
RouteStatus = Literal["running", "finished", "cancelled"]


class BotAccount(Model):
    machine_id: str
    role: str


class DowntimeRules(Model):
    """The line file's `downtime`, and the machines that it applies to."""

    machine_ids: list[str]
    ask_after: timedelta
    reasons: list[str]
    operator_role: str
    supervisor_role: str


class LadderRules(Model):
    """The line file's `ladder` and `help`, with what escalations-api needs to apply them."""

    steps: list[LadderStep] = []
    help: HelpRoles = HelpRoles()
    machine_roles: list[str] = []
    stations: list[str] | None = None  # None until the line's file is applied under this release


class LineDeclared(Event):
    """These are now the line's machines. Each has a bot account; those of any others are closed."""

    type = "line.declared"
    subject = "lines"

    site_id: str
    line_id: str
    machines: list[BotAccount]
    downtime: DowntimeRules | None = None  # None in an earlier release's events
    ladder: LadderRules = LadderRules()


class LineWorkcentersDeclared(Event):
    """These are now the workcenters that the line's file names. A removed line has none."""

    type = "line.workcenters"
    subject = "workcenters"

    site_id: str
    line_id: str
    workcenters: list[str]


class Material(Model):
    material: Name
    lot: Name


class TraceEntry(Model):
    """One unit's work at one station: a member of an escalation's `trace` facet."""

    unit_id: Name
    machine: str | None = None  # the station: a machine's id or a person's role
    job_id: str | None = None
    process: str | None = None
    recipe: JsonObject | None = None
    result: Literal["ok", "reject"] = "ok"
    quantity: Counted | None = None
    materials: list[Material] = []
    measurements: JsonObject | None = None
    reason: str | None = None


class UnitPlace(Model):
    unit_id: str
    route_id: str
    site_id: str
    line_id: str
    order_ref: str | None
    carrier_id: str | None
    container: str | None
    status: UnitStatus
    station: str | None  # where it is, or where it last was
    next_station: str | None
    booking: JsonObject | None  # its scrap write: `{writeId, state, result}`


class UnitMoved(PublicEvent, RoutineEvent):
    """A unit's place, status or scrap booking changed."""

    type = "unit.moved"
    subject = "lines"

    data: UnitPlace


class RouteFacts(Model):
    route_id: str
    key: str
    site_id: str
    line_id: str
    order_ref: str | None
    stations: list[str]
    status: RouteStatus
    units: list[UnitPlace]


class RouteEvent(PublicEvent, RoutineEvent):
    subject = "lines"

    data: RouteFacts


class RouteStarted(RouteEvent):
    """A route opened its first hop."""

    type = "route.started"


class RouteFinished(RouteEvent):
    """Every unit of a route is done, scrapped or in a person's hands."""

    type = "route.finished"


class RouteCancelled(RouteEvent):
    """A route was cancelled."""

    type = "route.cancelled"


class MachineFacts(Model):
    site_id: str
    line_id: str
    machine_id: str
    online: bool
    mode: str | None
    software: str | None


class MachineChange(PublicEvent):
    subject = "lines"

    data: MachineFacts


class MachineOnline(MachineChange):
    """A machine connected, or came back from a reboot."""

    type = "machine.online"


class MachineOffline(MachineChange):
    """A machine lost its connection."""

    type = "machine.offline"


class MachineModeChanged(MachineChange, RoutineEvent):
    """A machine changed its mode."""

    type = "machine.mode_changed"


class AlarmFacts(Model):
    site_id: str
    line_id: str
    machine_id: str
    alarm_id: str
    level: str
    text: str
    code: str | None
    recorded_at: datetime | None = None  # when Floorline learned of it. None in an earlier release's events
    clock_wrong: bool = False  # the machine's clock was wrong, so the event's time is Floorline's


class AlarmChange(PublicEvent):
    subject = "lines"

    data: AlarmFacts


class MachineAlarmRaised(AlarmChange):
    """A machine raised an alarm, of any level."""

    type = "machine.alarm_raised"


class MachineAlarmCleared(AlarmChange):
    """A machine cleared an alarm."""

    type = "machine.alarm_cleared"
