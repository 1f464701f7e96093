"""The four outcomes of a call to Plex."""

from dataclasses import dataclass, field

from floorline_contracts.base import JsonObject

MAX_TEXT_LENGTH = 1000


@dataclass(frozen=True)
class Accepted:
    """Plex carried the call out. `facts` and `rows` are its answer, under Floorline's names."""

    facts: JsonObject = field(default_factory=dict)
    transaction_no: str | None = None
    rows: list[JsonObject] = field(default_factory=list)
    truncated: bool = False  # Plex has more rows than it returned


@dataclass(frozen=True)
class Refused:
    """Plex said no, and booked nothing."""

    reason: str
    transaction_no: str | None = None


@dataclass(frozen=True)
class Unknown:
    """Plex may or may not have booked it."""

    reason: str
    transaction_no: str | None = None
    finished: bool = False  # the error came from Plex itself, so it has stopped working on the call


@dataclass(frozen=True)
class Down:
    """An outage: nothing was booked, and any other call would fail too."""

    reason: str
    credentials: bool = False  # Plex rejects the user name or password


CallOutcome = Accepted | Refused | Unknown | Down


def text_of(value: object) -> str | None:
    """A value from Plex's answer as trimmed text of bounded length, or None if it is empty."""
    return None if value is None else str(value).strip()[:MAX_TEXT_LENGTH] or None
