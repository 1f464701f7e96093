"""The outcomes of a call to the ERP."""

from dataclasses import dataclass, field

from floorline_contracts.base import JsonObject

MAX_TEXT_LENGTH = 1000


@dataclass(frozen=True)
class Accepted:
    """The ERP carried the call out. `facts` and `rows` are its answer, under Floorline's names."""

    facts: JsonObject = field(default_factory=dict)
    transaction_no: str | None = None
    rows: list[JsonObject] = field(default_factory=list)
    truncated: bool = False  # the ERP has more rows than it returned


@dataclass(frozen=True)
class Refused:
    """The ERP said no, and booked nothing."""

    reason: str
    transaction_no: str | None = None


@dataclass(frozen=True)
class Unknown:
    """The ERP may or may not have booked it."""

    reason: str
    transaction_no: str | None = None
    finished: bool = False  # the error came from the ERP itself, so it has stopped working on the call
    may_still_start: bool = False  # hook-runner did not answer, and may send it until the call's deadline


@dataclass(frozen=True)
class Down:
    """An outage: nothing was booked, and any other call would fail too."""

    reason: str
    credentials: bool = False  # the ERP rejects the credentials
    intercepted: bool = False  # a firewall or a proxy answered, perhaps because of this call's content


CallOutcome = Accepted | Refused | Unknown | Down


@dataclass(frozen=True)
class Up:
    """The outcome of a ping that found nothing wrong."""

    signed_in: bool  # false if the ping could not show that the ERP accepts the credentials


def outage_in(ping: Up | Unknown | Down) -> Down | None:
    """Counts any doubt as an outage."""
    if isinstance(ping, Unknown):
        return Down(ping.reason)
    return ping if isinstance(ping, Down) else None


def text_of(value: object) -> str | None:
    """A value from the ERP's answer as trimmed text of bounded length, or None if it is empty."""
    return None if value is None else str(value).strip()[:MAX_TEXT_LENGTH] or None
