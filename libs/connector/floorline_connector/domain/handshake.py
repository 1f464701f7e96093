"""The station handshake, by which a PLC asks about a serial and later presents its result.

A number is pending while it differs from its acknowledgement tag, as read from the PLC. Each write follows a
reading which shows that it is still needed, so one whose outcome was unknown is never repeated blindly.
"""

from enum import IntEnum

from floorline_connector.domain import alarms, tags
from floorline_connector.domain.events import UnitAdmitted, UnitFinished, UnitLeft, UnitPresented
from floorline_connector.domain.poll import Outcome, Poll, TagWrite
from floorline_connector.domain.state import Request, Station, WriteAttempt
from floorline_connector.readings import Readings
from floorline_contracts.mqtt import UnitVerdict, Verdict
from floorline_contracts.source import Source

#: How long a request waits for the gateway, and how long an answer that cannot be written stays valid.
ANSWER_WITHIN_SEC = 10
ASK_AGAIN_SEC = 1
WRITE_AGAIN_SEC = 2

_ANSWER, _REQUEST_ACK, _RESULT_ACK = "handshake.answer", "handshake.requestAck", "handshake.resultAck"
_NUMBERS = ("handshake.request", _REQUEST_ACK, _ANSWER, "handshake.resultNumber", _RESULT_ACK)


class Answer(IntEnum):
    """The codes of the `answer` tag."""

    GO = 1
    NOT_EXPECTED = 2
    HELD = 3
    REJECTED = 4
    NOT_YET = 5
    NO_ANSWER = 6
    UNREADABLE_SERIAL = 7


_ANSWERS: dict[Verdict, Answer] = {
    "go": Answer.GO,
    "not-expected": Answer.NOT_EXPECTED,
    "held": Answer.HELD,
    "rejected": Answer.REJECTED,
}


def interrupt(station: Station) -> None:
    """Forgets an open request. If the PLC still has it, the gateway is asked afresh."""
    station.numbers_seen = station.request = None


def advance(outcome: Outcome, source: Source, poll: Poll, readings: Readings) -> None:
    station = outcome.state.station
    numbers = [int(value) for name in _NUMBERS if (value := tags.value_of(readings, name)) is not None]
    if len(numbers) < len(_NUMBERS) or poll.spool_full:
        interrupt(station)
        if not source.tags.handshake:
            station.last_write = None
            _let_go(outcome)
        return
    request, request_ack, answer, result_number, result_ack = numbers
    # Tags are not read in one scan, so only a second reading surely has the values that go with a number.
    if station.numbers_seen != (request, result_number):
        station.numbers_seen, outcome.read_again = (request, result_number), True
        return
    serial = tags.as_id(tags.value_of(readings, "handshake.serial"))
    has_request = request not in (0, request_ack)
    write = None
    if result_number not in (0, result_ack):
        if _take_result(outcome, source, readings, result_number, serial):
            write = TagWrite(_RESULT_ACK, result_number)
    else:
        if station.has_read_numbers and result_number not in (0, station.result_number):
            _note_missed_result(outcome, result_number, serial)
        # A 0 may be from a PLC that has yet to load its retained values, unless it is making requests.
        if (result_number or has_request) and (result_number, serial) != _last_result(station):
            station.result_number, station.result_serial, outcome.must_save = result_number, serial, True
        if not has_request:
            station.request = None
        elif code := _answer(outcome, poll, request, serial):
            write = TagWrite(_ANSWER, code) if answer != code else TagWrite(_REQUEST_ACK, request)
    station.has_read_numbers = True
    _write(outcome, poll, write)


def _last_result(station: Station) -> tuple[int, str | None]:
    return station.result_number, station.result_serial


def _take_result(
    outcome: Outcome, source: Source, readings: Readings, number: int, serial: str | None
) -> bool:
    """Reports a pending result, once. Returns whether it may be acknowledged."""
    station, result = outcome.state.station, tags.value_of(readings, "handshake.result")
    if (number, serial) == _last_result(station):
        return True
    if result is None:
        return False
    if number == station.result_number or not serial:
        fault = f"for {serial} under the number of the one before" if serial else "with no readable serial"
        alarms.note_incident(
            outcome,
            f"The station gave a result {fault}. It was not recorded, so find that unit and check it.",
        )
    else:
        admitted, job_id = station.inside or (None, None)
        if admitted != serial:
            alarms.note_incident(outcome, f"The station worked on {serial} without a go. Check that unit.")
            job_id = None
        reason = None if result in (0, 1, 2) else f"result code {result}"
        measured = tags.measurements(source.tags, readings)
        outcome.events.append(
            UnitFinished(serial, job_id, "ok" if result == 1 else "reject", measured, reason)
        )
    _let_go(outcome)
    station.result_number, station.result_serial = number, serial
    return True


