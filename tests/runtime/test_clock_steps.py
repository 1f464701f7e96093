from datetime import UTC, datetime, timedelta

import pytest

from floorline_runtime.clock_steps import ClockReading

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("wall_sec", "read_between", "step_sec"),
    [
        (3601, (1, 1), 3600),
        (-3599, (1, 1), -3600),
        (600, (600, 600), 0),  # the process was stalled
        (1, (1, 30), 0),  # the answer was slow to come back
        (30, (1, 30), 0),
        (2.5, (1, 1), 0),
    ],
)
def test_only_a_change_that_no_delay_explains_is_a_step(wall_sec, read_between, step_sec):
    later = ClockReading(NOON + timedelta(seconds=wall_sec), *read_between)
    assert later.step_since(ClockReading(NOON, 0, 0)) == timedelta(seconds=step_sec)
