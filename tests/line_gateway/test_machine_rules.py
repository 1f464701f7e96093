"""Dispatch, the order of events, and the rows that a machine's troubles raise."""

from datetime import timedelta

import pytest

from floorline_contracts import mqtt
from floorline_contracts.exact_json import dumps
from floorline_contracts.lines import AlarmChange, MachineChange
from floorline_contracts.writes import SubmitWrite
from tests.line_gateway.harness import Table
from tests.line_gateway.lines import LINE, line


def dispatched(table, machine="cut-01"):
    return [command["args"]["units"][0]["unitId"] for command in table.commands(machine, "dispatch")]


def test_jobs_go_oldest_first_and_waiting_for_a_place_is_not_timed():
    table = Table(line(cut={"queueDepth": 1}, hopTimeout="90s"))
    for unit in ("U1", "U2", "U3"):
        table.start(unit)
    job = table.take_in("cut-01")
    table.say("cut-01", "finished", jobId=job, unitId="U1", result="ok")
    table.take_over()
    assert [row.timeout for row in table.rows("handoff", role="cut-cell")] == [None, None]
    table.say("cut-01", "released", jobId=job, unitId="U1")
    assert dispatched(table) == ["U1", "U2"]
    assert [row.timeout for row in table.rows("handoff", role="cut-cell")] == ["90s", None]


def test_a_job_that_is_not_ours_takes_a_place_too():
    table = Table(line(cut={"queueDepth": 1}))
    table.state("cut-01", "setup-piece")
    table.start()
    assert dispatched(table) == []
    table.state("cut-01")
    assert dispatched(table) == ["U1"]


def test_a_retained_state_only_prompts_a_fresh_one():
    table = Table(online=False)
    table.start()
    table.state("cut-01", retained=True)
    assert (dispatched(table), len(table.commands("cut-01", "report-state"))) == ([], 1)
    table.state("cut-01")
    assert dispatched(table) == ["U1"]


def test_a_will_holds_back_new_jobs_and_settles_none():
    table = Table()
    table.start("U1")
    table.reply("cut-01", "dispatch")
    table.will("cut-01")
    table.start("U2")
    table.wait(60)
    assert (dispatched(table), table.rows("handoff-error")) == (["U1"], [])


def test_a_state_from_before_a_reboot_that_comes_again_changes_nothing():
    table = Table()
    old = {"bootId": "boot-1", "at": table.now}
    table.reboot("cut-01")
    table.start()
    table.state("cut-01", **old)
    assert table.rows("handoff-error") == []


@pytest.mark.parametrize(
    ("change", "code"),
    [({"allowedSoftware": ["2.0"]}, "software-unsupported"), ({"recipes": {"B": ["1"]}}, "dispatch-refused")],
)
def test_nothing_is_sent_that_the_line_file_no_longer_allows(change, code):
    table = Table(online=False)
    table.start()
    table.declare(line(cut=change))
    assert table.rows("handoff-error") == []
    table.state("cut-01")
    assert (table.row("handoff-error").subtype, dispatched(table)) == (code, [])


def test_a_machine_that_leaves_the_line_file_strands_no_unit():
    table = Table()
    table.start()
    table.take_in("cut-01")
    table.declare(LINE | {"machines": LINE["machines"][1:]})
    table.decide("retry")
    assert "no longer in the line file" in table.row("handoff-error").metadata["detail"]


def test_a_command_is_sent_again_unchanged_by_the_next_leader_too():
    table = Table()
    table.start()
    table.wait(2)
    table.take_over()
    table.wait(2)
    table.wait(20)
    sent = [mqtt.decode(mqtt.COMMAND, payload) for to, _, payload in table.sent if to == "cut-01"]
    assert [(command.op, command.term) for command in sent[:4]] == [
        *[("dispatch", 1)] * 3,
        ("report-state", 2),
    ]
    assert [command for command in sent if command.op == "dispatch"] == [sent[0]] * 4


def test_nothing_is_sent_until_the_open_rows_have_been_read_back():
    table = Table()
    read_back, table.floor.read_back = table.floor.read_back, None
    table.start()
    table.will("bond-01")
    table.wait(1)
    assert table.sent == []
    table.floor.read_back = read_back
    table.wait(1)
    assert dispatched(table) == ["U1"]


