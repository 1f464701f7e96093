"""Turns a machine's mode changes into spans and stops.

A stop lasts from when a machine is known not to run until it runs again. Unknown time inside it does not end
it, and is not counted as down.
"""

import hashlib
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from escalations_api.domain.shifts import PlannedTime

RUNNING, UNKNOWN = "running", "unknown"

#: A mode, since when, and the machine's own reason for it.
ModeChange = tuple[datetime, str, str | None]


class ModeSpan(NamedTuple):
    start: datetime
    end: datetime
    mode: str
    hint: str | None  # the machine's own reason, such as a fault's text


class StopNote(NamedTuple):
    """What was asked or said about the stop that contains `at`. Late events may move that stop's ends."""

    at: datetime
    asked: bool = False
    split: bool = False  # a stop ends here, and another begins
    reason: str | None = None
    by: str | None = None
    given_at: datetime | None = None


@dataclass(slots=True)
class MachineStop:
    spans: list[ModeSpan]  # in none of them is the machine running or unknown
    notes: Sequence[StopNote]
    lost: timedelta  # the planned time in its spans
    is_small: bool
    is_open: bool = False  # the machine stands yet

    @property
    def start(self) -> datetime:
        return self.spans[0].start

    @property
    def end(self) -> datetime:
        return self.spans[-1].end

    @property
    def hint(self) -> str | None:
        return next((span.hint for span in self.spans if span.hint), None)

    @property
    def answer(self) -> StopNote | None:
        """The note that gives its reason: the latest, if late events have joined two stops."""
        given = [(note.given_at, note) for note in self.notes if note.given_at and note.reason]
        return max(given, key=lambda pair: pair[0])[1] if given else None

    @property
    def reason(self) -> str | None:
        return answer.reason if self.notes and (answer := self.answer) else None

    @property
    def revision(self) -> str:
        """Changes with its reason, and when a split or a late event changes its extent."""
        seen = (self.start, None if self.is_open else self.end, self.answer)
        return hashlib.sha256(repr(seen).encode()).hexdigest()[:12]


def spans_of(changes: Sequence[ModeChange], known_until: datetime) -> list[ModeSpan]:
    """The spans of known mode, in order. The last mode lasts until `known_until`."""
    spans: list[ModeSpan] = []
    ends = [at for at, _, _ in changes[1:]] + [known_until]
    for (start, mode, hint), next_change in zip(changes, ends, strict=False):
        end = min(next_change, known_until)
        if mode == UNKNOWN or start >= end:
            continue
        last = spans[-1] if spans else None
        if last and (last.end, last.mode) == (start, mode) and not (hint and last.hint not in (None, hint)):
            spans[-1] = ModeSpan(last.start, end, mode, last.hint or hint)
        else:
            spans.append(ModeSpan(start, end, mode, hint))
    return spans


def stops_of(
    spans: Sequence[ModeSpan], notes: Sequence[StopNote], planned: PlannedTime, ask_after: timedelta
) -> list[MachineStop]:
    """`notes` are in order of time. A stop that was split or has a reason is never small."""
    stops, times = [], [note.at for note in notes]

    def notes_in(down: list[ModeSpan]) -> Sequence[StopNote]:
        return notes[bisect_left(times, down[0].start) : bisect_left(times, down[-1].end)]

    for down in _standstills(spans):
        pieces = [down]
        for note in notes_in(down):
            if note.split and note.at > pieces[-1][0].start:
                pieces[-1:] = _cut(pieces[-1], note.at)
        for piece in pieces:
            lost, own = sum((planned.between(s.start, s.end) for s in piece), timedelta()), notes_in(piece)
            is_small = lost <= ask_after and len(pieces) == 1 and not any(note.reason for note in own)
            stops.append(MachineStop(piece, own, lost, is_small))
    return stops


def _standstills(spans: Sequence[ModeSpan]) -> Iterator[list[ModeSpan]]:
    down: list[ModeSpan] = []
    for span in spans:
        if span.mode != RUNNING:
            down.append(span)
        elif down:
            yield down
            down = []
    if down:
        yield down


def _cut(spans: list[ModeSpan], at: datetime) -> list[list[ModeSpan]]:
    return [
        [span._replace(end=min(span.end, at)) for span in spans if span.start < at],
        [span._replace(start=max(span.start, at)) for span in spans if span.end > at],
    ]
