"""Keeps the running totals of parts, and reports them in order with the lot that they consumed."""

from decimal import Decimal

from floorline_connector.domain import alarms, counters, tags
from floorline_connector.domain.events import Counted, LotChanged
from floorline_connector.domain.poll import Outcome, Poll
from floorline_connector.domain.state import Baseline
from floorline_connector.readings import Reading, Readings
from floorline_contracts import exact_json
from floorline_contracts.base import JsonObject
from floorline_contracts.line_file import MachineSpec
from floorline_contracts.lines import Material
from floorline_contracts.source import Source

#: The least time between two counts, unless something else has to be reported between them.
REPORT_EVERY_SEC = 2
#: In a longer gap between readings, a whole lot may have been loaded and used up.
MAX_LOT_GAP_SEC = 120


def count(outcome: Outcome, spec: MachineSpec, source: Source, poll: Poll, readings: Readings) -> None:
    """Adds a poll's parts to the totals, and reports a change of lot."""
    counts = outcome.state.counts
    good, reject = (_follow(outcome, spec, source, poll, readings, name) for name in ("good", "reject"))
    lot_gap_sec = poll.ended - outcome.state.lot_read_at
    former_lot = _follow_lot(outcome, source, poll, readings)
    if former_lot and good and lot_gap_sec > MAX_LOT_GAP_SEC:
        _note_unseen_lots(outcome, former_lot, good, lot_gap_sec)
    if good:
        _note_measurements(outcome, spec, poll, tags.measurements(source.tags, readings))
    if good or reject:
        counts.good, counts.reject = counts.good + good, counts.reject + reject
        counts.unreported, counts.last_part_at = True, poll.ended
        if former_lot:  # the lot changed at an unknown point among these parts
            report(outcome, poll.ended, former_lot)


def report_if_due(outcome: Outcome, now: float) -> None:
    reported_at = outcome.state.counts.reported_at
    if reported_at is None or now - reported_at >= REPORT_EVERY_SEC:
        report(outcome, now)


def report(outcome: Outcome, now: float, former_lot: Material | None = None) -> None:
    """Reports the totals, if they have changed."""
    counts = outcome.state.counts
    if counts.unreported:
        measured = exact_json.loads(counts.measurements) if counts.measurements else None
        outcome.events.append(Counted(counts.good, counts.reject, measured, former_lot))
        counts.unreported, counts.reported_at, counts.measurements = False, now, None


def _follow(
    outcome: Outcome, spec: MachineSpec, source: Source, poll: Poll, readings: Readings, name: str
) -> int:
    """Returns the parts that a counter has gained."""
    baselines, tag, reading = outcome.state.counts.baselines, getattr(source.tags, name), readings.get(name)
    if not tag:
        baselines.pop(name, None)
    baseline = baselines.get(name)
    if not isinstance(reading, Reading):
        if baseline:
            baseline.interrupted = True
        return 0
    origin = f"{source.url} {tag.address} {reading.type} {tag.word_order} {tag.byte_order}"
    value = counters.as_unsigned(int(reading.value), reading.type)
    sample = counters.Sample(value, reading.type, poll.started - reading.age_sec, poll.ended)
    if not baseline or baseline.tag != origin:
        if baseline and baseline.value != value:
            alarms.note_incident(
                outcome,
                f"The count of {name} parts went from {baseline.value:,} to {value:,} when its address or"
                " type was changed. None of that was booked. Book by hand any parts that are missing.",
            )
        baselines[name] = Baseline(origin, value, sample.earliest, sample.earliest)
        outcome.must_save = True
        return 0
    # A plain rise can be counted again from an older baseline after a kill. Nothing else can.
    outcome.must_save |= value < baseline.value or baseline.unserved
    outcome.must_save |= value > baseline.value and baseline.before is not None
    change = counters.follow(baseline, sample, spec.fastest_cycle_sec, source.poll_sec)
    if change.doubt:
        alarms.note_incident(
            outcome, f"The count of {name} parts {change.doubt} Book by hand any parts that are missing."
        )
    return change.parts


def _follow_lot(outcome: Outcome, source: Source, poll: Poll, readings: Readings) -> Material | None:
    """Reports a change of lot, after the counts so far. Returns the lot that it unloaded."""
    state, tag, value = outcome.state, source.tags.lot, tags.value_of(readings, "lot")
    if tag and value is None:
        return None
    former, lot, state.lot_read_at = state.lot, tags.as_id(value), poll.ended
    state.lot = (tag.material, lot) if tag and lot else None
    if state.lot == former:
        return None
    report(outcome, poll.ended)
    if former and not (state.lot and state.lot[0] == former[0]):
        outcome.events.append(LotChanged(former[0], None))
    if state.lot:
        outcome.events.append(LotChanged(*state.lot))
    return Material(material=former[0], lot=former[1]) if former else None


def _note_unseen_lots(outcome: Outcome, former: Material, parts: int, gap_sec: float) -> None:
    present = outcome.state.lot[1] if outcome.state.lot else "none"
    alarms.note_incident(
        outcome,
        f"Its lot of {former.material} went from {former.lot} to {present} in {round(gap_sec / 60):,} min in"
        f" which it could not be read. If another lot was loaded in between, the {parts:,} parts that were"
        " just counted lack it, so have quality correct their containers.",
    )


def _note_measurements(outcome: Outcome, spec: MachineSpec, poll: Poll, measured: JsonObject | None) -> None:
    """Keeps the latest measurements. A value that fails its limits is never replaced by one that passes."""
    counts = outcome.state.counts
    if not measured:
        return
    failing = [
        name
        for name, limit in spec.limits.items()
        if not isinstance(value := measured.get(name), int | Decimal)
        or (limit.min is not None and value < limit.min)
        or (limit.max is not None and value > limit.max)
    ]
    if failing != counts.out_of_limits and not poll.spool_full:
        report(outcome, poll.ended)
    if not counts.measurements or set(failing) >= set(counts.out_of_limits):
        counts.measurements, counts.out_of_limits = exact_json.dumps(measured).decode(), failing