def test_a_successor_sends_nothing_for_a_row_that_its_read_back_lacks():
    table = Table(online=False)
    table.start()
    table.wait(1)
    table.take_over(open_rows=[])
    table.state("cut-01")
    table.end(table.row("handoff"), "cancelled")
    table.wait(60)
    assert dispatched(table) == []


def write_event(table, quantity):
    return table.number("cut-01", "write", kind="production", request={"quantity": quantity})


def booked(table):
    return [write.request["quantity"] for write in table.emitted(SubmitWrite)]


def test_events_are_acted_on_once_and_in_order():
    table = Table(line(cut={"workcenter": "CUT"}))
    first, second, third = (write_event(table, n) for n in (1, 2, 3))
    for event in (first, third, third, first):
        table.publish("cut-01", "events", event)
    assert (booked(table), table.acked("cut-01")) == ([1], 1)
    table.take_over()
    table.publish("cut-01", "events", second)
    assert (booked(table), table.acked("cut-01"), table.rows("line-alarm")) == ([1, 2, 3], 3, [])


@pytest.mark.parametrize("ends_by", ["the event", "a person"])
def test_a_gap_that_stays_open_raises_a_row_and_processing_goes_on(ends_by):
    table = Table(line(cut={"workcenter": "CUT"}))
    first, lost, third = (write_event(table, n) for n in (1, 2, 3))
    for event in (first, third):
        table.publish("cut-01", "events", event)
    table.wait(10)
    row = table.row("line-alarm", subtype="sequence-gap")
    table.publish("cut-01", "events", third)
    assert (booked(table), table.acked("cut-01"), row.metadata["fromSeq"]) == ([1, 3], 1, 2)
    if ends_by == "a person":
        table.resolve(row)
    table.publish("cut-01", "events", lost if ends_by == "the event" else third)
    table.wait(5)
    assert (table.acked("cut-01"), row.status) == (3, "resolved")
    table.publish("cut-01", "events", lost)
    assert booked(table) == [1, 3, 2]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"event": "exploded"}, "exploded"),
        ({"event": "arrived", "jobId": "J"}, "unitId: Field required"),
        ({"event": "arrived", "jobId": "J", "unitId": "U1"}, "No row has the job J"),
        ({"event": "withdrawn", "jobId": "J\0"}, "NUL"),
        ({"event": "withdrawn", "padding": "x" * mqtt.MAX_PAYLOAD_BYTES}, "the limit is"),
        ({"event": "write", "kind": "status", "request": {}}, "no workcenter"),
    ],
)
def test_a_refused_event_is_listed_once_and_uses_up_its_seq(fields, reason):
    table = Table()
    payload = dumps(table.number("cut-01", **fields))
    for _ in range(2):
        table.publish("cut-01", "events", payload)
    [refusal] = table.refusals
    assert reason in refusal
    assert table.acked("cut-01") == 1


def test_a_repeat_is_known_by_what_it_says_and_not_by_how_it_is_spelled():
    table = Table(line(cut={"workcenter": "CUT"}))
    table.start("U1")
    job = table.reply("cut-01", "dispatch")["jobId"]
    write, arrival = write_event(table, 1), table.number("cut-01", "arrived", jobId=job, unitId="U1")
    for event in (write, arrival, dict(reversed(write.items())), arrival | {"at": "2031-01-01T00:00:00Z"}):
        table.publish("cut-01", "events", event)
    assert (booked(table), table.refusals, table.rows("line-alarm")) == ([1], [], [])


