"""Dispatch, the order of events, and alerts about machines."""

from datetime import timedelta

import pytest

from floorline_contracts import mqtt
from floorline_contracts.exact_json import dumps
from floorline_contracts.lines import AlarmChange, MachineChange
from floorline_contracts.writes import SubmitWrite
from tests.line_gateway.harness import LineHarness
from tests.line_gateway.lines import LINE, line


def dispatched(harness, machine="cut-01"):
    return [command["args"]["units"][0]["unitId"] for command in harness.commands(machine, "dispatch")]


def test_jobs_go_oldest_first_and_waiting_for_a_place_is_not_timed():
    harness = LineHarness(line(cut={"queueDepth": 1}, hopTimeout="90s"))
    for unit in ("U1", "U2", "U3"):
        harness.start(unit)
    job = harness.accept_job("cut-01")
    harness.send_event("cut-01", "finished", jobId=job, unitId="U1", result="ok")
    harness.take_over()
    assert [escalation.timeout for escalation in harness.find_all("handoff", role="cut-cell")] == [None, None]
    harness.send_event("cut-01", "released", jobId=job, unitId="U1")
    assert dispatched(harness) == ["U1", "U2"]
    assert [escalation.timeout for escalation in harness.find_all("handoff", role="cut-cell")] == [
        "90s",
        None,
    ]


def test_a_job_that_is_not_ours_takes_a_place_too():
    harness = LineHarness(line(cut={"queueDepth": 1}))
    harness.state("cut-01", "setup-piece")
    harness.start()
    assert dispatched(harness) == []
    harness.state("cut-01")
    assert dispatched(harness) == ["U1"]


def test_a_retained_state_only_prompts_a_fresh_one():
    harness = LineHarness(online=False)
    harness.start()
    harness.state("cut-01", retained=True)
    assert (dispatched(harness), len(harness.commands("cut-01", "report-state"))) == ([], 1)
    harness.state("cut-01")
    assert dispatched(harness) == ["U1"]


def test_a_will_holds_back_new_jobs_and_settles_none():
    harness = LineHarness()
    harness.start("U1")
    harness.reply("cut-01", "dispatch")
    harness.will("cut-01")
    harness.start("U2")
    harness.wait(60)
    assert (dispatched(harness), harness.find_all("handoff-error")) == (["U1"], [])


def test_a_state_from_before_a_reboot_that_comes_again_changes_nothing():
    harness = LineHarness()
    old = {"bootId": "boot-1", "at": harness.now}
    harness.reboot("cut-01")
    harness.start()
    harness.state("cut-01", **old)
    assert harness.find_all("handoff-error") == []


@pytest.mark.parametrize(
    ("change", "code"),
    [({"allowedSoftware": ["2.0"]}, "software-unsupported"), ({"recipes": {"B": ["1"]}}, "dispatch-refused")],
)
def test_nothing_is_sent_that_the_line_file_no_longer_allows(change, code):
    harness = LineHarness(online=False)
    harness.start()
    harness.declare(line(cut=change))
    assert harness.find_all("handoff-error") == []
    harness.state("cut-01")
    assert (harness.find_one("handoff-error").subtype, dispatched(harness)) == (code, [])


def test_a_machine_that_leaves_the_line_file_strands_no_unit():
    harness = LineHarness()
    harness.start()
    harness.accept_job("cut-01")
    harness.declare(LINE | {"machines": LINE["machines"][1:]})
    harness.decide("retry")
    assert "no longer in the line file" in harness.find_one("handoff-error").metadata["detail"]


def test_a_command_is_sent_again_unchanged_by_the_next_leader_too():
    harness = LineHarness()
    harness.start()
    harness.wait(2)
    harness.take_over()
    harness.wait(2)
    harness.wait(20)
    sent = [mqtt.decode(mqtt.COMMAND, payload) for to, _, payload in harness.sent if to == "cut-01"]
    assert [(command.op, command.term) for command in sent[:4]] == [
        *[("dispatch", 1)] * 3,
        ("report-state", 2),
    ]
    assert [command for command in sent if command.op == "dispatch"] == [sent[0]] * 4


def test_nothing_is_sent_until_the_open_rows_have_been_read_back():
    harness = LineHarness()
    escalation_snapshot, harness.line.escalation_snapshot = harness.line.escalation_snapshot, None
    harness.start()
    harness.will("bond-01")
    harness.wait(1)
    assert harness.sent == []
    harness.line.escalation_snapshot = escalation_snapshot
    harness.wait(1)
    assert dispatched(harness) == ["U1"]


