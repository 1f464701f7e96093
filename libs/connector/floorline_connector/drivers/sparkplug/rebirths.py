"""Rate-limits rebirth requests, each of which makes an edge node send all its metrics to every host."""

import math
from dataclasses import dataclass, field
from functools import cache

from floorline_contracts.plc_addresses import Endpoint

#: The least time between two requests, so that the machines of one node share them when they start together.
SPACING_SEC = 0.5
#: How long a device that a rebirth did not announce causes no further request.
MISSING_DEVICE_PAUSE_SEC = 30


@dataclass
class RebirthHistory:
    """Times are monotonic."""

    requested_at: float = -math.inf
    device_missing_at: dict[str | None, float] = field(default_factory=dict)

    def is_paused(self, device: str | None, now: float) -> bool:
        return now - self.device_missing_at.get(device, -math.inf) < MISSING_DEVICE_PAUSE_SEC

    def delay(self, now: float) -> float:
        return max(0, self.requested_at + SPACING_SEC - now)


@cache
def rebirth_history(broker: Endpoint, group: str, node: str) -> RebirthHistory:
    """All drivers of one node share it, and it outlives them, since each attempt makes a new driver."""
    return RebirthHistory()
