"""Counted parts fill containers, and each part is booked once or is on a row."""

import random
import re
from datetime import timedelta

import pytest

from floorline_contracts.facts import ContainerLevel, PartsCounted, UnitScrapped, UnitWorked
from floorline_contracts.writes import SubmitWrite
from line_gateway.domain import inputs
from line_gateway.domain.machines import counting
from tests.line_gateway.accounts import FakePlex
from tests.line_gateway.lines import line
from tests.line_gateway.pressing import Press, press_line


def test_each_full_container_is_a_unit_that_is_booked_once_and_goes_on():
    press = Press(then=["bond-01", "packer"])
    press.coil("C-1")
    press.count(150)
    assert (press.filling, press.booked(), press.find_all("handoff")) == (150, [], [])
    press.take_over()
    press.state("bond-01")
    press.count(430)
    first, second, third = press.logged_units()
    assert (press.filling, press.booked(), press.lots()) == (30, [200, 200], [["C-1"]] * 3)
    assert all(re.fullmatch("C[0-9A-Z]{12}", unit_id) for unit_id in (first, second, third))
    assert [each.units for each in press.find_all("handoff")] == [[first], [second]]
    press.work("bond-01")
    press.resolve(press.find_one("handoff", role="packer"), received=True)
    assert [press.status(each) for each in (first, second, third)] == ["done", "moving", "moving"]


def test_a_stroke_costs_no_fact_no_route_and_no_logged_message():
    press = Press()
    press.count(1)
    logged, route = len(press.logged), dict(press.stored)
    for total in range(2, 51):
        press.count(total)
    press.wait(10)
    assert (len(press.emitted(UnitWorked)), len(press.logged), press.stored) == (1, logged, route)
    assert press.emitted(ContainerLevel)[-1].quantity == 50
    assert [each.good for each in press.emitted(PartsCounted)] == [10] * 5
    assert press.acked("press-01") == 50


def test_a_tally_spans_neither_a_minute_nor_an_order():
    press = Press()
    press.count(1, after=58)
    press.count(3, 1, after=2)
    press.order("PO-1", part="Bracket", ideal_cycle_sec=0.5)
    press.take_over()
    press.count(7)
    press.wait(10)
    assert [
        (each.occurred_at.minute, each.good, each.reject, each.order_ref, each.part, each.ideal_cycle_sec)
        for each in press.emitted(PartsCounted)
    ] == [(0, 1, 0, None, None, 1), (1, 2, 1, None, None, 1), (1, 4, 0, "PO-1", "Bracket", 0.5)]


def test_repeats_a_reboot_and_a_gap_count_each_part_once():
    press = Press()
    first, second, lost, fourth = (press.later("counted", good=n) for n in (10, 20, 30, 40))
    press.deliver(first, second, second, first, fourth, fourth)
    assert (press.filling, press.alarms()) == (20, [])
    press.wait(11)
    press.deliver(lost, lost)
    press.reboot("press-01")
    press.count(5)
    press.deliver(fourth)
    press.wait(6)
    assert (press.filling, press.alarms()) == (45, [])


def test_a_total_that_goes_back_counts_nothing_until_it_recovers_or_a_person_accepts_the_reset():
    press = Press()
    for total in (100, 0, 101):
        press.count(total)
    press.resolve(press.find_one("line-alarm", subtype="count-went-back"))
    for total in (102, 3, 8):
        press.count(total)
    assert press.filling == 102
    press.resolve(press.find_one("line-alarm", subtype="count-went-back"))
    press.count(10)
    assert (press.filling, press.alarms()) == (104, [])


def test_a_restart_that_keeps_its_boot_id_is_on_a_row():
    press = Press()
    press.count(50)
    press.count(60)
    press.deliver(press.later("counted", good=2) | {"seq": 1})
    assert (press.filling, press.alarms()) == (60, ["reused-seq", "count-went-back"])


@pytest.mark.parametrize(("size", "jump"), [(2, 1002), (None, 2**53 - 3)])
def test_a_jump_beyond_the_limit_is_on_a_row_and_counting_goes_on(size, jump):
    press = Press(containerSize=size)
    press.count(jump)
    assert f"{jump:,}" in press.find_one("line-alarm", subtype="count-refused").description
    press.count(jump + 1)
    assert (press.filling, press.booked()) == (1, [])


