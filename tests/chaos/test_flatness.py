import pytest

from tests.chaos.flatness import CONNECTIONS, LATENCY, MEMORY, trend

RUN_SEC = 45 * 60


@pytest.mark.parametrize(
    ("allowance", "percentile", "value_at", "verdict"),
    [
        (MEMORY, 50, lambda sec: 100 + sec % 7, "flat"),
        (MEMORY, 50, lambda sec: min(40 + sec / 5, 100), "flat"),  # a cache fills in the warm-up
        (MEMORY, 50, lambda sec: 100 + sec / 120, "grows"),  # half a megabyte a minute
        (CONNECTIONS, 50, lambda sec: 60 if sec > RUN_SEC - 60 else 20, "flat"),  # one burst
        (CONNECTIONS, 50, lambda sec: 20 + sec // 180, "grows"),
        (LATENCY, 50, lambda sec: 50 + sec / 20, "grows"),
        (LATENCY, 50, lambda sec: sec if sec % 25 == 0 else 50, "flat"),
        (LATENCY, 90, lambda sec: sec if sec % 25 == 0 else 50, "grows"),  # only the slowest fifth does
    ],
)
def test_only_steady_growth_fails_a_soak(allowance, percentile, value_at, verdict):
    samples = [(sec, value_at(sec)) for sec in range(0, RUN_SEC, 5)]
    assert trend("it", allowance, samples, 0, RUN_SEC, percentile).verdict == verdict


def test_work_that_has_stopped_is_not_flat():
    samples = [(sec, 50) for sec in range(RUN_SEC // 2)]
    assert trend("it", LATENCY, samples, 0, RUN_SEC).verdict == "too few samples"
