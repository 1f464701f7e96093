"""Modes, faults, lots, measurements and unreadable tags, and their order among the counts."""

from decimal import Decimal

from floorline_connector.domain import rules
from floorline_connector.domain.events import AlarmCleared, AlarmRaised, Counted, LotChanged, ModeChanged
from floorline_connector.domain.poll import Poll
from floorline_connector.domain.state import MachineState
from floorline_connector.readings import Reading
from floorline_contracts.lines import Material
from tests.connector.rig import MISSING, Rig, machine_spec

TAGS = {
    "good": {"address": "Good"},
    "reject": {"address": "Reject"},
    "running": {"address": "Running"},
    "state": {"address": "State", "codes": "packml"},
    "fault": {"address": "Fault", "codes": {"12": "Die jam"}},
    "lot": {"address": "Lot", "material": "steel"},
    "measurements": {"force": {"address": "Force", "scale": "0.1"}},
}


def press(*names, limits=None, **values):
    rig = Rig(machine_spec({name: TAGS[name] for name in names}, limits=limits or {}), **values)
    rig.poll()
    return rig


def test_the_rules_leave_the_state_that_they_were_given_alone():
    state = MachineState()
    poll = Poll(0, 0, {"good": Reading(5, "uint16", "5")})
    assert (
        rules.apply_poll(state, machine_spec({"good": TAGS["good"]}), poll).state != state == MachineState()
    )


def test_counts_are_reported_before_a_change_of_mode():
    rig = press("good", "reject", "running", running=True)
    rig.poll(good=1)
    assert rig.poll(good=2, reject=1, running=False).events == [Counted(2, 1), ModeChanged("idle")]


def test_a_fault_is_a_mode_and_an_alarm_until_it_is_known_to_be_gone():
    rig = press("running", "fault", running=True)
    assert rig.poll(fault=12).events == [
        ModeChanged("faulted", "Die jam"),
        AlarmRaised("fault-12", "critical", "Die jam", "12"),
    ]
    rig.poll(acknowledged=("fault-12",))
    rig.poll(down=True)
    rig.kill()
    rig.poll(fault=MISSING)
    assert not rig.of(AlarmCleared)
    assert rig.poll(fault=7).events == [
        ModeChanged("faulted", "Fault 7"),
        AlarmCleared("fault-12"),
        AlarmRaised("fault-7", "critical", "Fault 7", "7"),
    ]
    assert rig.poll(fault=0).events == [ModeChanged("running"), AlarmCleared("fault-7")]


def test_a_state_code_gives_the_mode_and_an_unlisted_one_gives_none():
    rig = press("state", state=6)
    for code in (5, 9, 99):
        rig.poll(state=code)
    assert [mode for mode, _ in rig.modes] == ["running", "idle", "faulted", "unknown"]
    rig.poll(3)
    assert "It holds 99, which is not among its codes" in rig.of(AlarmRaised)[0].text


def test_a_machine_with_only_a_counter_runs_while_it_counts():
    rig = press("good")
    rig.poll(good=1)
    rig.poll(29)
    assert rig.state.mode == ("running", None)
    rig.poll(2)
    assert [mode for mode, _ in rig.modes] == ["idle", "running", "idle"]


def test_an_unreachable_plc_has_an_unknown_mode_and_an_alarm_with_the_cause():
    rig = press("good", "running", running=True)
    rig.poll(good=1)
    rig.poll(good=2)
    assert rig.poll(down=True).events == [Counted(2, 0), ModeChanged("unknown")]
    [alarm] = rig.poll(3, down=True).events
    assert (alarm.level, alarm.text) == ("warning", "Its PLC cannot be read. No answer.")
    assert rig.poll().events == [ModeChanged("running"), AlarmCleared(alarm.alarm_id)]


def test_a_plc_that_was_never_reached_is_put_before_the_operator():
    rig = Rig(machine_spec({"good": TAGS["good"]}))
    rig.poll(down=True)
    assert [alarm.level for alarm in rig.poll(3, down=True).events] == ["critical"]


def test_unreadable_tags_share_an_alarm_and_the_others_go_on():
    rig = press("good", "reject", "running")
    rig.poll(reject=MISSING, running=MISSING)
    assert not rig.of(AlarmRaised)
    rig.poll(3, good=2)
    [alarm] = rig.of(AlarmRaised)
    assert "The tag reject (Reject) cannot be read. The PLC has no such tag. The tag running" in alarm.text
    assert rig.poll(3, reject=1, running=True).events == [Counted(2, 1), AlarmCleared(alarm.alarm_id)]


def test_parts_from_around_a_change_of_lot_get_both_lots():
    rig = press("good", "running", "lot", lot="C-11")
    rig.poll(good=1)
    rig.poll(good=2)
    assert rig.poll(lot="C-12").events == [Counted(2, 0), LotChanged("steel", "C-12")]
    rig.kill()
    assert rig.poll(60, good=50, lot="C-13").events[:2] == [
        LotChanged("steel", "C-13"),
        Counted(50, 0, former_lot=Material(material="steel", lot="C-12")),
    ]
    assert rig.poll(lot=MISSING).events == rig.poll(lot="C-\x0714").events == []
    assert rig.poll(lot="").events == [LotChanged("steel", None)]


def test_a_lot_tag_that_is_taken_out_of_the_file_unloads_its_lot():
    rig = press("good", "lot", lot=4711)
    rig.spec = machine_spec({"good": TAGS["good"]})
    rig.poll()
    assert rig.of(LotChanged) == [LotChanged("steel", "4711"), LotChanged("steel", None)]


def test_measurements_are_those_of_the_parts_and_a_bad_one_is_not_coalesced_away():
    rig = press("good", "measurements", limits={"force": {"min": 10, "max": 20}})
    for good, force in [(1, 150), (2, 250), (3, 151), (4, 152), (4, 0)]:
        rig.poll(good=good, **{"measurements.force": force})
    rig.settle()
    rig.poll(good=5, **{"measurements.force": MISSING})
    assert [(each.good, each.measurements["force"]) for each in rig.of(Counted)] == [
        (1, 15),
        (2, 25),
        (4, Decimal("15.2")),
        (5, None),
    ]


def test_a_full_spool_takes_only_changes_of_lot_and_loses_no_count():
    rig = press("good", "running", "fault", "lot", lot="A", running=True)
    assert rig.poll(spool_full=True).events == [ModeChanged("unknown")]
    for good in range(1, 20):
        assert not rig.poll(3, spool_full=True, good=good, running=good % 2, fault=good).events
    assert rig.poll(spool_full=True, lot="B").events == [Counted(19, 0), LotChanged("steel", "B")]
    rig.poll(spool_full=True, good=25, fault=0)
    assert rig.poll().events == [Counted(25, 0), ModeChanged("running")]


def test_a_change_of_lot_in_a_long_outage_may_hide_another_lot():
    rig = press("good", "lot", lot="C-1")
    rig.poll(600, good=5)
    rig.poll(good=6, lot="C-2")
    rig.poll(600, lot="C-3")
    assert rig.incidents == []
    rig.poll(down=True)
    rig.poll(3600, good=906, lot="C-5")
    [text] = rig.incidents
    assert "from C-3 to C-5" in text
    assert "900 parts" in text