def test_with_no_size_parts_gather_in_one_container_if_they_must_be_booked():
    press = Press(containerSize=None)
    press.count(700)
    assert (press.filling, press.alarms()) == (700, ["no-container-size"])
    press.order("PO-1", container_size=100)
    press.count(850)
    assert (press.filling, press.booked(), press.alarms()) == (50, [700, 100], [])

    watched = Press(containerSize=None, bookProduction=False)
    watched.count(700)
    watched.wait(10)
    assert (watched.filling, watched.alarms(), watched.emitted(PartsCounted)[0].good) == (None, [], 700)


def test_a_machine_that_names_its_units_is_not_counted_a_second_time():
    press = Press(containerSize=None)
    press.make("A1")
    press.count(1, 1)
    press.wait(10)
    assert (press.filling, press.emitted(PartsCounted), press.emitted(UnitScrapped)) == (None, [], [])


def test_only_another_order_or_a_size_that_is_reached_closes_the_container():
    press = Press()
    press.order("PO-1")
    press.count(50)
    press.order("PO-1")
    press.order("PO-1", container_size=60)
    press.count(100)
    assert (press.filling, press.booked()) == (40, [60])
    press.order("PO-1", container_size=30)
    press.count(110)
    press.order(None)
    press.count(130)
    press.declare(press_line(containerSize=15))
    press.wait(1)
    assert press.booked() == [60, 40, 10, 20]
    assert [press.route_of(each).order_ref for each in press.logged_units()] == [*["PO-1"] * 3, None]


def test_a_close_that_names_no_container_is_a_repeat_only_just_after_one_by_hand():
    press = Press()

    def default():
        return counting.default_to_close(press.line.machines["press-01"], press.now)

    assert default() is None
    press.count(201)
    assert default() == press.output.container.unit_id
    press.close(default())
    press.count(202)
    assert (press.filling, default()) == (1, None)
    press.wait(2)
    assert default() == press.output.container.unit_id


def test_a_second_tap_does_not_close_the_next_container():
    press = Press()
    press.count(50, after=10)
    seen, on_its_way = press.output.container.unit_id, press.later("counted", good=52)
    press.wait(1)
    press.close(seen)
    press.deliver(on_its_way)
    press.close(seen)
    press.wait(60)
    assert (press.filling, press.booked(), press.alarms()) == (2, [50], [])


def test_a_container_has_each_lot_that_was_loaded_while_it_filled():
    press = Press()
    press.coil("C-1")
    press.count(150)
    press.coil("C-2")
    press.count(151)
    assert press.lots() == [["C-1", "C-2"]]
    press.count(400)
    press.coil("C-3")
    press.count(402, after=600)
    assert press.lots() == [["C-1", "C-2"], ["C-2"], ["C-3"]]


def test_many_parts_after_a_silence_have_every_lot_of_that_time():
    press = Press()
    press.coil("C-1")
    press.count(200)
    press.wait(600)
    press.coil("C-2")
    press.count(300, after=600)
    assert press.lots() == [["C-1"], ["C-1", "C-2"]]


def test_a_backlog_with_a_wrong_clock_has_every_lot_since_the_last_count():
    press = Press(containerSize=1)
    press.coil("C-1")
    press.count(1)
    press.wait(600)
    press.coil("C-2")
    for total, after in ((2, 1), (3, 0), (4, 9), (5, 9), (6, 9), (7, 9)):
        press.count(total, after=after, at="1970-01-01T00:00:00Z")
    assert press.lots() == [["C-1"], *[["C-1", "C-2"]] * 5, ["C-2"]]


@pytest.mark.parametrize(("stood_sec", "lots"), [(0, ["C-1", "C-2"]), (300, ["C-2"])])
def test_a_part_counted_just_after_a_scan_has_the_coil_before_unless_the_press_stood(stood_sec, lots):
    press = Press(containerSize=1)
    press.coil("C-1")
    press.count(1)
    press.wait(stood_sec)
    press.coil("C-2")
    press.count(2)
    press.count(3)
    assert press.lots() == [["C-1"], lots, ["C-2"]]


