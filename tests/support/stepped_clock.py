"""Runs `floorline` with its own wall clock, which SIGUSR1 sets an hour forward and SIGUSR2 an hour back."""

import runpy
import signal
from datetime import datetime, timedelta

from floorline_contracts import base


class SteppedDatetime(datetime):
    offset = timedelta(0)

    @classmethod
    def now(cls, tz=None):
        return datetime.now(tz) + cls.offset


def step(number, _frame):
    SteppedDatetime.offset += timedelta(hours=1 if number == signal.SIGUSR1 else -1)


if __name__ == "__main__":
    base.datetime = SteppedDatetime
    for each in (signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(each, step)
    runpy.run_module("floorline_cli", run_name="__main__")
