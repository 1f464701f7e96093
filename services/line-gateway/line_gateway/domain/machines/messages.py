"""Reads machines' MQTT messages, and passes each to its rule. A refused one is logged with the reason.

`receive` reads a message and puts events in order. The leader then loads what they concern from Postgres,
and calls `handle` for each.
"""

import hashlib
from datetime import datetime
from typing import NamedTuple

from floorline_contracts import mqtt, mqtt_reader
from floorline_contracts.exact_json import dumps
from floorline_contracts.mqtt_reader import MachineMessage, PartialEvent, Reading
from floorline_contracts.phrases import phrase
from line_gateway.domain import machine_alerts
from line_gateway.domain.machines import (
    alarms,
    clock,
    commands,
    counting,
    events,
    floods,
    made,
    materials,
    presence,
    results,
    sequence,
    totals,
)
from line_gateway.domain.routes import origins
from line_gateway.domain.routes.job_events import JobEvent
from line_gateway.domain.routes.user_handoffs import StoredJobEvent
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.machine import Machine

MAX_EXCERPT = 4000


class RefusedEvent(NamedTuple):
    """An invalid event, of which a part could be read."""

    partial: PartialEvent
    reason: str
    in_order: bool = False  # every event before it has been handled, and none after it

    @property
    def job_id(self) -> str | None:
        return self.partial.job_id if self.partial.event == "finished" else None


class IncomingMessage(NamedTuple):
    """A message that has been read, and is ready to be handled."""

    machine_id: str
    channel: str
    payload: str
    message: MachineMessage | RefusedEvent
    retained: bool = False
    digest: int | None = None  # of an event
    #: Its `seq` has come before, or is unreadable. It is a repeat if the message log has its digest, which
    #: the leader looks up and puts in `TurnChanges.digests`.
    seq_used: bool = False
    repairs: str | None = None
    time_unreadable: bool = False
    is_late: bool = False  # it fills a gap that was given up

    @property
    def job_id(self) -> str | None:
        if isinstance(self.message, RefusedEvent):
            return self.message.job_id
        job_id: str | None = vars(self.message).get("job_id")  # a model is slow to refuse an attribute
        return job_id

    @property
    def at(self) -> datetime | None:
        """The message's time by the machine's clock, if it has a readable one."""
        if isinstance(self.message, RefusedEvent):
            return self.message.partial.at
        return None if self.time_unreadable else getattr(self.message, "at", None)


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
        reading = mqtt_reader.read(channel, payload)
    except mqtt.BadMessage as error:
        floods.count_message(line, line.machines[machine_id], len(payload), None)
        return _receive_refused(line, machine_id, channel, payload, str(error))
    sent_at = getattr(reading.message, "at", None) if channel == "events" else None
    floods.count_message(line, line.machines[machine_id], len(payload), sent_at)
    if _is_from_replaced_connector(line, machine_id, reading.message, retained=retained):
        reason = f"{machine_id} has a source, and this is not from the connector that serves it."
        line.log_message(machine_id, channel, reading.text, refusal=reason)
        return []
    incoming = _incoming(machine_id, channel, reading, retained=retained)
    if isinstance(reading.message, mqtt.Numbered):
        return _in_order(line, incoming, reading.message)
    return [incoming]


def overdue(line: LineState) -> list[IncomingMessage]:
    """Returns the events that have waited too long behind a gap, including a removed machine's."""
    return [
        incoming
        for each in line.machines.values()
        for incoming in _read_buffered(each.id, sequence.overdue(line, each))
    ]


def handle(line: LineState, incoming: IncomingMessage) -> None:
    """Applies a message and logs it. A repeated event is ignored."""
    machine, message, refusal = line.machines[incoming.machine_id], incoming.message, None
    if incoming.seq_used and _is_repeat(line, machine, incoming):
        return
    if incoming.time_unreadable and not isinstance(message, RefusedEvent):
        message = message.model_copy(update={"at": line.now})
    if isinstance(message, RefusedEvent):
        with clock.event_time(line, machine, incoming.at):
            refusal = _on_refused(line, machine, message, seq_used=incoming.seq_used)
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
            if isinstance(message, mqtt.Started) and not incoming.is_late:
                machine.halted = None
            with clock.event_time(line, machine, incoming.at):
                if incoming.seq_used:
                    refusal = _on_reused(line, machine, message)
                else:
                    refusal = events.on_event(line, machine, message, is_late=incoming.is_late)
    if refusal or not isinstance(message, mqtt.CountReported) or counting.takes_log_turn(line, machine):
        _log(line, incoming, incoming.job_id, refusal)


