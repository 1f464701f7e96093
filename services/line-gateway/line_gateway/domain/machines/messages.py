"""Decodes machines' MQTT messages, and passes each to its rule. A refused one is logged with the reason.

`receive` decodes a message and puts events in order. The leader then loads what they concern from Postgres,
and calls `handle` for each.
"""

import hashlib
from typing import NamedTuple

from floorline_contracts import mqtt
from floorline_contracts.exact_json import dumps
from line_gateway.domain import machine_alerts
from line_gateway.domain.machines import clock, commands, events, presence, results, sequence
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.machine import Machine

MAX_EXCERPT = 4000

MachineMessage = mqtt.State | mqtt.Reply | mqtt.MachineEvent


class UnreadableEvent(NamedTuple):
    """An invalid event, of which only the header could be read."""

    number: mqtt.Numbered
    header: sequence.EventHeader
    reason: str


class IncomingMessage(NamedTuple):
    """A decoded message that is ready to be handled."""

    machine_id: str
    channel: str
    payload: str
    message: MachineMessage | UnreadableEvent
    retained: bool = False
    digest: int | None = None  # of an event
    #: Its `seq` has come before. It is a repeat if the message log has its digest, which the leader looks up
    #: and puts in `TurnChanges.digests`.
    seq_used: bool = False

    @property
    def job_id(self) -> str | None:
        job_id: str | None = getattr(self.message, "job_id", None)
        return job_id


def receive(
    line: LineState, machine_id: str, channel: str, payload: bytes, *, retained: bool
) -> list[IncomingMessage]:
    """Returns the messages that are ready: none if this one is buffered, several if it fills a gap."""
    # An empty state only clears the retained one, and a removed machine's stays in the broker.
    if channel == "state" and (not payload or (retained and machine_id not in line.specs)):
        return []
    if machine_id not in line.specs:
        _refuse_unknown_machine(line, machine_id, channel, payload)
        return []
    line.changes.machines.add(machine_id)
    try:
        message = _decode(channel, payload)
    except mqtt.BadMessage as error:
        if channel != "events" or not (partial_event := sequence.read_header(payload)):
            line.log_message(machine_id, channel, _excerpt(payload), refusal=str(error))
            return []
        refused = UnreadableEvent(*partial_event, str(error))
        incoming = IncomingMessage(
            machine_id, channel, _excerpt(payload), refused, digest=_digest(machine_id, payload)
        )
        return _in_order(line, incoming, refused.number)
    text = payload.decode("utf-8-sig")
    if isinstance(message, mqtt.Numbered):
        return _in_order(line, _event(machine_id, text, message), message)
    return [IncomingMessage(machine_id, channel, text, message, retained)]


def overdue(line: LineState) -> list[IncomingMessage]:
    """Returns the events that have waited too long behind a gap, including a removed machine's."""
    return [
        incoming
        for each in line.machines.values()
        for incoming in _decoded(each.id, sequence.overdue(line, each))
    ]


def handle(line: LineState, incoming: IncomingMessage) -> None:
    """Applies a message and logs it. A repeated event is ignored."""
    machine, message, refusal = line.machines[incoming.machine_id], incoming.message, None
    if incoming.seq_used and incoming.digest in line.changes.digests:
        return
    if isinstance(message, UnreadableEvent):
        refusal = _on_unreadable(line, machine, message, seq_used=incoming.seq_used)
    elif isinstance(message, mqtt.Offline) or (isinstance(message, mqtt.Online) and incoming.retained):
        presence.on_retained_state_or_will(line, machine, message)
    else:
        presence.mark_seen(line, machine)
        if isinstance(message, mqtt.Online):
            if not presence.on_state(line, machine, message):
                return  # unchanged heartbeats would flood the message log
        elif isinstance(message, mqtt.Reply):
            refusal = commands.on_reply(line, machine, message)
        else:
            with clock.event_time(line, machine, message.at):
                refusal = (_on_reused if incoming.seq_used else events.on_event)(line, machine, message)
    line.log_message(
        machine.id, incoming.channel, incoming.payload, incoming.job_id, refusal, incoming.digest
    )