def test_nothing_vanishes_when_a_machine_restarts_its_seq_and_keeps_its_boot_id():
    table = Table(line(cut={"workcenter": "CUT"}))
    for _ in range(5):
        table.publish("cut-01", "events", write_event(table, 1))
    table.wait(1)
    table.start("U1")
    job = table.reply("cut-01", "dispatch")["jobId"]
    after_the_restart = [
        write_event(table, 1),
        table.number("cut-01", "arrived", jobId=job, unitId="U1"),
        table.number("cut-01", "alarm-raised", alarmId="A1", level="emergency", text="Fire"),
        table.number("cut-01", "exploded"),
    ]
    for seq, event in [*enumerate(after_the_restart, 1)] * 2:
        table.publish("cut-01", "events", event | {"seq": seq})
    assert (booked(table), table.route().units["U1"].station) == ([1] * 5, "cut-01")
    write, unreadable = table.refusals
    assert ("had seq 1" in write, "exploded" in unreadable) == (True, True)
    assert [row.subtype for row in table.rows("line-alarm")] == ["reused-seq", "unsent-writes", "emergency"]

    table.resolve(table.row("line-alarm", subtype="reused-seq"))
    for seq, rows in (5, 0), (6, 0), (1, 1):  # still the same restart, a new number, and another restart
        table.say("cut-01", "alarm-cleared", alarmId="A1", seq=seq)
        assert len(table.rows("line-alarm", subtype="reused-seq")) == rows


def test_a_seq_that_waits_behind_a_gap_can_be_reused_too():
    table = Table(line(cut={"workcenter": "CUT"}))
    for quantity in (2, 2, 3):
        table.publish("cut-01", "events", write_event(table, quantity) | {"seq": 2})
    assert (len(table.refusals), table.row("line-alarm", subtype="reused-seq").metadata["seq"]) == (1, 2)


def test_a_write_that_cannot_be_read_raises_a_row():
    table = Table(line(cut={"workcenter": "CUT"}))
    table.say("cut-01", "write", kind="production")
    assert "request: Field required" in table.row("line-alarm", subtype="unsent-writes").description


def test_what_a_machine_sent_is_booked_or_reported_though_it_leaves_the_line_file():
    table = Table(line(cut={"workcenter": "CUT"}))
    first, _lost, third, too_late = (write_event(table, n) for n in (1, 2, 3, 4))
    for event in (first, third):
        table.publish("cut-01", "events", event)
    table.declare(LINE | {"machines": LINE["machines"][1:]})
    table.take_over()
    table.publish("cut-01", "events", first)
    assert (table.floor.machines["cut-01"].has_loose_ends, table.rows("line-alarm")) == (True, [])
    table.publish("cut-01", "events", too_late)
    table.wait(10)
    assert (booked(table), table.floor.machines["cut-01"].has_loose_ends) == ([1, 3], False)
    assert [row.subtype for row in table.rows("line-alarm")] == ["unsent-writes", "sequence-gap"]


def trouble_of(kind):
    alarm = {"alarmId": "A/1", "level": "critical", "text": "Door open"}
    return {
        "machine-offline": (lambda t: t.will("cut-01"), 15, lambda t: t.state("cut-01")),
        "machine-quiet": (lambda t: None, 90, lambda t: t.state("cut-01")),
        "line-alarm": (
            lambda t: t.say("cut-01", "alarm-raised", **alarm),
            0,
            lambda t: t.say("cut-01", "alarm-cleared", alarmId="A/1"),
        ),
    }[kind]


@pytest.mark.parametrize("kind", ["machine-offline", "machine-quiet", "line-alarm"])
def test_a_cause_has_one_row_however_often_it_flaps(kind):
    begin, patience, recover = trouble_of(kind)
    table = Table(LINE | {"machines": LINE["machines"][:1]})
    begin(table)
    if patience:
        table.wait(patience - 1)
        assert table.rows(kind) == []
        table.wait(1)
    row = table.row(kind, role="line-operator")
    for _ in range(0 if kind == "machine-quiet" else 10):
        recover(table)
        table.wait(1)
        begin(table)
        table.wait(6)
    assert table.rows(kind) == [row]
    recover(table)
    table.wait(5)
    assert (table.rows(kind, None), row.status, row.resolved_by) == ([row], "resolved", "cut-01")


def test_resolving_an_alarm_row_acknowledges_it_once_the_machine_can_hear():
    table = Table()
    table.say("cut-01", "alarm-raised", alarmId="A1", level="warning", text="Warm")
    table.say("cut-01", "alarm-raised", alarmId="A2", level="emergency", text="Fire", code=7)
    table.will("cut-01")
    table.resolve(table.row("line-alarm"))
    assert table.commands("cut-01", "ack-alarm") == []
    table.state("cut-01")
    assert table.reply("cut-01", "ack-alarm") == {"alarmId": "A2"}
    table.say("cut-01", "alarm-raised", alarmId="A2", level="emergency", text="Fire")
    table.wait(20)
    assert (len(table.commands("cut-01", "ack-alarm")), table.rows("line-alarm")) == (1, [])
    assert [event.data.alarm_id for event in table.emitted(AlarmChange)] == ["A1", "A2"]


