"""Puts a machine's events in `seq` order, without duplicates. A gap is waited for until a timeout."""

from floorline_contracts import mqtt
from floorline_contracts.phrases import phrase
from line_gateway.domain import machine_alerts
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.machine import Boot, Machine

MAX_BOOTS = 16
MAX_GAPS = 1000
MAX_BUFFERED_BYTES = 256 * 1024


def is_next(machine: Machine, number: mqtt.Numbered) -> bool:
    """Whether an event directly follows those that have been handled, and none of them is missing."""
    boot = machine.boots.get(number.boot_id) or Boot()
    return boot.stored_through == boot.seq == number.seq - 1


def admit(line: LineState, machine: Machine, number: mqtt.Numbered, payload: str) -> list[str] | None:
    """Buffers an event, and returns the payloads that are next in order, or None if its `seq` is used.

    A refused event's payload is empty.
    """
    boot, seq = _boot(machine, number.boot_id), number.seq
    if seq <= boot.seq:
        return [payload] if _fill_gap(line, machine, boot, seq) else None
    if str(seq) in boot.buffered:
        return None
    boot.buffered[str(seq)], boot.reusing = payload, False
    ready = _take_consecutive(line, boot)
    if sum(map(len, boot.buffered.values())) > MAX_BUFFERED_BYTES:
        ready += _skip_gaps(line, machine, number.boot_id, boot)
    return ready


def on_reuse(line: LineState, machine: Machine, number: mqtt.Numbered) -> None:
    """Alerts that a `seq` was reused, and not again until the machine has sent an unused one."""
    boot = _boot(machine, number.boot_id)
    if not boot.reusing:
        boot.reusing = True
        text = phrase(
            "{machine} has used seq {seq} for two different events, as when it restarts and keeps its "
            "bootId. Its events may be taken out of order, and its writes are not booked, until it has a "
            "new bootId. Tell whoever looks after its program.",
            machine=machine.id,
            seq=number.seq,
        )
        machine_alerts.report(
            line, machine, machine_alerts.REUSED, text, {"bootId": number.boot_id, "seq": number.seq}
        )


def overdue(line: LineState, machine: Machine) -> list[str]:
    """Skips the gaps that have timed out, and returns the payloads that waited behind them."""
    return [
        payload
        for boot_id, boot in machine.boots.items()
        if boot.waiting_since and boot.waiting_since + line.timeouts.gap <= line.now
        for payload in _skip_gaps(line, machine, boot_id, boot)
    ]


def _boot(machine: Machine, boot_id: str) -> Boot:
    if boot_id not in machine.boots:
        drained = [old for old, boot in machine.boots.items() if not boot.buffered and old != machine.boot_id]
        for old in drained[: max(0, len(machine.boots) + 1 - MAX_BOOTS)]:
            del machine.boots[old]
    return machine.boots.setdefault(boot_id, Boot())


def _take_consecutive(line: LineState, boot: Boot) -> list[str]:
    ready = []
    while str(boot.seq + 1) in boot.buffered:
        boot.seq += 1
        ready.append(boot.buffered.pop(str(boot.seq)))
    if not boot.buffered:
        boot.waiting_since = None
    elif ready or not boot.waiting_since:
        boot.waiting_since = line.now
    return ready


def _skip_gaps(line: LineState, machine: Machine, boot_id: str, boot: Boot) -> list[str]:
    ready, gaps = [], []
    for seq in sorted(map(int, boot.buffered)):
        if seq > boot.seq + 1:
            gaps.append((boot.seq + 1, seq - 1))
        boot.seq = seq
        ready.append(boot.buffered.pop(str(seq)))
    boot.waiting_since = None
    boot.missing = (boot.missing + gaps)[-MAX_GAPS:]
    first, last = gaps[0]
    if first == last:
        lost = phrase("Event {first} of {machine} never came.", first=first, machine=machine.id)
    else:
        lost = phrase(
            "Events {first} to {last} of {machine} never came.", first=first, last=last, machine=machine.id
        )
    advice = phrase("Check its units, and the materials that they used. Recalls are incomplete until then.")
    text = f"{lost} {advice}"
    machine_alerts.report(
        line,
        machine,
        machine_alerts.GAP,
        text,
        {"bootId": boot_id, "fromSeq": first, "toSeq": last, "mayLackResults": True},
    )
    return ready


def _fill_gap(line: LineState, machine: Machine, boot: Boot, seq: int) -> bool:
    """Removes `seq` from the skipped ranges. Returns whether it was in one."""
    for index, (first, last) in enumerate(boot.missing):
        if first <= seq <= last:
            boot.missing[index : index + 1] = [
                (a, b) for a, b in ((first, seq - 1), (seq + 1, last)) if a <= b
            ]
            if all(each.stored_through == each.seq for each in machine.boots.values()):
                machine_alerts.mark_recovered(line, machine, machine_alerts.GAP)
            return True
    return False