def test_a_successor_sends_nothing_for_a_row_that_its_read_back_lacks():
    harness = LineHarness(online=False)
    harness.start()
    harness.wait(1)
    harness.take_over(open_keys=[])
    harness.state("cut-01")
    harness.end(harness.find_one("handoff"), "cancelled")
    harness.wait(60)
    assert dispatched(harness) == []


def write_event(harness, quantity):
    return harness.next_event("cut-01", "write", kind="production", request={"quantity": quantity})


def booked(harness):
    return [write.request["quantity"] for write in harness.emitted(SubmitWrite)]


def test_events_are_acted_on_once_and_in_order():
    harness = LineHarness(line(cut={"workcenter": "CUT"}))
    first, second, third = (write_event(harness, n) for n in (1, 2, 3))
    for event in (first, third, third, first):
        harness.publish("cut-01", "events", event)
    assert (booked(harness), harness.acked("cut-01")) == ([1], 1)
    harness.take_over()
    harness.publish("cut-01", "events", second)
    assert (booked(harness), harness.acked("cut-01"), harness.find_all("line-alarm")) == ([1, 2, 3], 3, [])


@pytest.mark.parametrize("ends_by", ["the event", "a person"])
def test_a_gap_that_stays_open_raises_a_row_and_processing_goes_on(ends_by):
    harness = LineHarness(line(cut={"workcenter": "CUT"}))
    first, lost, third = (write_event(harness, n) for n in (1, 2, 3))
    for event in (first, third):
        harness.publish("cut-01", "events", event)
    harness.wait(10)
    escalation = harness.find_one("line-alarm", subtype="sequence-gap")
    harness.publish("cut-01", "events", third)
    assert (booked(harness), harness.acked("cut-01"), escalation.metadata["fromSeq"]) == ([1, 3], 1, 2)
    assert escalation.metadata["mayLackResults"]
    if ends_by == "a person":
        harness.resolve(escalation)
    harness.publish("cut-01", "events", lost if ends_by == "the event" else third)
    harness.wait(5)
    assert (harness.acked("cut-01"), escalation.status) == (3, "resolved")
    harness.publish("cut-01", "events", lost)
    assert booked(harness) == [1, 3, 2]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"event": "exploded"}, "exploded"),
        ({"event": "arrived", "jobId": "J"}, "unitId: Field required"),
        ({"event": "arrived", "jobId": "J", "unitId": "U1"}, "No row has the job J"),
        ({"event": "withdrawn", "jobId": "J\0K"}, "jobId: 'J\\x00K' cannot be read"),
        ({"event": "withdrawn", "padding": "x" * mqtt.MAX_PAYLOAD_BYTES}, "the limit is"),
        ({"event": "write", "kind": "status", "request": {}}, "no workcenter"),
    ],
)
def test_a_refused_event_is_listed_once_and_uses_up_its_seq(fields, reason):
    harness = LineHarness()
    payload = dumps(harness.next_event("cut-01", **fields))
    for _ in range(2):
        harness.publish("cut-01", "events", payload)
    [refusal] = harness.refusals
    assert reason in refusal
    assert harness.acked("cut-01") == 1


def test_a_repeat_is_known_by_what_it_says_and_not_by_how_it_is_spelled():
    harness = LineHarness(line(cut={"workcenter": "CUT"}))
    harness.start("U1")
    job = harness.reply("cut-01", "dispatch")["jobId"]
    write, arrival = write_event(harness, 1), harness.next_event("cut-01", "arrived", jobId=job, unitId="U1")
    for event in (write, arrival, dict(reversed(write.items())), arrival | {"at": "2031-01-01T00:00:00Z"}):
        harness.publish("cut-01", "events", event)
    assert (booked(harness), harness.refusals, harness.find_all("line-alarm")) == ([1], [], [])