@pytest.mark.parametrize("seconds", [-20, 20])
def test_a_wrong_clock_raises_a_row(seconds):
    table = Table()
    table.state("cut-01", at=table.now + timedelta(seconds=seconds))
    if seconds < 0:
        assert table.rows("line-alarm") == []  # that state may just have waited in the broker
        table.reply("cut-01", "report-state")
        table.state("cut-01", at=table.now + timedelta(seconds=seconds))
    assert table.row("line-alarm", subtype="clock-skew").metadata["skewSec"] == seconds
    table.state("cut-01")
    table.wait(5)
    assert table.rows("line-alarm") == []


def test_a_change_of_mode_is_written_back_to_plex_and_announced():
    table = Table(line(cut={"workcenter": "CUT", "statusKeys": {"running": 11, "faulted": 2**40}}))
    for mode in ("running", "running", "idle", "faulted"):
        table.state("cut-01", mode=mode)
    table.will("cut-01")
    assert [(w.kind, w.status_key, w.surface) for w in table.emitted(SubmitWrite)] == [
        ("status", 11, "plc"),
        ("status", 2**40, "plc"),
    ]
    changes = [event.type for event in table.emitted(MachineChange) if event.data.machine_id == "cut-01"]
    assert changes == ["machine.online", *["machine.mode_changed"] * 3, "machine.offline"]


@pytest.mark.parametrize("first", ["its state", "the alarm"])
def test_an_acknowledged_alarm_that_strikes_again_after_a_reboot_raises_a_new_row(first):
    table, alarm = Table(), {"alarmId": "A1", "level": "critical", "text": "Door open"}
    table.say("cut-01", "alarm-raised", **alarm)
    table.resolve(table.row("line-alarm"))
    for boot in ("boot-2", "boot-3"):
        table.boots["cut-01"] = boot
        if first == "its state":
            table.state("cut-01")
        table.say("cut-01", "alarm-raised", **alarm, seq=1)
        table.state("cut-01")
        assert (len(table.rows("line-alarm")), list(table.floor.machines["cut-01"].alarms)) == (1, ["A1"])


def test_a_queue_that_a_machine_holds_up_raises_a_row():
    table = Table(line(cut={"queueDepth": 1}, hopTimeout="60s"))
    table.start("U1", stations=["cut-01", "packer"])
    job = table.take_in("cut-01")
    table.start("U2")
    table.wait(60)
    table.take_over()
    assert table.rows("line-alarm") == []
    table.wait(6)
    row = table.row("line-alarm", subtype="stalled-queue")
    table.finish("cut-01", job, "U1")
    table.wait(5)
    assert (row.status, dispatched(table)) == ("resolved", ["U1", "U2"])


def test_a_result_that_cannot_be_read_raises_a_row():
    table = Table()
    table.start()
    job = table.take_in("cut-01")
    table.finish("cut-01", "another", "U1", result="NOK")
    table.finish("cut-01", job, "U1", materials=None)
    assert table.rows("line-alarm") == []
    table.finish("cut-01", job, "U2", result="NOK")
    assert table.row("line-alarm", subtype="unreadable-result").units == ["U2"]


def test_a_command_has_every_field_even_before_the_boot_is_known():
    table = Table(online=False)
    table.state("cut-01", retained=True)
    [command] = table.commands("cut-01", "report-state")
    assert set(command) == {"cmdId", "op", "args", "expiresAt", "bootId", "term"}


def test_a_new_term_never_overtakes_a_command_of_the_old_one():
    table = Table()
    table.start("U1")
    table.take_over()
    table.sent.clear()  # the machine missed all that
    table.state("cut-01")
    table.start("U2")
    assert [command["term"] for command in table.commands("cut-01", "dispatch")] == [1, 2]
