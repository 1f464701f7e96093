"""The lots that are loaded in a machine, which whatever it finishes consumes."""

from datetime import timedelta

from floorline_contracts import mqtt
from floorline_contracts.lines import Material
from line_gateway.domain import machine_alerts
from line_gateway.domain.inputs import MaterialChanged
from line_gateway.domain.routes.escalations import unit_list
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.machine import LoadedLot, Machine

#: Unloaded lots are remembered for events that a machine has buffered.
MAX_UNLOADED = 40


def on_changed(line: LineState, machine: Machine, change: MaterialChanged) -> None:
    line.changes.machines.add(machine.id)
    loaded = machine.materials.get(change.material)
    if not loaded or loaded.lot != change.lot:
        if loaded:
            machine.materials.pop(change.material).until = change.at
            machine.unloaded.append(loaded)
        if len(machine.unloaded) > MAX_UNLOADED:
            machine.lots_known_from = machine.unloaded.pop(0).until
        if change.lot:
            machine.materials[change.material] = LoadedLot(
                material=change.material, lot=change.lot, since=change.at, by=change.by
            )
    machine.reported_lots = [each for each in machine.reported_lots if each[0] != change.material]
    check_holds(line, machine)


def with_loaded(line: LineState, machine: Machine, event: mqtt.Finished) -> mqtt.Finished:
    """Adds the lots that were loaded when the event happened to those that it reports."""
    if not (machine.materials or machine.unloaded):
        return event
    earliest = line.occurred.at
    # A time in whole seconds stands for any moment of that second. A lot too many is the safer mistake.
    latest = earliest if earliest.microsecond else earliest + timedelta(microseconds=999_999)
    used = list(event.materials)
    for each in (*machine.unloaded, *machine.materials.values()):
        if each.since <= latest and (each.until is None or earliest < each.until):
            material = Material(material=each.material, lot=each.lot)
            used += [] if material in used else [material]
    if machine.lots_known_from and earliest < machine.lots_known_from:
        event = mqtt.DamagedFinished.model_construct(**dict(event)).model_copy(update={"lots_unknown": True})
    return event.model_copy(update={"materials": used})


def note_reported(line: LineState, machine: Machine, event: mqtt.Finished) -> None:
    """Takes the lots that a machine reports as still loaded, until its next `finished`."""
    if not (isinstance(event, mqtt.DamagedFinished) and event.lots_unknown):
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
        text = (
            f"{machine.id} has {unit_list(held)} loaded, which is on hold. Take it out: whatever is made from"
            f" it is held too. The reason for the hold: {line.holds.reason_for(held[0])}"
        )
        machine_alerts.report(
            line, machine, machine_alerts.HELD_MATERIAL, text, {"heldLots": held}, recurred=True
        )
    machine.held_lots = held
    line.changes.machines.add(machine.id)