def test_nothing_vanishes_when_a_machine_restarts_its_seq_and_keeps_its_boot_id():
    harness = LineHarness(line(cut={"workcenter": "CUT"}))
    for _ in range(5):
        harness.publish("cut-01", "events", write_event(harness, 1))
    harness.wait(1)
    harness.start("U1")
    job = harness.reply("cut-01", "dispatch")["jobId"]
    after_the_restart = [
        write_event(harness, 1),
        harness.next_event("cut-01", "arrived", jobId=job, unitId="U1"),
        harness.next_event("cut-01", "alarm-raised", alarmId="A1", level="emergency", text="Fire"),
        harness.next_event("cut-01", "exploded"),
    ]
    for seq, event in [*enumerate(after_the_restart, 1)] * 2:
        harness.publish("cut-01", "events", event | {"seq": seq})
    assert (booked(harness), harness.route().units["U1"].station) == ([1] * 5, "cut-01")
    write, unreadable = harness.refusals
    assert ("had seq 1" in write, "exploded" in unreadable) == (True, True)
    assert [escalation.subtype for escalation in harness.find_all("line-alarm")] == [
        "reused-seq",
        "unsent-writes",
        "emergency",
    ]

    harness.resolve(harness.find_one("line-alarm", subtype="reused-seq"))
    for seq, rows in (5, 0), (6, 0), (1, 1):  # still the same restart, a new number, and another restart
        harness.send_event("cut-01", "alarm-cleared", alarmId="A1", seq=seq)
        assert len(harness.find_all("line-alarm", subtype="reused-seq")) == rows


def test_a_seq_that_waits_behind_a_gap_can_be_reused_too():
    harness = LineHarness(line(cut={"workcenter": "CUT"}))
    for quantity in (2, 2, 3):
        harness.publish("cut-01", "events", write_event(harness, quantity) | {"seq": 2})
    assert (len(harness.refusals), harness.find_one("line-alarm", subtype="reused-seq").metadata["seq"]) == (
        1,
        2,
    )


def test_a_write_that_cannot_be_read_raises_a_row():
    harness = LineHarness(line(cut={"workcenter": "CUT"}))
    harness.send_event("cut-01", "write", kind="production")
    assert "request: Field required" in harness.find_one("line-alarm", subtype="unsent-writes").description


def test_what_a_machine_sent_is_booked_or_reported_though_it_leaves_the_line_file():
    harness = LineHarness(line(cut={"workcenter": "CUT"}))
    first, _lost, third, too_late = (write_event(harness, n) for n in (1, 2, 3, 4))
    for event in (first, third):
        harness.publish("cut-01", "events", event)
    harness.declare(LINE | {"machines": LINE["machines"][1:]})
    harness.take_over()
    harness.publish("cut-01", "events", first)
    assert (harness.line.machines["cut-01"].has_pending_work, harness.find_all("line-alarm")) == (True, [])
    harness.publish("cut-01", "events", too_late)
    harness.wait(10)
    assert (booked(harness), harness.line.machines["cut-01"].has_pending_work) == ([1, 3], False)
    assert [escalation.subtype for escalation in harness.find_all("line-alarm")] == [
        "unsent-writes",
        "sequence-gap",
    ]


def scenario_of(kind):
    alarm = {"alarmId": "A/1", "level": "critical", "text": "Door open"}
    return {
        "machine-offline": (lambda t: t.will("cut-01"), 15, lambda t: t.state("cut-01")),
        "machine-quiet": (lambda t: None, 90, lambda t: t.state("cut-01")),
        "line-alarm": (
            lambda t: t.send_event("cut-01", "alarm-raised", **alarm),
            0,
            lambda t: t.send_event("cut-01", "alarm-cleared", alarmId="A/1"),
        ),
    }[kind]


@pytest.mark.parametrize("kind", ["machine-offline", "machine-quiet", "line-alarm"])
def test_a_cause_has_one_row_however_often_it_flaps(kind):
    begin, timeout, recover = scenario_of(kind)
    harness = LineHarness(LINE | {"machines": LINE["machines"][:1]})
    begin(harness)
    if timeout:
        harness.wait(timeout - 1)
        assert harness.find_all(kind) == []
        harness.wait(1)
    escalation = harness.find_one(kind, role="line-operator")
    for _ in range(0 if kind == "machine-quiet" else 10):
        recover(harness)
        harness.wait(1)
        begin(harness)
        harness.wait(6)
    assert harness.find_all(kind) == [escalation]
    recover(harness)
    harness.wait(5)
    assert (harness.find_all(kind, None), escalation.status, escalation.resolved_by) == (
        [escalation],
        "resolved",
        "cut-01",
    )


