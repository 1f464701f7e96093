"""No part is lost or counted twice, and what is in doubt goes to a person."""

from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from floorline_connector.domain import alarms
from floorline_connector.domain.events import AlarmCleared, Counted
from floorline_contracts.source_tags import BITS
from tests.connector.rig import MISSING, Rig, machine_spec

DOWN, KILL = "the PLC does not answer", "the connector is killed"


def press(start, cycle=1, counter_type="uint16"):
    spec = machine_spec({"good": {"address": "Count"}}, idealCycleSec=cycle)
    rig = Rig(spec, counter_type=counter_type, good=start)
    rig.poll()
    return rig


def play(rig, steps):
    """A step is a value, or the seconds until it is read and a value."""
    for step in steps:
        if step == DOWN:
            rig.poll(down=True)
        elif step == KILL:
            rig.kill()
        else:
            after, value = step if isinstance(step, tuple) else (0.5, step)
            rig.poll(after, good=value)


@pytest.mark.parametrize(
    ("counter_type", "start", "steps", "parts"),
    [
        ("uint16", 500, [], 0),
        ("uint16", 65534, [65535, 0, 3], 5),
        ("uint16", 65500, [KILL, (120, 64)], 100),
        ("int16", 32766, [-32767], 3),
        ("int16", -2, [1], 3),
        ("int16", 32766, [1], 3),
        ("uint32", 2**32 - 2, [4], 6),
        ("uint64", 2**64 - 2, [4], 6),
        ("float32", Decimal("10.0"), [Decimal("12.0"), Decimal(0), Decimal(1)], 3),
        ("uint16", 500, [502, 0, 3], 5),
        ("uint16", 500, [2], 2),
        ("int16", -20000, [0, 2], 2),
        ("uint16", 65000, [0, 1], 1),
        ("uint16", 500, [DOWN, 0, 4], 4),
        ("uint16", 500, [DOWN, (600, 800)], 300),
        ("uint16", 500, [DOWN, (60, 0), 0, 502], 2),
        ("uint16", 500, [DOWN, 0, KILL, 502], 2),
        ("uint16", 500, [0, 501], 1),
        ("uint16", 500, [3, 500, 502, 504], 4),
        ("uint16", 500, [501, 502, KILL, 503], 3),
        ("uint16", 500, [501, 0, KILL, 3], 4),
        ("uint16", 500, [*[500] * 80, 540], 40),
        ("uint16", 500, [MISSING, (100, 600)], 100),
        ("uint16", 500, [*[500] * 20, DOWN, (6, 0), 1], 1),
        ("uint16", 500, [0, 501, DOWN, (600, 800)], 300),
        ("uint16", 500, [*range(301), DOWN, (20, 320)], 320),
    ],
)
def test_a_change_with_one_explanation_is_counted_and_troubles_nobody(counter_type, start, steps, parts):
    rig = press(start, counter_type=counter_type)
    play(rig, steps)
    assert (rig.settle(), rig.incidents) == (parts, [])


@pytest.mark.parametrize(
    ("start", "steps", "parts", "words"),
    [
        (100, [5000, 5002], 2, "from 100 to 5,000 in 1 s, which the machine cannot have done. Those 4,900"),
        (5000, [60000, 5001], 1, "from 5,000 to 60,000"),
        (5000, [4990, 4991], 1, "from 5,000 to 4,990"),
        (5000, [3000], 0, "Nothing was booked"),
        (100, [*[(60, 100)] * 100, 3000], 0, "Those 2,900 parts"),
        (
            63000,
            [KILL, (3600, 500)],
            500,
            "either reset or went past its highest value. 500 parts were booked",
        ),
        (65534, [DOWN, 0], 0, "2 more may have been made"),
        (5000, [KILL, (600, 300)], 300, "reset while it could not be read"),
        (5000, [DOWN, (600, 0), 2], 2, "reset while it could not be read"),
        (100, [KILL, (86400, 10100)], 10000, "65,536 more may have been made"),
        (4, [DOWN, 0, 9], 5, "from 4 to 0 and then to 9"),
        (150, [*[150] * 130, 120, 121], 1, "from 150 to 120"),
        (12, [9], 0, "from 12 to 9"),
        (500, [501, KILL, (8, 2)], 3, "reset while it could not be read"),
        (500, [0, 2, KILL, (900, 800)], 800, "798 parts were booked. If it was reset meanwhile"),
        (8, [9, *[*range(10)] * 3, 0], 28, "went back to 0 at about 9 again"),
    ],
)
def test_a_doubtful_change_books_what_is_certain_and_gives_the_numbers(start, steps, parts, words):
    rig = press(start)
    play(rig, steps)
    assert rig.settle() == parts
    [text] = rig.incidents
    assert words in text


def test_a_machine_with_no_cycle_time_is_believed_within_reason():
    rig = press(10, cycle=None, counter_type="uint32")
    play(rig, [5010, 0, 25, 4_000_000_000])
    assert (rig.settle(), len(rig.incidents)) == (5025, 1)


def test_a_correction_is_not_taken_for_a_reset_on_a_machine_with_no_cycle_time():
    rig = press(5000, cycle=None)
    play(rig, [400, 401])
    assert (rig.settle(), len(rig.incidents)) == (1, 1)


def test_a_counter_that_is_published_only_when_it_changes_is_watched_meanwhile():
    rig = press(500)
    for value in (0, 1, 2, 3, 0, 1, 2, 3, 0):
        for age in range(5, 200, 5):
            rig.poll(5, age=age)
        rig.poll(good=value)
    assert (rig.settle(), rig.incidents) == (6, [])


