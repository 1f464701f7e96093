"""Puts a machine's events in the order of their `seq`, each once. A gap is waited for, but not for long."""

from contextlib import suppress

import msgspec

from floorline_contracts import mqtt
from line_gateway.domain import machine_alerts
from line_gateway.domain.state.line import Floor
from line_gateway.domain.state.machine import Boot, Machine

BOOTS_REMEMBERED = 16
MOST_GAPS = 1000
MOST_EARLY_BYTES = 256 * 1024


class Skimmed(msgspec.Struct, rename="camel"):
    boot_id: str
    seq: int
    event: object = None
    job_id: object = None
    unit_id: object = None


def skim(payload: bytes) -> tuple[mqtt.Numbered, Skimmed] | None:
    """Reads past whatever got an event refused, such as its size, since it still uses up its `seq`."""
    with suppress(ValueError, msgspec.DecodeError, RecursionError):
        gist = msgspec.json.decode(payload.decode("utf-8-sig", "replace"), type=Skimmed)
        return mqtt.Numbered(boot_id=gist.boot_id, seq=gist.seq), gist
    return None


def admit(floor: Floor, machine: Machine, number: mqtt.Numbered, payload: str) -> list[str] | None:
    """The payloads whose turn has come, or None if the `seq` is used. A refused event's payload is empty."""
    boot, seq = _boot(machine, number.boot_id), number.seq
    if seq <= boot.seq:
        return [payload] if _fill_gap(floor, machine, boot, seq) else None
    if str(seq) in boot.early:
        return None
    boot.early[str(seq)], boot.reusing = payload, False
    ready = _take_consecutive(floor, boot)
    if sum(map(len, boot.early.values())) > MOST_EARLY_BYTES:
        ready += _give_up(floor, machine, number.boot_id, boot)
    return ready


def on_reuse(floor: Floor, machine: Machine, number: mqtt.Numbered) -> None:
    """One row until the machine is back at numbers that it has not used."""
    boot = _boot(machine, number.boot_id)
    if not boot.reusing:
        boot.reusing = True
        text = (
            f"{machine.id} has used seq {number.seq} for two different events, as when it restarts and keeps"
            " its bootId. Its events may be taken out of order, and its writes are not booked, until it has"
            " a new bootId. Tell whoever looks after its program."
        )
        machine_alerts.begin(
            floor, machine, machine_alerts.REUSED, text, {"bootId": number.boot_id, "seq": number.seq}
        )


def overdue(floor: Floor, machine: Machine) -> list[str]:
    return [
        payload
        for boot_id, boot in machine.boots.items()
        if boot.waiting_since and boot.waiting_since + floor.patience.gap <= floor.now
        for payload in _give_up(floor, machine, boot_id, boot)
    ]


def _boot(machine: Machine, boot_id: str) -> Boot:
    if boot_id not in machine.boots:
        settled = [old for old, boot in machine.boots.items() if not boot.early and old != machine.boot_id]
        for old in settled[: max(0, len(machine.boots) + 1 - BOOTS_REMEMBERED)]:
            del machine.boots[old]
    return machine.boots.setdefault(boot_id, Boot())


def _take_consecutive(floor: Floor, boot: Boot) -> list[str]:
    ready = []
    while str(boot.seq + 1) in boot.early:
        boot.seq += 1
        ready.append(boot.early.pop(str(boot.seq)))
    if not boot.early:
        boot.waiting_since = None
    elif ready or not boot.waiting_since:
        boot.waiting_since = floor.now
    return ready


def _give_up(floor: Floor, machine: Machine, boot_id: str, boot: Boot) -> list[str]:
    ready, gaps = [], []
    for seq in sorted(map(int, boot.early)):
        if seq > boot.seq + 1:
            gaps.append((boot.seq + 1, seq - 1))
        boot.seq = seq
        ready.append(boot.early.pop(str(seq)))
    boot.waiting_since = None
    boot.missing = (boot.missing + gaps)[-MOST_GAPS:]
    first, last = gaps[0]
    which = f"Event {first}" if first == last else f"Events {first} to {last}"
    text = f"{which} of {machine.id} never came. Check its units, and the materials that they used."
    machine_alerts.begin(
        floor, machine, machine_alerts.GAP, text, {"bootId": boot_id, "fromSeq": first, "toSeq": last}
    )
    return ready


def _fill_gap(floor: Floor, machine: Machine, boot: Boot, seq: int) -> bool:
    for index, (first, last) in enumerate(boot.missing):
        if first <= seq <= last:
            boot.missing[index : index + 1] = [
                (a, b) for a, b in ((first, seq - 1), (seq + 1, last)) if a <= b
            ]
            if all(each.stored_through == each.seq for each in machine.boots.values()):
                machine_alerts.recover(floor, machine, machine_alerts.GAP)
            return True
    return False