def test_resolving_an_alarm_row_acknowledges_it_once_the_machine_can_hear():
    harness = LineHarness()
    harness.send_event("cut-01", "alarm-raised", alarmId="A1", level="warning", text="Warm")
    harness.send_event("cut-01", "alarm-raised", alarmId="A2", level="emergency", text="Fire", code=7)
    harness.will("cut-01")
    harness.resolve(harness.find_one("line-alarm"))
    assert harness.commands("cut-01", "ack-alarm") == []
    harness.state("cut-01")
    assert harness.reply("cut-01", "ack-alarm") == {"alarmId": "A2"}
    harness.send_event("cut-01", "alarm-raised", alarmId="A2", level="emergency", text="Fire")
    harness.wait(20)
    assert (len(harness.commands("cut-01", "ack-alarm")), harness.find_all("line-alarm", priority=1)) == (
        1,
        [],
    )
    assert [event.data.alarm_id for event in harness.emitted(AlarmChange)] == ["A1", "A2"]


@pytest.mark.parametrize("seconds", [-20, 20])
def test_a_wrong_clock_raises_a_row(seconds):
    harness = LineHarness()
    harness.state("cut-01", at=harness.now + timedelta(seconds=seconds))
    if seconds < 0:
        assert harness.find_all("line-alarm") == []  # that state may just have waited in the broker
        harness.reply("cut-01", "report-state")
        harness.state("cut-01", at=harness.now + timedelta(seconds=seconds))
    assert harness.find_one("line-alarm", subtype="clock-skew").metadata["skewSec"] == seconds
    harness.state("cut-01")
    harness.wait(5)
    assert harness.find_all("line-alarm") == []


def test_a_change_of_mode_is_written_back_to_plex_and_announced():
    harness = LineHarness(line(cut={"workcenter": "CUT", "statusKeys": {"running": 11, "faulted": 2**40}}))
    for mode in ("running", "running", "idle", "faulted"):
        harness.state("cut-01", mode=mode)
    harness.will("cut-01")
    assert [(w.kind, w.status_key, w.surface) for w in harness.emitted(SubmitWrite)] == [
        ("status", 11, "plc"),
        ("status", 2**40, "plc"),
    ]
    changes = [event.type for event in harness.emitted(MachineChange) if event.data.machine_id == "cut-01"]
    assert changes == ["machine.online", *["machine.mode_changed"] * 3, "machine.offline"]


@pytest.mark.parametrize("first", ["its state", "the alarm"])
def test_an_acknowledged_alarm_that_strikes_again_after_a_reboot_raises_a_new_row(first):
    harness, alarm = LineHarness(), {"alarmId": "A1", "level": "critical", "text": "Door open"}
    harness.send_event("cut-01", "alarm-raised", **alarm)
    harness.resolve(harness.find_one("line-alarm"))
    for boot in ("boot-2", "boot-3"):
        harness.boots["cut-01"] = boot
        if first == "its state":
            harness.state("cut-01")
        harness.send_event("cut-01", "alarm-raised", **alarm, seq=1)
        harness.state("cut-01")
        assert (
            len(harness.find_all("line-alarm", priority=1)),
            list(harness.line.machines["cut-01"].alarms),
        ) == (
            1,
            ["A1"],
        )


def test_a_queue_that_a_machine_holds_up_raises_a_row():
    harness = LineHarness(line(cut={"queueDepth": 1}, hopTimeout="60s"))
    harness.start("U1", stations=["cut-01", "packer"])
    job = harness.accept_job("cut-01")
    harness.start("U2")
    harness.wait(60)
    harness.take_over()
    assert harness.find_all("line-alarm") == []
    harness.wait(6)
    escalation = harness.find_one("line-alarm", subtype="stalled-queue")
    harness.finish("cut-01", job, "U1")
    harness.wait(5)
    assert (escalation.status, dispatched(harness)) == ("resolved", ["U1", "U2"])


def test_a_command_has_every_field_even_before_the_boot_is_known():
    harness = LineHarness(online=False)
    harness.state("cut-01", retained=True)
    [command] = harness.commands("cut-01", "report-state")
    assert set(command) == {"cmdId", "op", "args", "expiresAt", "bootId", "term"}


def test_a_new_term_never_overtakes_a_command_of_the_old_one():
    harness = LineHarness()
    harness.start("U1")
    harness.take_over()
    harness.sent.clear()  # the machine missed all that
    harness.state("cut-01")
    harness.start("U2")
    assert [command["term"] for command in harness.commands("cut-01", "dispatch")] == [1, 2]
