"""The lots that are loaded in a machine, which whatever it makes consumes."""

from datetime import datetime
from typing import NamedTuple

from floorline_contracts import mqtt
from floorline_contracts.lines import Material
from floorline_contracts.phrases import phrase
from line_gateway.domain import machine_alerts
from line_gateway.domain.inputs import MaterialChanged
from line_gateway.domain.machines import clock
from line_gateway.domain.routes.escalations import unit_list
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.machine import LoadedLot, Machine

#: Unloaded lots are remembered for events that a machine has buffered.
MAX_UNLOADED = 40
MAX_LOADED = 100


class UsedLots(NamedTuple):
    materials: list[Material]
    unknown: bool  # there may have been others


def on_changed(line: LineState, machine: Machine, change: MaterialChanged) -> None:
    clock.keep_history_before(line, machine, change.at)
    line.changes.machines.add(machine.id)
    loaded = machine.materials.get(change.material)
    if not loaded or loaded.lot != change.lot:
        if loaded:
            machine.materials.pop(change.material).until = change.at
            _remember(machine, loaded)
        if change.lot:
            machine.materials[change.material] = LoadedLot(
                material=change.material, lot=change.lot, since=change.at, by=change.by
            )
    machine.reported_lots = [each for each in machine.reported_lots if each[0] != change.material]
    check_holds(line, machine)


def on_loaded(line: LineState, machine: Machine, event: mqtt.LotLoaded, *, is_late: bool) -> str | None:
    """Applies a machine's own change of lot. Returns the reason if it is refused.

    It `is_late` if later events of the machine have been handled without it.
    """
    loaded, at, refusal = machine.materials.get(event.material), line.occurred.at, None
    if event.lot == (loaded.lot if loaded else None) and not is_late:
        return None
    if is_late and event.lot:
        refusal = phrase("The report of {lot} came after later ones.", lot=f"{event.material} {event.lot}")
    elif is_late:
        refusal = phrase(
            "The report of {material} being unloaded came after later ones.", material=event.material
        )
    elif not loaded and len(machine.materials) >= MAX_LOADED:
        refusal = phrase("It has {max_loaded} materials loaded, which is the limit.", max_loaded=MAX_LOADED)
    if refusal:
        machine_alerts.lot_missed(line, machine, refusal)
    elif loaded and at < loaded.since and loaded.by != machine.id:  # somebody has scanned a later lot
        if event.lot:
            earlier = LoadedLot(
                material=event.material, lot=event.lot, by=machine.id, since=at, until=loaded.since
            )
            _remember(machine, earlier)
    else:
        on_changed(line, machine, MaterialChanged(machine.id, event.material, event.lot, at, machine.id))
        machine.output.counted_through = at  # a machine reports its count before it reports a change of lot
    return refusal


def _remember(machine: Machine, unloaded: LoadedLot) -> None:
    machine.unloaded.append(unloaded)
    if len(machine.unloaded) > MAX_UNLOADED:
        machine.lots_known_from = machine.unloaded.pop(0).until


def first_loaded_at(machine: Machine) -> datetime | None:
    return min((each.since for each in (*machine.unloaded, *machine.materials.values())), default=None)


def used_between(machine: Machine, earliest: datetime, latest: datetime) -> UsedLots:
    """The lots that were loaded at any moment of this time. A lot too many is the safer mistake.

    One that the machine has itself reported as loaded counts whatever the times say, since its events are
    handled in order, and its clock may have been set back between two of them.
    """
    pairs = dict.fromkeys(
        (each.material, each.lot)
        for each in (*machine.unloaded, *machine.materials.values())
        if (each.since <= latest and (each.until is None or earliest < each.until))
        or (each.until is None and each.by == machine.id)
    )
    is_forgotten = machine.lots_known_from is not None and earliest < machine.lots_known_from
    return UsedLots([Material(material=material, lot=lot) for material, lot in pairs], is_forgotten)


def consumed(line: LineState, machine: Machine, event: mqtt.UnitResult) -> UsedLots:
    """The lots that an event reports, and those that were loaded when it happened."""
    loaded = used_between(machine, line.occurred.at, clock.latest_moment(line))
    return UsedLots(
        [*event.materials, *(each for each in loaded.materials if each not in event.materials)],
        loaded.unknown or (isinstance(event, mqtt.DamagedResult) and event.lots_unknown),
    )


def with_loaded(line: LineState, machine: Machine, event: mqtt.Finished) -> mqtt.Finished:
    """The event with all that it has `consumed`."""
    if not (machine.materials or machine.unloaded):
        return event
    used = consumed(line, machine, event)
    if used.unknown:
        event = mqtt.DamagedFinished.model_construct(**dict(event)).model_copy(update={"lots_unknown": True})
    return event.model_copy(update={"materials": used.materials})


def note_reported(line: LineState, machine: Machine, event: mqtt.UnitResult) -> None:
    """Takes the lots that a machine reports as still loaded, until its next result."""
    if not (isinstance(event, mqtt.DamagedResult) and event.lots_unknown):
        machine.reported_lots = [(used.material, used.lot) for used in event.materials]
    check_holds(line, machine)


def check_holds(line: LineState, machine: Machine) -> None:
    """Keeps an alert open for as long as the machine has something held loaded."""
    if not (line.holds or machine.held_lots):
        return
    lots = {each.lot for each in machine.materials.values()} | {lot for _, lot in machine.reported_lots}
    held = sorted(lot for lot in lots if lot in line.holds) if machine.id in line.specs else []
    if held == machine.held_lots:
        return
    if not held:
        machine_alerts.close(line, machine, machine_alerts.HELD_MATERIAL)
    elif not set(held) <= set(machine.held_lots):
        text = phrase(
            "{machine} has {units_list} loaded, which is on hold. Take it out: whatever is made from it is "
            "held too. The reason for the hold: {reason_text}",
            machine=machine.id,
            units_list=unit_list(held),
            reason_text=line.holds.reason_for(held[0]),
        )
        machine_alerts.report(
            line, machine, machine_alerts.HELD_MATERIAL, text, {"heldLots": held}, recurred=True
        )
    machine.held_lots = held
    line.changes.machines.add(machine.id)