def test_late_counts_get_the_order_and_the_coil_of_their_own_time():
    press = Press()
    press.order("PO-1")
    press.coil("C-1")
    press.count(50)
    press.coil("C-2")
    late = press.later("counted", good=80)
    press.order("PO-2")
    press.coil("C-3")
    later = press.later("counted", good=90)
    press.wait(1200)
    press.deliver(late, later)
    assert (press.booked(), press.filling) == ([50, 30], 10)
    assert press.lots() == [["C-1", "C-2"], ["C-1", "C-2"], ["C-2", "C-3"]]
    assert [press.route_of(each).order_ref for each in press.logged_units()] == ["PO-1", "PO-1", "PO-2"]
    assert press.alarms() == ["late-parts"]


def test_a_container_of_late_parts_closes_once_no_more_come():
    press = Press()
    press.order("PO-1")
    late = press.later("counted", good=30)
    press.order("PO-2")
    press.deliver(late)
    press.wait(10)
    assert (press.booked(), press.filling, press.alarms()) == ([30], None, [])


def test_a_machines_own_change_of_lot_divides_its_counts_exactly():
    press = Press()
    press.wait(0.75)
    press.send_event("press-01", "loaded", material="steel", lot="C-1")
    press.count(200, after=60)
    press.send_event("press-01", "loaded", material="steel", lot="C-2")
    press.count(400, after=0)
    press.send_event("press-01", "loaded", material="steel", lot="  ")
    press.count(600, after=60)
    assert press.lots() == [["C-1"], ["C-2"], []]


def test_a_late_lot_from_the_machine_does_not_replace_one_that_was_scanned_since():
    press = Press()
    backlog = [press.later("loaded", material="steel", lot="C-1"), press.later("counted", good=200)]
    press.coil("C-2")
    press.deliver(*backlog)
    press.count(400)
    press.count(600)
    assert press.lots() == [["C-1"], ["C-1", "C-2"], ["C-2"]]


def test_a_change_of_lot_that_is_missed_or_unreadable_puts_recalls_in_doubt():
    press = Press()
    missed = press.later("loaded", material="steel", lot="C-1")
    press.count(5)
    press.wait(11)
    for event in (missed, press.later("loaded", material="steel", lot=["C-2"])):
        press.deliver(event)
        row = press.find_one("line-alarm", subtype="missed-lot")
        assert row.metadata["mayLackResults"]
        press.resolve(row)


def test_one_measurement_outside_its_limits_rejects_the_container():
    press = Press(limits={"force": {"max": 5}}, then=["packer"])
    for total, force in ((10, 4), (20, 9), (200, 4), (400, 3)):
        press.count(total, measurements={"force": force, "oil": total})
    press.count(600)
    assert [(work.result, work.measurements, work.reason) for work in press.logged_units().values()] == [
        ("reject", {"force": 9, "oil": 200}, "force 9 is over 5"),
        ("ok", {"force": 3, "oil": 400}, None),
        ("reject", None, "force was not measured"),
    ]
    assert (press.booked(), len(press.find_all("handoff-error"))) == ([200], 2)


def test_a_held_coil_holds_each_container_until_it_is_released():
    press = Press(then=["packer"])
    press.coil("C-1")
    press.hold(lot="C-1")
    press.count(250)
    full, filling = press.logged_units()
    assert (press.status(full), press.status(filling), press.booked()) == ("held", "held", [200])
    press.wait(1)
    assert (press.find_all("handoff"), press.alarms()) == ([], ["held-material"])
    press.coil("C-2")
    press.wait(1)
    assert press.alarms() == ["held-container"]
    press.release()
    press.wait(1)
    assert (press.find_one("handoff").units, press.filling, press.alarms()) == ([full], 50, [])


def test_an_open_container_that_is_released_gets_no_more_of_a_held_coil():
    press = Press()
    press.coil("C-1")
    press.hold(lot="C-1")
    press.count(50)
    press.release(press.output.container.unit_id)
    press.count(60)
    assert list(map(press.status, press.logged_units())) == ["done", "held"]


def test_an_open_container_that_quality_scraps_is_booked_and_then_scrapped():
    press = Press(then=["packer"])
    press.count(50)
    [unit_id] = press.logged_units()
    press.hold(unit_id)
    press.count(60)
    press.release(unit_id, decision="scrap")
    FakePlex(press).answer_all()
    press.count(65)
    assert (press.booked(), press.booked("scrap"), press.filling) == ([60], [60], 5)
    assert (press.status(unit_id), press.find_all("handoff", status=None)) == ("scrapped", [])


