"""Decides which connector serves a line. Only one may, or its machines' parts would be counted twice."""

from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True)
class Claimant:
    """A connector that serves a line, or asks to."""

    id: str
    #: The credentials of a box. None for the built-in connector.
    token_id: str | None


@dataclass(frozen=True)
class LineClaim:
    holder: Claimant | None
    holder_silent_for: timedelta
    #: The line's valid credentials for a box, if it has any.
    token_id: str | None

    @property
    def is_on_a_box(self) -> bool:
        """New credentials leave a line with the built-in connector until a box has used some."""
        return bool(self.token_id and self.holder and self.holder.token_id)


def may_serve(claim: LineClaim, asking: Claimant, connected_for: timedelta, silence: timedelta) -> bool:
    """Whether `asking` keeps the line or takes it over. Its credentials are known to be valid.

    Between connectors with the same credentials, the holder loses the line only by being silent while the
    other was heard. Otherwise the first to return from a common outage would cost the holder its spool.
    """
    holder = claim.holder
    if holder is None or holder.id == asking.id:
        return True
    if holder.token_id != asking.token_id:
        return asking.token_id is not None or not claim.is_on_a_box
    return min(claim.holder_silent_for, connected_for) >= silence
