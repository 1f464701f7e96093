"""Works out how many parts lie between two readings of a counter.

Where a change has several explanations, it counts only the parts that all of them agree on, and describes the
rest as a doubt for a person.
"""

from typing import NamedTuple

from floorline_connector.domain.state import Baseline, Discontinuity
from floorline_contracts.source_tags import BITS, TagType, kind_of

#: The margins on what a machine can make in a given time. An order may run faster than the line file's cycle,
#: a value may be a little stale when it is read, and one stroke may make several parts.
SPEED_MARGIN, LAG_SEC, SPARE_PARTS = 2, 2, 10
#: A counter that stands still may owe the parts of this long, or of this many cycles: a PLC can freeze while
#: its network card answers, and a batch is counted at its end.
MAX_STANDSTILL_SEC, MAX_STANDSTILL_CYCLES = 60, 100
#: For a machine with no cycle time: the cycle that is assumed, and the step that is always believed.
ASSUMED_CYCLE_SEC, BELIEVED_WITHOUT_CYCLE = 0.01, 10_000
#: A fall is surely a wrap only if it spans at most this share of the counter's range. A reset is as likely at
#: any value, so few resets look like that.
SURE_WRAP_SHARE = 1 / 32
#: A wrap of more parts than this is unlikely to end at exactly 0, where every reset does.
MAX_WRAP_TO_ZERO = 64
#: A fall by at most this share of the value is a correction, or a PLC that has loaded an older copy.
STEP_BACK_SHARE = 1 / 10
#: A reset in a longer gap between readings may hide parts. While the counter is moving, `LAG_SEC` applies.
MAX_WATCHED_GAP_SEC = 10
#: The most that a counter is believed to have made since a reset that was watched.
MAX_AFTER_WATCHED_RESET = 200
#: How long a restarted PLC may show 0 before it has loaded its retained value.
FIRST_SCAN_SEC = 30


class Sample(NamedTuple):
    value: int
    type: TagType
    #: The PLC had this value at some time between these two.
    earliest: float
    latest: float


class Change(NamedTuple):
    parts: int = 0
    doubt: str | None = None  # a sentence that goes on from "The count"
    continuous: bool = True


def as_unsigned(value: int, tag_type: TagType) -> int:
    """A signed counter goes on from its highest value to its lowest, so its bits are what counts up."""
    return value % (1 << BITS[tag_type]) if kind_of(tag_type) == "integer" else value


def follow(baseline: Baseline, sample: Sample, cycle_sec: float | None, poll_sec: float) -> Change:
    """Moves the baseline to the sample, and returns what was made in between."""
    before = baseline.before
    if sample.value == baseline.value:
        change = Change()
        if before and before.doubt and sample.latest - baseline.changed_at >= FIRST_SCAN_SEC:
            change, before.doubt = Change(doubt=before.doubt), None
    else:
        change = _Step(baseline, sample, cycle_sec, poll_sec).apply()
    baseline.read_at = max(baseline.read_at, sample.earliest)
    baseline.polled_at = sample.latest
    baseline.interrupted = baseline.unserved = False
    return change


