"""How fast the database grows, and when to warn that it nears its limit."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

_DAY = timedelta(days=1)
_SHORTEST_SPAN = timedelta(minutes=30)
#: An open warning closes only when it is this much further away, so that it does not come and go.
_SHARE_MARGIN, _DAYS_MARGIN = 0.05, 1.5


class SizeSample(NamedTuple):
    at: datetime
    total: int
    tables: Mapping[str, int]


class WarningLevel(NamedTuple):
    """It is reached at this share of the limit, or when the limit is this many days away."""

    name: str
    share: float
    days: float
    priority: int


WARNING_LEVELS = (WarningLevel("near", 0.8, 30, 2), WarningLevel("imminent", 0.95, 7, 1))


@dataclass(frozen=True)
class Growth:
    earlier: SizeSample
    latest: SizeSample
    limit: int

    def per_day(self, table: str | None = None) -> float | None:
        """In bytes, of one table or of the whole database. None until the samples are far enough apart."""
        earlier, latest = self.earlier, self.latest
        if (span := latest.at - earlier.at) < _SHORTEST_SPAN:
            return None
        gain = latest.tables[table] - earlier.tables.get(table, 0) if table else latest.total - earlier.total
        return gain / (span / _DAY)

    @property
    def days_left(self) -> float | None:
        """None if it does not grow. A forecast needs a whole day, since one shift or an import misleads."""
        rate = self.per_day()
        if not rate or rate < 0 or self.latest.at - self.earlier.at < _DAY:
            return None
        return max(0, self.limit - self.latest.total) / rate

    def reaches(self, level: WarningLevel) -> bool:
        return self._is_within(level.share, level.days)

    def is_clear_of(self, level: WarningLevel) -> bool:
        return not self._is_within(level.share - _SHARE_MARGIN, level.days * _DAYS_MARGIN)

    def _is_within(self, share: float, days: float) -> bool:
        days_left = self.days_left
        return self.latest.total >= share * self.limit or (days_left is not None and days_left <= days)
