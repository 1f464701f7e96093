"""Watches the connector of every line that has a source, and raises an alert for one that is not working."""

import math
import time
from datetime import timedelta

from prometheus_client import Gauge

from floorline_runtime.runtime import Runtime
from line_gateway.sources import alerts, claims
from line_gateway.sources.claims import ConnectorLine

_SET_TROUBLE = """
UPDATE connector_lines SET trouble = $2 WHERE line = $1 AND trouble IS DISTINCT FROM $2 RETURNING true
"""


def _trouble_of(line: ConnectorLine, silence: timedelta) -> str | None:
    if not line.has_sources:
        return None
    if line.silent_for < silence:
        return line.problem and f"The connector runs on {line.host}. {line.problem}"
    if line.host:
        return f"The connector on {line.host} has fallen silent. Check that it runs, and its network."
    return "No connector serves the line. Start the built-in one, or `floorline connect` on a box."


class ConnectorMonitor:
    def __init__(self, runtime: Runtime, silence: timedelta) -> None:
        self.every_sec = min(5, silence.total_seconds() / 6)
        self._db = runtime.db
        self._alerts = runtime.alerts
        self._silence = silence
        self._watching_since = self._checked_at = -math.inf
        self._lines = Gauge(
            "floorline_connector_lines",
            "Lines with a source, by whether their connector works",
            ["state"],
            registry=runtime.health.registry,
        )

    async def check(self) -> None:
        lines = await claims.read_in_use(self._db)
        watched_for = self._note_check()
        down = 0
        for line in lines:
            trouble = _trouble_of(line, self._silence)
            if trouble and min(watched_for, line.unchanged_for) < self._silence:
                trouble = line.trouble
            down += trouble is not None
            if trouble != line.trouble:
                async with self._db.transaction() as tx:
                    if await tx.value(_SET_TROUBLE, line.line, trouble):
                        await alerts.report_trouble(self._alerts, tx, line.line, trouble, line.seen_at)
        self._lines.labels("down").set(down)
        self._lines.labels("working").set(sum(line.has_sources for line in lines) - down)

    def _note_check(self) -> timedelta:
        """Returns how long checks have run without a break. No connector is heard during our own outage."""
        checked_at = time.monotonic()
        if checked_at - self._checked_at > self.every_sec + self._silence.total_seconds() / 2:
            self._watching_since = checked_at
        self._checked_at = checked_at
        return timedelta(seconds=checked_at - self._watching_since)
