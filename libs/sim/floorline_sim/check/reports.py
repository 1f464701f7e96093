"""Checks of the events that need no job: `counted`, `made`, `loaded`, `mode` and `presented`.

A check that returns text has passed, and the text is for the user to compare with what the machine did.
"""

from collections import Counter
from datetime import timedelta
from itertools import pairwise

from floorline_contracts import mqtt
from floorline_contracts.base import now
from floorline_sim.check.commands import CLOCK_TOLERANCE_SEC, request_state
from floorline_sim.check.probe import Probe, ProtocolViolation

#: Parts that are reported after a longer silence get every lot that was loaded during it.
COUNT_EVERY_SEC = 10
#: With no cycle time, the gateway takes up to this many parts after a silence to be new.
PARTS_AFTER_A_PAUSE = 10


async def reports_parts(probe: Probe, within_sec: float) -> None:
    def has_reported() -> bool:
        totals = {count.good for count in probe.events_of(mqtt.CountReported)}
        return len(totals) > 1 or len(probe.events_of(mqtt.Made)) > 1

    if await probe.until(has_reported, within_sec):
        return
    if len(counts := probe.events_of(mqtt.CountReported)) > 1:
        raise ProtocolViolation(
            f"Each of its counts said good: {counts[0].good}. Send the total since this boot began,"
            " not the parts since the last event."
        )
    raise ProtocolViolation(f"Neither two counted events nor two made events came in {within_sec:g} s.")


async def counts_in_totals(probe: Probe) -> str:
    totals = {"good": 0, "reject": 0}
    for count in probe.events_of(mqtt.CountReported):
        for name, total in count.model_dump(include=set(totals), exclude_none=True).items():
            if total < totals[name]:
                raise ProtocolViolation(
                    f"{name} went back from {totals[name]} to {total} in event {count.seq}."
                    " Count on through a wrap or a reset, or begin a new bootId."
                )
            totals[name] = total
    return f"It must have made {totals['good']} good and {totals['reject']} rejected since this boot began."


async def counts_often(probe: Probe) -> None:
    for before, after in pairwise(probe.events_of(mqtt.CountReported)):
        silence_sec, parts = (after.at - before.at).total_seconds(), after.good - before.good
        if after.seq == before.seq + 1 and silence_sec > COUNT_EVERY_SEC and parts > PARTS_AFTER_A_PAUSE:
            raise ProtocolViolation(
                f"It reported {parts} parts after {silence_sec:.0f} s of silence, so their lots are in doubt."
                f" Send a count at least every {COUNT_EVERY_SEC} s while it makes parts."
            )


async def names_each_unit_once(probe: Probe) -> None:
    [(unit_id, times)] = Counter(made.unit_id for made in probe.events_of(mqtt.Made)).most_common(1)
    if times > 1:
        raise ProtocolViolation(
            f"It made {unit_id} {times} times, which stops that unit. To resend an event, keep its seq."
        )


async def names_its_lots(probe: Probe) -> str:
    lots = {event.material: event.lot for event in probe.events_of(mqtt.LotLoaded)}
    for material, lot in lots.items():
        if lot and not lot.strip("0"):
            raise ProtocolViolation(f"It loaded the lot {lot} of {material}. To unload one, leave lot out.")
    loaded = [f"{material} {lot}" for material, lot in lots.items() if lot]
    return f"It must have loaded: {', '.join(loaded) or 'nothing'}."


async def keeps_mode_in_step(probe: Probe) -> None:
    def reported() -> mqtt.ReportedMode:
        return probe.events_of(mqtt.ModeReported)[-1].mode

    state = await request_state(probe)
    if not await probe.until(lambda: reported() == (probe.online.mode if probe.online else "unknown")):
        raise ProtocolViolation(
            f"Its last mode event says {reported()}, but its state says {state.mode}. Send both at a change."
        )


async def takes_a_verdict(probe: Probe) -> None:
    """The verdict is `not-expected`, on which no machine starts work."""
    asked = probe.events_of(mqtt.Presented)[-1]
    verdict = mqtt.UnitVerdict(request_id=asked.request_id, unit_id=asked.unit_id, verdict="not-expected")
    command = probe.command("verdict", verdict.model_dump(exclude_none=True))
    await probe.expect("accepted", command, f"It was the answer to its request {asked.request_id}.")


async def dates_its_events(probe: Probe) -> None:
    """Parts get the lots and the order of their event's time, so that time must be right."""
    events, tolerance = probe.events_of(mqtt.Timed), timedelta(seconds=CLOCK_TOLERANCE_SEC)
    for before, after in pairwise(events):
        if after.at < before.at - tolerance:
            raise ProtocolViolation(f"Event {after.seq} has an earlier at than event {before.seq}.")
    if events[-1].at > now() + tolerance:
        raise ProtocolViolation(f"The at of event {events[-1].seq} is in the future. Check its time zone.")