def _is_repeat(line: LineState, machine: Machine, incoming: IncomingMessage) -> bool:
    return incoming.digest in line.changes.digests or (
        isinstance(incoming.message, mqtt.CountReported)
        and totals.is_repeat(machine, incoming.message, incoming.at)
    )


def skip(line: LineState, incoming: IncomingMessage) -> None:
    """Logs a message on which the rules raised an exception. A unit's result still becomes a fact."""
    machine, message = line.machines[incoming.machine_id], incoming.message
    event = (
        (results.as_named(message.partial) or message.partial.as_made())
        if isinstance(message, RefusedEvent)
        else message
    )
    with clock.event_time(line, machine, incoming.at):
        if isinstance(event, mqtt.Finished):
            results.log_work(line, machine, materials.with_loaded(line, machine, event))
        elif isinstance(event, mqtt.Made):
            made.log_work(line, machine, event, origins.new_route_id())
    _log(line, incoming, None, "Floorline failed on this message. The gateway's log has the cause.")


def read_logged_event(
    message_id: int, machine_id: str, payload: str, refusal: str | None, logged_at: datetime
) -> StoredJobEvent | None:
    """Reads a job's event from the message log, for a handoff that was created after it came."""
    try:
        reading = mqtt_reader.read("events", payload.encode())
    except mqtt.BadMessage:
        finished = results.as_named(mqtt_reader.read_partly(payload.encode()))
        return StoredJobEvent(message_id, machine_id, finished, unmatched=False) if finished else None
    event = reading.message.model_copy(update={} if reading.unreadable_time is None else {"at": logged_at})
    if not isinstance(event, JobEvent):
        return None
    return StoredJobEvent(message_id, machine_id, event, unmatched=refusal is not None)


def _log(line: LineState, incoming: IncomingMessage, job_id: str | None, refusal: str | None) -> None:
    line.log_message(
        incoming.machine_id,
        incoming.channel,
        incoming.payload,
        job_id,
        refusal,
        incoming.digest,
        incoming.repairs,
    )


def _on_reused(line: LineState, machine: Machine, event: mqtt.MachineEvent) -> str | None:
    """Handles a different event with a used `seq`, and returns the reason if it is refused.

    It may be an old event with a new time. Applying that twice is harmless, except for a write.
    """
    sequence.on_reuse(line, machine, event)
    if not isinstance(event, mqtt.WriteRequested):
        return events.on_event(line, machine, event)
    reason = phrase(
        "Another event of this boot had seq {seq}, so this one might be booked twice.", seq=event.seq
    )
    machine_alerts.write_refused(line, machine, reason)
    return reason


def _receive_refused(
    line: LineState, machine_id: str, channel: str, payload: bytes, reason: str
) -> list[IncomingMessage]:
    """A refused event still uses up its `seq`, and a refused result matters even if it has none."""
    partial = mqtt_reader.read_partly(payload) if channel == "events" else None
    if not partial or not (partial.number or partial.event in mqtt_reader.RESULT_EVENTS):
        if not floods.is_flooding(line, line.machines[machine_id]):
            line.log_message(machine_id, channel, _excerpt(payload), refusal=reason)
        return []
    in_order = partial.number is not None and sequence.is_next(line.machines[machine_id], partial.number)
    incoming = _incoming_refused(machine_id, payload, RefusedEvent(partial, reason, in_order))
    return _in_order(line, incoming, partial.number) if partial.number else [incoming._replace(seq_used=True)]


def _on_refused(line: LineState, machine: Machine, event: RefusedEvent, *, seq_used: bool) -> str:
    partial = event.partial
    if seq_used and partial.number:
        sequence.on_reuse(line, machine, partial.number)
    if partial.event == "write":
        machine_alerts.write_refused(line, machine, event.reason)
    elif partial.event == "finished":
        results.on_refused_finished(line, machine, partial, event.reason, in_order=event.in_order)
    elif unit := partial.as_made():
        made.on_made(line, machine, unit)
    elif partial.event == "made":
        machine_alerts.result_unreadable(line, machine, event.reason)
    elif partial.event == "counted":
        machine_alerts.count_refused(
            line,
            machine,
            phrase("Its next readable one makes up for it. {reason_text}", reason_text=event.reason),
        )
    elif partial.event == "loaded":
        machine_alerts.lot_missed(line, machine, event.reason)
    elif alarm := partial.as_alarm():
        alarms.on_raised(line, machine, alarm)
    elif partial.event == "alarm-raised":
        machine_alerts.alarm_unreadable(line, machine, partial.fields["level"], partial.fields["text"])
    return event.reason