@pytest.mark.parametrize(
    ("change", "status", "booked"),
    [
        (lambda route_id, _: inputs.RouteCancelRequested(route_id), "manual", [50]),
        (lambda route_id, unit_id: inputs.UnitRejected(route_id, unit_id, "Burrs"), "waiting", []),
    ],
)
def test_an_open_container_closes_before_its_route_is_interrupted(change, status, booked):
    press = Press(then=["packer"])
    press.count(50)
    container = press.output.container
    press.apply_input(change(container.route_id, container.unit_id))
    press.count(55)
    assert (press.status(container.unit_id), press.booked(), press.filling) == (status, booked, 5)


def test_rejects_are_scrapped_in_batches_on_the_scrap_container():
    press = Press(scrapContainer="S-1")
    press.count(0, 2)
    press.count(1, 3, after=5)
    press.count(2, 7, after=200)
    assert press.booked("scrap") == [2]
    press.wait(100)
    press.count(3, 8)
    press.close()
    assert press.booked("scrap") == [each.quantity for each in press.emitted(UnitScrapped)] == [2, 5, 1]
    assert press.emitted(SubmitWrite)[0].request == {
        "quantity": 2,
        "container": "S-1",
        "reason": "counted-reject",
    }


def test_with_no_scrap_container_the_operator_is_asked_for_one():
    press = Press()
    press.count(0, 4)
    press.wait(5)
    row = press.find_one("scrap-not-booked")
    assert "4 counted rejects" in row.description
    press.resolve(row, container="S-2")
    assert press.booked("scrap") == [4]


def test_a_removed_machine_books_what_it_had_counted():
    press = Press(scrapContainer="S-1")
    press.count(50, 2)
    press.declare(line())
    press.wait(1)
    assert (press.booked(), press.emitted(PartsCounted)[0].good) == ([50], 50)
    assert "2 counted rejects" in press.find_one("scrap-not-booked").description
    assert not press.line.machines["press-01"].has_pending_work


@pytest.mark.parametrize("seed", range(12))
def test_every_part_is_booked_once_with_its_coil_and_order_whatever_happens(seed):
    rng, press = random.Random(seed), Press(containerSize=25, scrapContainer="S-1")
    parts, rejects, totals, unsent, sent = [], 0, [0, 0], [], []
    coil, order = "C-0", None
    press.coil(coil)
    for step in range(60):
        match rng.choice(["count"] * 5 + ["send", "send", "coil", "order", "close", "reboot", "leader"]):
            case "count":
                good, bad = rng.randrange(12), rng.randrange(2)
                parts += [(coil, order)] * good
                rejects, totals = rejects + bad, [totals[0] + good, totals[1] + bad]
                unsent.append(press.later("counted", good=totals[0], reject=totals[1]))
            case "send":
                press.deliver(*rng.sample(sent, min(2, len(sent))), *unsent)
                sent, unsent = sent + unsent, []
            case "coil" if step < 40:
                press.coil(coil := f"C-{step}")
            case "order":
                press.order(order := f"PO-{step}")
            case "close" if press.filling:
                press.close()
            case "reboot":
                press.reboot("press-01")
                totals = [0, 0]
            case "leader":
                press.take_over()
        press.now += timedelta(seconds=rng.choice([0, 0, 2, 40]))
    press.deliver(*unsent)
    press.order("last")
    press.wait(11)
    assert sum(press.booked()) == sum(each.good for each in press.emitted(PartsCounted)) == len(parts)
    assert sum(press.booked("scrap")) == rejects
    for (unit_id, work), quantity in zip(press.logged_units().items(), map(int, press.booked()), strict=True):
        inside, parts = parts[:quantity], parts[quantity:]
        assert {lot for lot, _ in inside} <= {used.lot for used in work.materials}
        assert {order for _, order in inside} == {press.route_of(unit_id).order_ref}


def test_a_count_can_name_a_lot_that_is_no_longer_loaded():
    press = Press()
    press.deliver(press.later("loaded", material="steel", lot="C-2"))
    press.count(200, materials=[{"material": "steel", "lot": "C-1"}])
    press.count(201)
    assert press.lots() == [["C-2", "C-1"], ["C-2"]]