def test_a_value_that_was_last_vouched_for_long_ago_leaves_time_for_parts():
    rig = press(0)
    rig.poll(1000, age=1000)
    rig.poll(good=900)
    assert (rig.settle(), rig.incidents) == (900, [])


def test_another_address_or_type_is_a_new_baseline_and_a_person_gets_the_numbers():
    rig = press(10)
    rig.poll(good=12)
    rig.spec = machine_spec({"good": {"address": "Other"}}, idealCycleSec=1)
    play(rig, [15, 16])
    rig.counter_type = "uint32"
    play(rig, [16, 17])
    assert rig.settle() == 4
    [text] = rig.incidents
    assert "went from 12 to 15" in text


def test_an_incident_of_a_new_boot_does_not_hide_behind_the_open_alert_of_an_earlier_one():
    first, second = press(100), press(100)
    first.poll(good=5000)
    second.poll(good=7000)
    assert first.state.alarms.incidents != second.state.alarms.incidents


def test_what_was_made_while_the_machine_was_not_served_is_not_booked():
    rig = press(10)
    rig.kill(was_served=False)
    play(rig, [(3600, 700), 701])
    assert rig.settle() == 1
    assert "from 10 to 700 in 60 min while it was not set up" in rig.incidents[0]


def test_counts_are_coalesced():
    rig = press(0)
    play(rig, range(1, 10))
    assert [each.good for each in rig.of(Counted)] == [1, 5, 9]


def test_a_counter_that_is_noise_raises_a_few_alarms_at_a_time_and_each_clears_when_seen():
    rig = press(0, counter_type="uint32")
    play(rig, [n * 1_000_000 for n in range(1, 41)])
    assert len(rig.incidents) == alarms.MAX_OPEN_INCIDENTS
    while open_ids := tuple(rig.state.alarms.incidents):
        rig.poll(acknowledged=open_ids)
    assert len(rig.of(AlarmCleared)) == len(rig.incidents) == 25
    assert "15 more times" in rig.incidents[-1]


class ModelPress:
    """A press that makes at most a part a second, and knows how many it has made."""

    def __init__(self, counter_type, below_top):
        self.range, self.signed = 1 << BITS[counter_type], counter_type.startswith("int")
        self.bits, self.made = self.range - below_top, 0
        self.rig = press(self.value, counter_type=counter_type)

    @property
    def value(self):
        return self.bits - self.range if self.signed and self.bits >= self.range // 2 else self.bits

    def can_show_a_reset(self, margin):
        """A reset near the top cannot be told from a wrap, nor one near 0 from plain counting."""
        top = self.range // 2 if self.signed else self.range
        return margin < self.bits % top < top - margin

    def make(self, parts):
        self.bits, self.made = (self.bits + parts) % self.range, self.made + parts
        self.rig.now += parts

    def read(self):
        self.rig.poll(good=self.value, acknowledged=tuple(self.rig.state.alarms.incidents))

    def run(self, parts):
        for _ in range(parts % 6):
            self.make(1)
            self.read()

    def outage(self, parts):
        self.rig.poll(down=True)
        self.make(parts)
        self.read()

    def kill(self, parts):
        self.rig.kill()
        self.make(parts)
        self.read()

    def freeze(self, parts):
        """Its network card goes on giving the last value."""
        stale = self.value
        for _ in range(parts % 8):
            self.make(5)
            self.rig.poll(0, good=stale)
        self.read()

    def reset(self, parts):
        if self.can_show_a_reset(200):
            self.bits = 0
            self.read()
            self.make(1)
            self.read()

    def restart_with_first_scan(self, parts):
        self.rig.poll(down=True)
        self.rig.poll(parts, good=0)
        self.read()

    def restart_zeroed(self, parts):
        if self.can_show_a_reset(200):
            self.rig.poll(down=True)
            self.reset(parts)

    def reset_unseen(self, parts):
        if self.can_show_a_reset(2500):
            self.rig.kill()
            self.make(parts + 20)
            self.bits = 0
            self.make(parts)
            self.read()

    def glitch(self, parts):
        self.rig.poll(good=(self.bits + 20_000 + parts) % (self.range // 2))
        self.read()


def histories(*actions):
    steps = st.lists(st.tuples(st.sampled_from(actions), st.integers(0, 400)), max_size=25)
    return given(
        st.sampled_from(["uint16", "int16", "uint32", "int32"]),
        st.sampled_from([3, 300, 20_000, 32_770]),
        steps,
    )


def lived(counter_type, below_top, steps):
    model = ModelPress(counter_type, below_top)
    for action, parts in steps:
        getattr(model, action)(parts)
    model.outage(400)  # parts that make up for what a stray reading added
    return model


SEEN = ("run", "outage", "kill", "freeze", "reset", "restart_with_first_scan", "restart_zeroed")


@settings(max_examples=200)
@histories(*SEEN)
def test_every_part_is_counted_once_or_a_person_is_told(counter_type, below_top, steps):
    model = lived(counter_type, below_top, steps)
    counted = model.rig.settle()
    assert counted == model.made or (counted < model.made and model.rig.incidents)


@settings(max_examples=200)
@histories(*SEEN, "reset_unseen", "glitch")
def test_no_part_is_invented_whatever_the_counter_does(counter_type, below_top, steps):
    model = lived(counter_type, below_top, steps)
    counted = model.rig.settle()
    totals = [each.good for each in model.rig.of(Counted)]
    assert totals == sorted(totals)
    assert counted == model.made or (counted < model.made and model.rig.incidents)
