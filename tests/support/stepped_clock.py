"""A wall clock that a test can set, for the processes that follow it. The host's clock is never touched.

python -m tests.support.stepped_clock FILE ARGUMENTS…  runs `floorline ARGUMENTS…` on it.
"""

import mmap
import runpy
import sys
from datetime import datetime, timedelta
from pathlib import Path

from floorline_contracts import base


class SteppedClock:
    """Its offset is in a mapped file, so a step reaches every process at once, frozen and later ones too."""

    def __init__(self, path):
        self.path = path
        if not path.exists():
            path.write_bytes(bytes(8))
        with path.open("r+b") as file:
            self._offset_sec = memoryview(mmap.mmap(file.fileno(), 8)).cast("q")

    @property
    def offset(self):
        return timedelta(seconds=self._offset_sec[0])

    def step(self, by):
        self._offset_sec[0] += int(by.total_seconds())

    def command(self, *arguments):
        return [sys.executable, "-m", "tests.support.stepped_clock", self.path, *arguments]

    def follow(self):
        """Makes it this process's clock."""
        clock = self

        class SteppedDatetime(datetime):
            @classmethod
            def now(cls, tz=None):
                return datetime.now(tz) + clock.offset

        base.datetime = SteppedDatetime


if __name__ == "__main__":
    SteppedClock(Path(sys.argv.pop(1))).follow()
    runpy.run_module("floorline_cli", run_name="__main__")
