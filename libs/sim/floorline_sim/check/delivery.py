"""Checks of how a machine sends its messages, whatever they say."""

from itertools import pairwise

from floorline_contracts import mqtt
from floorline_sim.check.commands import request_state
from floorline_sim.check.probe import NotSupported, Probe, ProtocolViolation

FIRST_RESEND_SEC = 30


async def resends_until_acked(probe: Probe, within_sec: float, first_sec: float = FIRST_RESEND_SEC) -> None:
    """Waits for a resend, acks all but the last event, and checks that only that one is still resent.

    No earlier check may have acked an event.
    """

    def seqs(since: int = 0) -> list[int]:
        return [event.seq for event in probe.events[since:]]

    async def ack(seq: int) -> None:
        await probe.publish("ack", mqtt.encode(mqtt.Ack(boot_id=probe.states[-1].boot_id, seq=seq)))
        await request_state(probe)

    if not await probe.until(lambda: len(seqs()) > len(set(seqs())), first_sec):
        raise NotSupported(
            f"None came again in {first_sec:g} s. That is allowed, but an outage can lose some."
        )
    last = max(seqs())
    await ack(last - 1)
    since = len(probe.events)
    await probe.until(lambda: seqs(since).count(last) > 1, within_sec)
    again = seqs(since)
    await ack(last)
    if last not in again:
        raise ProtocolViolation(f"After an ack through {last - 1} it stopped resending event {last}.")
    # Ignore what came before the last event's first resend: it may have been sent before the ack arrived.
    if acked := [seq for seq in again[again.index(last) :] if seq < last]:
        raise ProtocolViolation(f"It goes on resending event {acked[0]} after an ack through {last - 1}.")


async def numbers_events(probe: Probe) -> None:
    boot_id = probe.states[-1].boot_id
    by_seq: dict[int, mqtt.MachineEvent] = {}
    for event in probe.events:
        if event.boot_id != boot_id:
            raise ProtocolViolation(f"An event names boot {event.boot_id}, but the state names {boot_id}.")
        if by_seq.setdefault(event.seq, event) != event:
            raise ProtocolViolation(
                f"Two different events have seq {event.seq}. Count up, and resend an event unchanged."
            )
    for before, after in pairwise(sorted(by_seq)):
        # Of the events from before the check, only those that were resent have been seen.
        if after != before + 1 and by_seq[before].at >= probe.started_at:
            raise ProtocolViolation(f"seq jumps from {before} to {after}.")


async def sends_valid_messages(probe: Probe) -> None:
    if probe.decode_errors:
        raise ProtocolViolation(" ".join(list(dict.fromkeys(probe.decode_errors))[:5]))


async def uses_qos_1(probe: Probe) -> None:
    if channels := sorted({message.channel for message in probe.messages if message.qos < 1}):
        raise ProtocolViolation(f"It publishes on {', '.join(channels)} at QoS 0, which can lose messages.")
