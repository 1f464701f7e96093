"""What a machine has sent lately, by which floods are detected. It is kept in memory only."""

from dataclasses import dataclass, field
from datetime import datetime

from floorline_contracts.mqtt import AlarmLevel


@dataclass
class Traffic:
    messages: int = 0  # in the current window
    began_at: datetime | None = None
    first_sent_at: datetime | None = None  # of the window's first event, by the machine's clock
    #: By level, then by id: when each of the latest few urgent alarms was raised.
    alarms: dict[AlarmLevel, dict[str, datetime]] = field(default_factory=dict)