def _note_missed_result(outcome: Outcome, number: int, serial: str | None) -> None:
    inside = outcome.state.station.inside
    unit = (inside[0] if inside else serial) or "the last unit"
    alarms.note_incident(
        outcome,
        f"The station's result {number} was acknowledged by something else, so it may not be recorded. Check"
        f" {unit}. If a connector box was replaced, have the old one switched off.",
    )
    _let_go(outcome)


def _answer(outcome: Outcome, poll: Poll, number: int, serial: str | None) -> int | None:
    """Asks the gateway about a pending request. Returns the answer for the PLC once there is one."""
    station, now = outcome.state.station, poll.ended
    request = station.request
    is_stale = request and request.answer and now - request.answered_at > ANSWER_WITHIN_SEC
    if not request or is_stale or (request.number, request.serial) != (number, serial):
        request = station.request = Request(number, serial, since=now)
        if serial and station.inside and station.inside[0] != serial:
            _let_go(outcome)
    if request.answer:
        return request.answer
    verdict = poll.verdict
    if not serial:
        request.answer = Answer.UNREADABLE_SERIAL
    elif request.asked_at is not None and verdict and _is_for(station, verdict, serial):
        _on_verdict(outcome, request, verdict)
    if not request.answer and now - request.since >= ANSWER_WITHIN_SEC:
        request.answer = Answer.NOT_YET if request.told_to_wait else Answer.NO_ANSWER
    if request.answer:
        request.answered_at = now
    elif serial and (request.asked_at is None or _should_ask_again(request, request.asked_at, now)):
        station.question_count += 1
        request.asked_at, request.awaits_verdict = now, True
        outcome.events.append(UnitPresented(serial, str(station.question_count)))
    return request.answer


def _is_for(station: Station, verdict: UnitVerdict, serial: str) -> bool:
    return (verdict.request_id, verdict.unit_id) == (str(station.question_count), serial)


def _should_ask_again(request: Request, asked_at: float, now: float) -> bool:
    return not request.awaits_verdict and now - asked_at >= ASK_AGAIN_SEC


def _on_verdict(outcome: Outcome, request: Request, verdict: UnitVerdict) -> None:
    station = outcome.state.station
    request.awaits_verdict, request.answer = False, _ANSWERS.get(verdict.verdict)
    request.told_to_wait = verdict.verdict == "not-yet"
    admitted = (verdict.unit_id, verdict.job_id) if verdict.verdict == "go" else None
    if station.inside != admitted:
        _let_go(outcome)
        station.inside, outcome.must_save = admitted, True
        if admitted and verdict.job_id:
            outcome.events.append(UnitAdmitted(verdict.unit_id, verdict.job_id))


def _let_go(outcome: Outcome) -> None:
    """Reports that the admitted unit has left. If it has had no result, the gateway stops it for a person."""
    station = outcome.state.station
    if station.inside:
        (unit_id, job_id), station.inside, outcome.must_save = station.inside, None, True
        if job_id:
            outcome.events.append(UnitLeft(unit_id, job_id))


def _write(outcome: Outcome, poll: Poll, write: TagWrite | None) -> None:
    """Passes a write on. One that has not taken is made again only after a pause."""
    station = outcome.state.station
    last = station.last_write
    if not write:
        if not station.request:
            station.last_write = None
        return
    if last and (last.tag, last.value) == write:
        last.failure = poll.write_failure or last.failure
        if poll.ended - last.at < WRITE_AGAIN_SEC:
            return
        last.at, last.count = poll.ended, last.count + 1
    else:
        station.last_write = WriteAttempt(*write, at=poll.ended)
    outcome.write, outcome.read_again = TagWrite(write.tag, int(write.value)), True
