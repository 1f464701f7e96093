"""The part of a machine's document that says what the production log has been told of its mode."""

from datetime import datetime

from floorline_contracts.mqtt import ReportedMode
from line_gateway.domain.state.document import Document


class ModeEvent(Document, kw_only=True):
    """A machine's latest `mode` event."""

    boot_id: str
    seq: int
    mode: ReportedMode
    reason: str | None


class UnknownSpan(Document, kw_only=True):
    last_heard_at: datetime
    start: datetime
    end: datetime | None = None


class ModeHistory(Document, kw_only=True):
    """Its times are when things happened, not when their messages came."""

    mode: ReportedMode = "unknown"  # of the change with the latest time
    since: datetime | None = None
    has_reason: bool = False
    heard_at: datetime | None = None  # the machine's latest sign of life
    replaying: bool = False  # that sign was a buffered event of a machine that sends `mode` events
    reported: ModeEvent | None = None
    unknown: UnknownSpan | None = None  # the latest, until a buffered event has corrected it
