"""From a machine's bytes to their rule. Whatever is not acted on is listed with the reason."""

import hashlib
from typing import NamedTuple

from floorline_contracts import mqtt
from floorline_contracts.exact_json import dumps
from line_gateway.domain import machine_alerts
from line_gateway.domain.machines import commands, events, presence, sequence
from line_gateway.domain.state.line import Floor
from line_gateway.domain.state.machine import Machine

EXCERPT = 4000

Message = mqtt.State | mqtt.Reply | mqtt.MachineEvent


class Unreadable(NamedTuple):
    """A refused event, of which only the number and the gist could be read."""

    number: mqtt.Numbered
    gist: sequence.Skimmed
    reason: str


class Heard(NamedTuple):
    """A message whose turn has come."""

    machine_id: str
    channel: str
    payload: str
    message: Message | Unreadable
    retained: bool = False
    digest: int | None = None  # of an event
    #: Then it is a repeat if its digest is listed, which the caller looks up for `Outcome.digests`.
    seq_used: bool = False

    @property
    def job_id(self) -> str | None:
        job_id: str | None = getattr(self.message, "job_id", None)
        return job_id


def receive(floor: Floor, machine_id: str, channel: str, payload: bytes, *, retained: bool) -> list[Heard]:
    # An empty state only clears the retained one, and a removed machine's stays in the broker.
    if channel == "state" and (not payload or (retained and machine_id not in floor.specs)):
        return []
    if machine_id not in floor.specs:
        _turn_away(floor, machine_id, channel, payload)
        return []
    floor.out.machines.add(machine_id)
    try:
        message = _decode(channel, payload)
    except mqtt.BadMessage as error:
        if channel != "events" or not (skimmed := sequence.skim(payload)):
            floor.log(machine_id, channel, _excerpt(payload), refusal=str(error))
            return []
        refused = Unreadable(*skimmed, str(error))
        heard = Heard(machine_id, channel, _excerpt(payload), refused, digest=_digest(machine_id, payload))
        return _in_order(floor, heard, refused.number)
    text = payload.decode("utf-8-sig")
    if isinstance(message, mqtt.Numbered):
        return _in_order(floor, _event(machine_id, text, message), message)
    return [Heard(machine_id, channel, text, message, retained)]


def overdue(floor: Floor) -> list[Heard]:
    """Events that have waited long enough behind a gap, those of a machine that has left the line too."""
    return [h for each in floor.machines.values() for h in _decoded(each.id, sequence.overdue(floor, each))]


def hear(floor: Floor, heard: Heard) -> None:
    machine, message, refusal = floor.machines[heard.machine_id], heard.message, None
    if heard.seq_used and heard.digest in floor.out.digests:
        return
    if isinstance(message, Unreadable):
        refusal = _on_unreadable(floor, machine, message, seq_used=heard.seq_used)
    elif isinstance(message, mqtt.Offline) or (isinstance(message, mqtt.Online) and heard.retained):
        presence.on_hearsay(floor, machine, message)
    else:
        presence.heard(floor, machine)
        if isinstance(message, mqtt.Online):
            if not presence.on_state(floor, machine, message):
                return  # heartbeats would crowd everything else out of the list
        elif isinstance(message, mqtt.Reply):
            refusal = commands.on_reply(floor, machine, message)
        else:
            refusal = (_on_reused if heard.seq_used else events.on_event)(floor, machine, message)
    floor.log(machine.id, heard.channel, heard.payload, heard.job_id, refusal, heard.digest)


def _on_reused(floor: Floor, machine: Machine, event: mqtt.MachineEvent) -> str | None:
    """It may be an old event with a new time. Any other event can be acted on twice, but not a write."""
    sequence.on_reuse(floor, machine, event)
    if not isinstance(event, mqtt.WriteRequested):
        return events.on_event(floor, machine, event)
    reason = f"Another event of this boot had seq {event.seq}, so this one might be booked twice."
    machine_alerts.write_refused(floor, machine, reason)
    return reason


def _on_unreadable(floor: Floor, machine: Machine, event: Unreadable, *, seq_used: bool) -> str:
    gist, unit_id = event.gist, str(event.gist.unit_id)
    jobs = floor.jobs.get((machine.id, str(gist.job_id)), [])
    if seq_used:
        sequence.on_reuse(floor, machine, event.number)
    if gist.event == "write":
        machine_alerts.write_refused(floor, machine, event.reason)
    elif gist.event == "finished" and any(unit_id in job.hop.parts for job in jobs):
        machine_alerts.result_unreadable(floor, machine, unit_id, event.reason)
    return event.reason


def _turn_away(floor: Floor, machine_id: str, channel: str, payload: bytes) -> None:
    """It gets no ack, so a machine that was taken out by mistake sends its events again once it is back."""
    reason = f"{floor.line.line_id} has no machine {machine_id}."
    floor.log(machine_id[:200], channel, _excerpt(payload), refusal=reason)
    if (machine := floor.machines.get(machine_id)) and (skimmed := sequence.skim(payload)):
        number, gist = skimmed
        boot = machine.boots.get(number.boot_id)
        if gist.event == "write" and (not boot or number.seq > boot.stored_through):
            machine_alerts.write_refused(floor, machine, reason)


def _in_order(floor: Floor, heard: Heard, number: mqtt.Numbered) -> list[Heard]:
    """An unreadable event is listed at once. It still uses up its `seq`, which may let others through."""
    machine, unreadable = floor.machines[heard.machine_id], isinstance(heard.message, Unreadable)
    floor.out.acks.add((machine.id, number.boot_id))
    ready = sequence.admit(floor, machine, number, "" if unreadable else heard.payload)
    if ready is None:
        # One that waits behind a gap is not listed yet.
        waiting = _decoded(machine.id, [machine.boots[number.boot_id].early.get(str(number.seq), "")])
        return [] if waiting and waiting[0].digest == heard.digest else [heard._replace(seq_used=True)]
    if unreadable:
        return [heard, *_decoded(machine.id, ready)]
    return [heard] if ready == [heard.payload] else _decoded(machine.id, ready)


def _decode(channel: str, payload: bytes) -> Message:
    if channel == "state":
        return mqtt.decode(mqtt.STATE, payload)
    return mqtt.decode(mqtt.REPLY, payload) if channel == "reply" else mqtt.decode(mqtt.EVENT, payload)


def _decoded(machine_id: str, payloads: list[str]) -> list[Heard]:
    return [_event(machine_id, p, mqtt.decode(mqtt.EVENT, p.encode())) for p in payloads if p]


def _event(machine_id: str, payload: str, event: mqtt.MachineEvent) -> Heard:
    """A job's id is never used again, so the same words about a job are the same event, whenever said."""
    content = dumps(event.model_dump(exclude={"at"} if hasattr(event, "job_id") else None))
    return Heard(machine_id, "events", payload, event, digest=_digest(machine_id, content))


def _digest(machine_id: str, content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(f"{machine_id}/".encode() + content).digest()[:8], signed=True)


def _excerpt(payload: bytes) -> str:
    return payload[:EXCERPT].decode(errors="replace").replace("\0", "\ufffd")
