"""A unit's record in its company, which outlasts its routes and is shared by all lines.

A leader sees only its own line, so what must hold across routes is decided here, on records that the caller
has locked. What a route must then do is returned as an input for its line.
"""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from floorline_contracts.bus import Event
from floorline_contracts.facts import UnitRejectChanged, UnitReworked, UnitWorked, Work
from floorline_contracts.holds import ReleaseDecision
from floorline_contracts.keys import route_id_in
from floorline_contracts.lines import UnitMoved, UnitPlace
from floorline_contracts.phrases import phrase
from floorline_contracts.writes import SubmitWrite, Write
from line_gateway.domain import inputs
from line_gateway.domain.inputs import AddressedInput
from line_gateway.domain.routes.bookings import UNSENT, is_route_production
from line_gateway.domain.state.claims import UnitClaim
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.route import Unit

Obstacle = Literal["scrapped", "running", "rejected", "awaits-rework"]


class UnitRecord(Struct, kw_only=True):
    """A row of the `units` table. tables.py explains the fields."""

    company_id: str
    unit_id: str
    line: str | None = None
    route_id: str | None = None
    status: Literal["running", "done", "manual", "scrapped"] | None = None
    rejected: bool = False
    quantity: Decimal | None = None
    container: str | None = None
    named_by: str | None = None
    last_machine: str | None = None
    last_workcenter: str | None = None
    booked: list[str] = []
    in_flight: list[str] = []
    scrap_waits: bool = False
    awaits_rework: bool = False
    replaced_containers: list[str] = []

    @property
    def obstacle(self) -> Obstacle | None:
        """Why the unit cannot be started, if it cannot."""
        if self.status == "scrapped" or self.status == "running":
            return self.status
        return "rejected" if self.rejected else None

    @property
    def loading_obstacle(self) -> Obstacle | None:
        """Why the unit cannot be loaded as a machine's material, if it cannot."""
        if self.status == "scrapped":
            return "scrapped"
        return "rejected" if self.rejected else "awaits-rework" if self.awaits_rework else None

    @property
    def is_settled(self) -> bool:
        """Whether it has left its route, and none of its bookings waits for the ERP."""
        return not (self.status == "running" or self.in_flight or self.scrap_waits)


def start(record: UnitRecord, line_key: str, route_id: str, unit: Unit) -> None:
    """Makes a new route the unit's present one."""
    record.line, record.route_id, record.status = line_key, route_id, "running"
    record.quantity = unit.quantity
    if unit.container != record.container:
        record.container, record.named_by = unit.container, None


def on_claim(record: UnitRecord, line_key: str, claim: UnitClaim) -> list[AddressedInput]:
    """Gives a machine's new unit its id. If the id is in use, the unit that has it stops too."""
    route_id, unit_id, report = claim
    if not (report and record.status):
        record.line, record.route_id, record.status = line_key, route_id, "running"
        if not report:
            return []
        earlier_reject = _stop_as_reject(record, None) if record.rejected else []
        return [(line_key, inputs.UnitMade(route_id, unit_id, report)), *earlier_reject]
    work = Work.model_validate(report.work)
    queued: list[AddressedInput] = [(line_key, inputs.SerialRepeated(work.station, unit_id))]
    if record.line and record.route_id and record.status in ("running", "done"):
        stop: inputs.UnitInput = (
            inputs.UnitRejected(record.route_id, unit_id, work.reason)
            if work.result == "reject"
            else inputs.UnitInDoubt(record.route_id, unit_id, work.station, work.job_id, None, True)
        )
        queued.append((record.line, stop))
    return queued


def unit_changed_by(event: Event) -> str | None:
    """The unit whose record a leader's event may change."""
    match event:
        case UnitWorked() | UnitReworked():
            return event.unit_id
        case SubmitWrite() if is_route_production(event):
            return event.unit_id
        case UnitMoved() if event.data.status != "moving":  # its record says `running` since its start
            return event.data.unit_id
    return None


def apply_turn(
    line_key: str, line: LineState, events: Iterable[Event], records: Mapping[str, UnitRecord]
) -> tuple[list[Event], list[AddressedInput]]:
    """Applies a turn's events to their units' records. Returns the events to store, and inputs to queue."""
    kept: list[Event] = []
    queued: list[AddressedInput] = []
    rejects: dict[str, str | None] = {}
    for event in events:
        keep = True
        if unit_id := unit_changed_by(event):
            record = records[unit_id]
            match event:
                case UnitWorked():
                    _on_work(line, record, event)
                    if event.work.result == "reject":
                        rejects[unit_id] = event.work.reason
                    elif event.work.result == "unknown":
                        queued += _stop_in_doubt(line, record, event.work)
                case UnitReworked():
                    record.rejected = event.still_rejected or unit_id in rejects
                case SubmitWrite():
                    keep = _reserve_production(record, event.workcenter)
                case UnitMoved():
                    keep = _on_moved(line_key, record, event.data, queued)
        if keep:
            kept.append(event)
    for unit_id, reason in rejects.items():
        route = line.routes.get(records[unit_id].route_id or "")
        stop = route.stop_of(unit_id) if route else None
        if not stop or stop.code != "sender-rejected":
            queued += _stop_as_reject(records[unit_id], reason)
    return kept, queued