class _Step:
    """One change of a counter's value."""

    def __init__(self, baseline: Baseline, sample: Sample, cycle_sec: float | None, poll_sec: float) -> None:
        self.baseline, self.sample = baseline, sample
        self.old, self.new = baseline.value, sample.value
        self.knows_cycle, self.cycle_sec = cycle_sec is not None, cycle_sec or ASSUMED_CYCLE_SEC
        self.gap_sec = max(0.0, sample.latest - baseline.read_at)
        polled_at = baseline.read_at if baseline.interrupted else max(baseline.read_at, baseline.polled_at)
        self.unpolled_sec = max(0.0, sample.latest - polled_at)
        self.is_outage = self.unpolled_sec > poll_sec + MAX_WATCHED_GAP_SEC
        self.was_moving = polled_at - baseline.changed_at <= max(LAG_SEC, 2 * self.cycle_sec)
        self.watched = self.unpolled_sec <= poll_sec + LAG_SEC if self.was_moving else not self.is_outage
        longest_standstill = max(MAX_STANDSTILL_SEC, MAX_STANDSTILL_CYCLES * self.cycle_sec)
        self.unseen_sec = self.gap_sec + min(baseline.read_at - baseline.changed_at, longest_standstill)
        self.most = self._parts_in(self.unseen_sec)
        self.believed = self.most if self.knows_cycle else max(self.most, BELIEVED_WITHOUT_CYCLE)
        self.range = 1 << BITS[sample.type] if kind_of(sample.type) == "integer" else None

    def apply(self) -> Change:
        baseline, before = self.baseline, self.baseline.before
        if baseline.unserved:
            doubt = f"{self._went()} while it was not set up to be read. None of that was booked."
            change = Change(doubt=doubt)
        elif before and (returned := self._as_return(before)):
            change = returned
            baseline.excess += before.booked
        else:
            if before and before.value > self.old:
                baseline.reset_from = before.value
            change = self._as_rise() if self.new > self.old else self._as_fall()
            if before and before.doubt:
                change = change._replace(doubt=" It also ".join(filter(None, (before.doubt, change.doubt))))
        baseline.before = None
        if not change.continuous:
            baseline.before = Discontinuity(self.old, self.unseen_sec, baseline.interrupted, change.parts)
            if self.new == 0:
                baseline.before.doubt, change = change.doubt, change._replace(doubt=None)
        baseline.value = self.new
        baseline.changed_at = max(baseline.read_at, self.sample.earliest)
        made_up = min(baseline.excess, change.parts)
        baseline.excess -= made_up
        return change._replace(parts=change.parts - made_up)

    def _as_return(self, before: Discontinuity) -> Change | None:
        """The change, if the counter is back where it was before one stray reading, such as a first scan."""
        beyond = self.new - before.value
        if not 0 <= beyond <= self._parts_in(before.unseen_sec + self.unseen_sec):
            return None
        if not 0 < self.new - self.old <= self.most:
            return Change(beyond)
        skipped = before.value - self.old
        if skipped > 0 and (before.after_outage or beyond < skipped):
            return Change(
                beyond,
                f"went from {before.value:,} to {self.old:,} and then to {self.new:,}. Either it got its old"
                f" value back, or {skipped:,} more parts were made than the {beyond:,} that were booked.",
            )
        return None

    def _as_rise(self) -> Change:
        rise = self.new - self.old
        if rise > self.believed:
            return self._as_jump(f"Those {rise:,} parts were not booked.")
        if self.range and self.knows_cycle and self._sure_wrap < rise <= self.most - self.range:
            return Change(
                rise,
                f"{self._went()}, in which it may have gone all the way round."
                f" {rise:,} parts were booked, and {self.range:,} more may have been made.",
            )
        if self.baseline.reset_from and self.is_outage and self.old and self.new <= self._most_unpolled:
            return Change(
                rise,
                f"{self._went()}, while it could not be read. {rise:,} parts were booked. If it was reset"
                f" meanwhile, as it has been before, at least {self.old:,} more were made.",
            )
        return Change(rise)

    def _as_fall(self) -> Change:
        may_be_reset = 0 <= self.new <= self.believed and self.old - self.new > self.old * STEP_BACK_SHARE
        wrapped = self._wrapped_parts()
        if wrapped is not None and wrapped <= self.most:
            looks_reset = self.new == 0 and (wrapped > MAX_WRAP_TO_ZERO or self.baseline.interrupted)
            if wrapped <= self._sure_wrap and not looks_reset:
                return Change(wrapped)
            if wrapped <= max(self._sure_wrap, self._parts_in(self.gap_sec)):
                certain = self.new if may_be_reset else 0
                doubt = (
                    f"{self._went()}. It was either reset or went past its highest value. {certain:,} parts"
                    f" were booked, and {wrapped - certain:,} more may have been made."
                )
                return Change(certain, doubt, continuous=False)
        if not may_be_reset:
            return self._as_jump("Nothing was booked for that.")
        if self.watched:
            return self._as_watched_reset()
        doubt = (
            f"{self._went()}, so it was reset while it could not be read. The {self.new:,} parts since then"
            " were booked. Any that were made just before the reset were not."
        )
        return Change(self.new, doubt, continuous=False)

    def _as_watched_reset(self) -> Change:
        """A count that the machine cannot have reached between two polls is somebody's correction."""
        baseline = self.baseline
        if self.new > min(self._most_unpolled, self.old / 2, MAX_AFTER_WATCHED_RESET):
            return self._as_jump("Nothing was booked for that.")
        per_poll = 1 + self.unpolled_sec / self.cycle_sec
        is_repeat = baseline.reset_from is not None and abs(self.old - baseline.reset_from) <= per_poll
        if not (is_repeat and self.was_moving) or baseline.restarts_itself:
            return Change(self.new, continuous=False)
        baseline.restarts_itself = True
        doubt = (
            f"went back to 0 at about {self.old:,} again while parts were being made. If the PLC does that"
            " by itself, the last parts before it are missed each time: have a running total read instead."
        )
        return Change(self.new, doubt, continuous=False)

    def _as_jump(self, outcome: str) -> Change:
        return Change(0, f"{self._went()}, which the machine cannot have done. {outcome}", continuous=False)

    def _wrapped_parts(self) -> int | None:
        """The parts that a fall stands for if it is a wrap."""
        if not self.range:
            return None
        # Many programs send a signed counter from its highest value back to 0.
        rolls_over_early = self.sample.type.startswith("int") and self.old < self.range // 2
        return (self.range // 2 if rolls_over_early else self.range) - self.old + self.new

    @property
    def _sure_wrap(self) -> float:
        return max((self.range or 0) * SURE_WRAP_SHARE, MAX_WRAP_TO_ZERO)

    @property
    def _most_unpolled(self) -> float:
        return self._parts_in(self.unpolled_sec)

    def _parts_in(self, seconds: float) -> float:
        return SPEED_MARGIN * (seconds + LAG_SEC) / self.cycle_sec + SPARE_PARTS

    def _went(self) -> str:
        seconds = max(1, round(self.gap_sec))
        span = f"{seconds} s" if seconds < 120 else f"{round(seconds / 60):,} min"
        return f"went from {self.old:,} to {self.new:,} in {span}"
