"""Raises and clears a machine's alarms. A critical one becomes an escalation for the line's operator.

A condition, such as a fault, lasts as long as its cause. An incident, such as a jump of a counter, lasts
until a person has seen it.
"""

import zlib

from floorline_connector.domain import tags
from floorline_connector.domain.events import AlarmCleared, AlarmRaised
from floorline_connector.domain.poll import Outcome, Poll
from floorline_connector.domain.state import Alarms
from floorline_connector.readings import Readings, TagFailure
from floorline_contracts.source import Source

#: A failure that is over sooner raises nothing.
FAILURE_DELAY_SEC = 3
MAX_OPEN_INCIDENTS = 5
MAX_QUEUED_INCIDENTS = 20
MAX_NAMED_TAGS = 10
MAX_TEXT = 3800
#: A value that has not taken after this many writes raises an alarm.
WRITES_BEFORE_ALARM = 3

_FAULT, _UNREACHABLE = "fault-", "plc-unreachable"


def note_incident(outcome: Outcome, text: str) -> None:
    alarms = outcome.state.alarms
    if len(alarms.queued) < MAX_QUEUED_INCIDENTS:
        alarms.queued.append(text)
    else:
        alarms.dropped += 1
    outcome.must_save = True


def update(outcome: Outcome, source: Source, poll: Poll, readings: Readings) -> None:
    alarms = outcome.state.alarms
    _note_failures(alarms, poll, readings)
    for alarm_id in poll.acknowledged:
        if alarm_id not in alarms.conditions:
            alarms.incidents = [each for each in alarms.incidents if each != alarm_id]
            outcome.events.append(AlarmCleared(alarm_id))
    if not poll.spool_full:
        _update_conditions(outcome, source, poll, readings)
        _raise_incidents(outcome)


def _note_failures(alarms: Alarms, poll: Poll, readings: Readings) -> None:
    if poll.failure:
        if alarms.unreachable_since is None:
            alarms.unreachable_since = poll.ended
        return
    alarms.unreachable_since, alarms.ever_reached = None, True
    alarms.failing_since = {
        name: alarms.failing_since.get(name, poll.ended)
        for name, reading in readings.items()
        if isinstance(reading, TagFailure)
    }


def _update_conditions(outcome: Outcome, source: Source, poll: Poll, readings: Readings) -> None:
    """A condition that this poll cannot judge stays as it is."""
    alarms = outcome.state.alarms
    if poll.failure:
        present, unjudged = [_unreachable(alarms, poll)], alarms.conditions
    else:
        present = [
            _fault(source, readings),
            _unreadable(alarms, source, poll, readings),
            _unwritable(outcome),
        ]
        fault_unknown = "fault" in alarms.failing_since
        unjudged = [each for each in alarms.conditions if fault_unknown and each.startswith(_FAULT)]
    active = {alarm.alarm_id: alarm for alarm in present if alarm}
    lasting = [each for each in alarms.conditions if each in active or each in unjudged]
    new = [alarm for alarm in active.values() if alarm.alarm_id not in lasting]
    outcome.events += [*(AlarmCleared(each) for each in alarms.conditions if each not in lasting), *new]
    alarms.conditions = lasting + [alarm.alarm_id for alarm in new]


def _unreachable(alarms: Alarms, poll: Poll) -> AlarmRaised | None:
    if alarms.unreachable_since is None or poll.ended - alarms.unreachable_since < FAILURE_DELAY_SEC:
        return None
    # line-gateway raises an escalation of its own for a machine that goes offline, once it has been online.
    text = f"Its PLC cannot be read. {poll.failure}"[:MAX_TEXT]
    return AlarmRaised(_UNREACHABLE, "warning" if alarms.ever_reached else "critical", text)


def _fault(source: Source, readings: Readings) -> AlarmRaised | None:
    if not (source.tags.fault and (value := tags.value_of(readings, "fault"))):
        return None
    code = str(int(value))
    return AlarmRaised(_FAULT + code, "critical", tags.fault_text(source.tags.fault, value), code)


def _unreadable(alarms: Alarms, source: Source, poll: Poll, readings: Readings) -> AlarmRaised | None:
    """One alarm names all such tags. Its id depends on their names, so that another set is another alarm."""
    names = [name for name, since in alarms.failing_since.items() if poll.ended - since >= FAILURE_DELAY_SEC]
    if not names:
        return None
    named_tags = source.named_tags()
    sentences = [
        f"The tag {name} ({named_tags[name].address}) cannot be read. {failure.cause}"
        for name in names[:MAX_NAMED_TAGS]
        if isinstance(failure := readings[name], TagFailure)
    ]
    if len(names) > MAX_NAMED_TAGS:
        sentences.append(f"Nor can {len(names) - MAX_NAMED_TAGS} more.")
    if "lot" in names:
        sentences.append("Until the lot can be read, parts are recorded with the last one that was.")
    digest = zlib.crc32(" ".join(sorted(names)).encode())
    return AlarmRaised(f"unreadable-tags-{digest:08x}", "critical", " ".join(sentences)[:MAX_TEXT])


def _unwritable(outcome: Outcome) -> AlarmRaised | None:
    write = outcome.state.station.last_write
    if not write or write.count <= WRITES_BEFORE_ALARM:
        return None
    cause = write.failure or "It does not keep the value. The PLC's program must not write to it."
    text = f"The station gets no answer, because the tag {write.tag} cannot be written. {cause}"
    return AlarmRaised("unwritable-tag", "critical", text[:MAX_TEXT])


def _raise_incidents(outcome: Outcome) -> None:
    alarms = outcome.state.alarms
    while alarms.queued and len(alarms.incidents) < MAX_OPEN_INCIDENTS:
        text = alarms.queued.pop(0)
        if alarms.dropped and not alarms.queued:
            text += f" Something like this happened {alarms.dropped:,} more times, so check all its counts."
            alarms.dropped = 0
        alarms.incident_count += 1
        # The count starts again with each boot, and an earlier boot's escalation may still be open.
        alarms.incidents.append(f"incident-{alarms.incident_count}-{zlib.crc32(text.encode()):08x}")
        outcome.events.append(AlarmRaised(alarms.incidents[-1], "critical", text[:MAX_TEXT]))