def _on_work(line: LineState, record: UnitRecord, fact: UnitWorked) -> None:
    record.rejected |= fact.work.result == "reject"
    if fact.work.quantity is not None:
        record.quantity = fact.work.quantity
    if (machine := line.machines.get(fact.work.station)) and machine.workcenter:
        record.last_machine, record.last_workcenter = machine.id, machine.workcenter


def _reserve_production(record: UnitRecord, workcenter: str) -> bool:
    """Returns False if the unit's production has been booked on this workcenter before."""
    if workcenter in record.booked:
        return False
    record.booked = [*record.booked, workcenter]
    record.in_flight = [*record.in_flight, workcenter]
    return True


def _on_moved(line_key: str, record: UnitRecord, place: UnitPlace, queued: list[AddressedInput]) -> bool:
    """Follows the unit's status. Returns False for an earlier route's view of a unit that has left it.

    A late report can stop a unit on a route that it had ended. That route gets the unit back only if it is
    neither running on another nor scrapped.
    """
    is_stopped = place.status in ("waiting", "held")
    if place.route_id != record.route_id:
        is_taken = record.status in ("running", "scrapped")
        if is_stopped and is_taken:
            queued.append((line_key, inputs.UnitTaken(place.route_id, place.unit_id)))
            return False
        if place.status == "scrapped" and record.status == "scrapped":
            queued.append((line_key, inputs.ScrapReleased(place.route_id, place.unit_id, duplicate=True)))
            return True
        if place.status == "scrapped":
            queued += _stop_as_reject(record, phrase("Scrapped on another route"))
        elif not is_stopped and record.route_id:
            return place.status == "done"
    record.line, record.route_id = line_key, place.route_id
    record.scrap_waits |= place.status == "scrapped" and record.status != "scrapped"
    match place.status:
        case "moving" | "waiting" | "held":
            record.status = "running"
        case ending:
            record.status = ending
    queued += _release_scrap(record)
    return True


def ends_production(write: Write) -> bool:
    """Whether this is the outcome of a unit's production write. An unconfirmed one has none yet."""
    return write.kind == "production" and write.unit_id is not None and write.state in ("sent", *UNSENT)


def _replace_container(record: UnitRecord, write: Write) -> None:
    if record.container and record.container != write.serial_no:
        record.replaced_containers = [*record.replaced_containers, record.container]
    record.container, record.named_by = write.serial_no or None, write.id


def on_production_ended(record: UnitRecord, write: Write) -> list[AddressedInput]:
    """Takes the container that Plex made as the unit's own, and releases a scrap that waited for it."""
    if is_route_production(write):
        record.in_flight = [each for each in record.in_flight if each != write.workcenter]
        if write.state == "sent" and not write.serial_no and write.id > (record.named_by or ""):
            _replace_container(record, write)  # as when a person settles it as booked
    # Writes' ids sort by age, and a retried write's container must not replace a later workcenter's.
    if not write.serial_no or write.id <= (record.named_by or ""):
        return _release_scrap(record)
    _replace_container(record, write)
    if record.line and record.route_id and record.status in ("running", "scrapped"):
        named = inputs.ContainerNamed(record.route_id, record.unit_id, write.serial_no)
        return [(record.line, named), *_release_scrap(record)]
    return []


def on_reject_changed(record: UnitRecord, event: UnitRejectChanged) -> list[AddressedInput]:
    record.rejected = event.rejected
    if event.rejected:
        return _stop_as_reject(record, event.reason)
    if record.line and record.route_id and record.status == "running":
        cleared = inputs.RejectCleared(record.route_id, record.unit_id, event.by, event.cleared_job_ids)
        return [(record.line, cleared)]
    return []


def on_hold_decided(record: UnitRecord, decision: ReleaseDecision) -> None:
    """Records what no route will report: a scrap on no route, and a route that reopens."""
    if decision == "scrap" and not record.line:
        record.status = "scrapped"
    elif decision == "rework" and record.line and record.status == "done":
        record.status = "running"


def _stop_as_reject(record: UnitRecord, reason: str | None) -> list[AddressedInput]:
    if record.line and record.route_id and record.status == "running":
        return [(record.line, inputs.UnitRejected(record.route_id, record.unit_id, reason))]
    return []


def _stop_in_doubt(line: LineState, record: UnitRecord, work: Work) -> list[AddressedInput]:
    """A route sees the results of its own jobs, and must be told of any other."""
    if not (record.line and record.route_id and record.status == "running"):
        return []
    if work.job_id and route_id_in(work.job_id) == record.route_id:
        return []
    machine = line.machines.get(work.station)
    is_ours = work.job_id and (route_id_in(work.job_id) or (work.station, work.job_id) in line.jobs)
    workcenter = machine.workcenter if machine and machine.books_production and is_ours else None
    doubt = inputs.UnitInDoubt(record.route_id, record.unit_id, work.station, work.job_id, workcenter)
    return [(record.line, doubt)]


def _release_scrap(record: UnitRecord) -> list[AddressedInput]:
    if not (record.scrap_waits and record.line and record.route_id) or record.in_flight:
        return []
    record.scrap_waits = False
    released = inputs.ScrapReleased(
        record.route_id,
        record.unit_id,
        record.container,
        record.last_machine,
        record.last_workcenter,
        container_unknown=bool(record.named_by and not record.container),
    )
    return [(record.line, released)]