def skip(line: LineState, incoming: IncomingMessage) -> None:
    """Logs a message on which the rules raised an exception. A `finished` still becomes a fact."""
    if isinstance(event := incoming.message, mqtt.Finished):
        with clock.event_time(line, line.machines[incoming.machine_id], event.at):
            results.log_work(line, incoming.machine_id, event)
    reason = "Floorline failed on this message. The gateway's log has the cause."
    line.log_message(
        incoming.machine_id, incoming.channel, incoming.payload, refusal=reason, digest=incoming.digest
    )


def _on_reused(line: LineState, machine: Machine, event: mqtt.MachineEvent) -> str | None:
    """Handles a different event with a used `seq`, and returns the reason if it is refused.

    It may be an old event with a new time. Applying that twice is harmless, except for a write.
    """
    sequence.on_reuse(line, machine, event)
    if not isinstance(event, mqtt.WriteRequested):
        return events.on_event(line, machine, event)
    reason = f"Another event of this boot had seq {event.seq}, so this one might be booked twice."
    machine_alerts.write_refused(line, machine, reason)
    return reason


def _on_unreadable(line: LineState, machine: Machine, event: UnreadableEvent, *, seq_used: bool) -> str:
    header, unit_id = event.header, str(event.header.unit_id)
    jobs = line.jobs.get((machine.id, str(header.job_id)), [])
    if seq_used:
        sequence.on_reuse(line, machine, event.number)
    if header.event == "write":
        machine_alerts.write_refused(line, machine, event.reason)
    elif header.event == "finished" and any(unit_id in job.hop.units for job in jobs):
        machine_alerts.result_unreadable(line, machine, unit_id, event.reason)
    return event.reason


def _refuse_unknown_machine(line: LineState, machine_id: str, channel: str, payload: bytes) -> None:
    """Logs the message without an ack, so a machine that was removed by mistake resends it later."""
    reason = f"{line.file.line_id} has no machine {machine_id}."
    line.log_message(machine_id[:200], channel, _excerpt(payload), refusal=reason)
    if (machine := line.machines.get(machine_id)) and (partial_event := sequence.read_header(payload)):
        number, header = partial_event
        boot = machine.boots.get(number.boot_id)
        if header.event == "write" and (not boot or number.seq > boot.stored_through):
            machine_alerts.write_refused(line, machine, reason)


def _in_order(line: LineState, incoming: IncomingMessage, number: mqtt.Numbered) -> list[IncomingMessage]:
    """Returns the events that this one makes ready.

    An unreadable event is returned at once, to be logged. It still uses up its `seq`, which may fill a gap.
    """
    machine, unreadable = line.machines[incoming.machine_id], isinstance(incoming.message, UnreadableEvent)
    line.changes.acks.add((machine.id, number.boot_id))
    ready = sequence.admit(line, machine, number, "" if unreadable else incoming.payload)
    if ready is None:
        # A buffered event is not in the message log yet, so its repeats are recognized here.
        waiting = _decoded(machine.id, [machine.boots[number.boot_id].buffered.get(str(number.seq), "")])
        return [] if waiting and waiting[0].digest == incoming.digest else [incoming._replace(seq_used=True)]
    if unreadable:
        return [incoming, *_decoded(machine.id, ready)]
    return [incoming] if ready == [incoming.payload] else _decoded(machine.id, ready)


def _decode(channel: str, payload: bytes) -> MachineMessage:
    if channel == "state":
        return mqtt.decode(mqtt.STATE, payload)
    return mqtt.decode(mqtt.REPLY, payload) if channel == "reply" else mqtt.decode(mqtt.EVENT, payload)


def _decoded(machine_id: str, payloads: list[str]) -> list[IncomingMessage]:
    return [_event(machine_id, p, mqtt.decode(mqtt.EVENT, p.encode())) for p in payloads if p]


def _event(machine_id: str, payload: str, event: mqtt.MachineEvent) -> IncomingMessage:
    """Wraps an event with the digest that identifies its repeats.

    A job's id is never reused, so the digest of an event about a job leaves out the time.
    """
    content = dumps(event.model_dump(exclude={"at"} if hasattr(event, "job_id") else None))
    return IncomingMessage(machine_id, "events", payload, event, digest=_digest(machine_id, content))


def _digest(machine_id: str, content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(f"{machine_id}/".encode() + content).digest()[:8], signed=True)


def _excerpt(payload: bytes) -> str:
    return payload[:MAX_EXCERPT].decode(errors="replace").replace("\0", "\ufffd")