def _is_from_replaced_connector(
    line: LineState, machine_id: str, message: MachineMessage, *, retained: bool
) -> bool:
    """A will and a retained state pass, since they count nothing and are known to be possibly stale."""
    if not (line.connector_term and line.specs[machine_id].source):
        return False
    if isinstance(message, mqtt.Numbered) or (isinstance(message, mqtt.Online) and not retained):
        return not message.boot_id.startswith(line.connector_term)
    return False


def _refuse_unknown_machine(line: LineState, machine_id: str, channel: str, payload: bytes) -> None:
    """Logs the message without an ack, so a machine that was removed by mistake resends it later."""
    reason = f"{line.file.line_id} has no machine {machine_id}."
    line.log_message(machine_id[:200], channel, _excerpt(payload), refusal=reason)
    if (machine := line.machines.get(machine_id)) and (partial := mqtt_reader.read_partly(payload)).number:
        boot = machine.boots.get(partial.number.boot_id)
        if partial.event == "write" and (not boot or partial.number.seq > boot.stored_through):
            machine_alerts.write_refused(line, machine, reason)


def _in_order(line: LineState, incoming: IncomingMessage, number: mqtt.Numbered) -> list[IncomingMessage]:
    """Returns the events that this one makes ready.

    A refused event is returned at once, since it cannot be buffered. Its `seq` may still fill a gap.
    """
    machine, refused = line.machines[incoming.machine_id], isinstance(incoming.message, RefusedEvent)
    line.changes.acks.add((machine.id, number.boot_id))
    if (boot := machine.boots.get(number.boot_id)) and number.seq <= boot.seq:
        incoming = incoming._replace(is_late=True)
    ready = sequence.admit(line, machine, number, "" if refused else incoming.payload)
    if ready is None:
        # A buffered event is not in the message log yet, so its repeats are recognized here.
        buffered = machine.boots[number.boot_id].buffered.get(str(number.seq), "")
        waiting = _read_buffered(machine.id, [buffered])
        return [] if waiting and waiting[0].digest == incoming.digest else [incoming._replace(seq_used=True)]
    if refused:
        return [incoming, *_read_buffered(machine.id, ready)]
    return [incoming] if ready == [incoming.payload] else _read_buffered(machine.id, ready)


def _read_buffered(machine_id: str, payloads: list[str]) -> list[IncomingMessage]:
    ready = []
    for payload in map(str.encode, filter(None, payloads)):
        try:
            ready.append(_incoming(machine_id, "events", mqtt_reader.read("events", payload)))
        except mqtt.BadMessage as error:  # it was buffered by a release that had other rules
            refused = RefusedEvent(mqtt_reader.read_partly(payload), str(error))
            ready.append(_incoming_refused(machine_id, payload, refused))
    return ready


def _incoming_refused(machine_id: str, payload: bytes, event: RefusedEvent) -> IncomingMessage:
    return IncomingMessage(
        machine_id, "events", _excerpt(payload), event, digest=_digest(machine_id, payload)
    )


def _incoming(machine_id: str, channel: str, reading: Reading, *, retained: bool = False) -> IncomingMessage:
    return IncomingMessage(
        machine_id,
        channel,
        reading.text,
        reading.message,
        retained,
        digest=_digest(machine_id, _content(reading)) if channel == "events" else None,
        repairs=reading.repairs,
        time_unreadable=reading.unreadable_time is not None,
    )


def _content(reading: Reading) -> bytes:
    """What an event says, which its repeats say too. Digests of it are stored, so its form must not change.

    A job's id is never reused, so the time of an event about a job is left out.
    """
    content = reading.message.model_dump()
    if "jobId" in content:
        del content["at"]
    elif reading.unreadable_time is not None:
        content["at"] = reading.unreadable_time
    if content.get("quantity") is None:  # an earlier release's `finished` had no such field
        content.pop("quantity", None)
    return dumps(content)


def _digest(machine_id: str, content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(f"{machine_id}/".encode() + content).digest()[:8], signed=True)


def _excerpt(payload: bytes) -> str:
    return payload[:MAX_EXCERPT].decode(errors="replace").replace("\0", "\ufffd")
