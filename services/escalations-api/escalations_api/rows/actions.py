"""What can be asked of a row, and what comes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from escalations_api.rows.models import Happening, StoredRow
from floorline_contracts.base import JsonObject
from floorline_contracts.escalations import NewItem
from floorline_contracts.lines import TraceEntry
from floorline_runtime.identity.caller import Caller


@dataclass(slots=True)
class Park:
    row: StoredRow


@dataclass(slots=True)
class Claim:
    lasts: timedelta
    role: str | None = None


@dataclass(slots=True)
class Release:
    pass


@dataclass(slots=True)
class Reassign:
    role: str


@dataclass(slots=True)
class AddItem:
    item: NewItem


@dataclass(slots=True)
class Amend:
    description: str | None
    metadata: JsonObject
    timeout: str | None
    untimed: bool


@dataclass(slots=True)
class Resolve:
    resolution: JsonObject
    fits_form: bool = False


@dataclass(slots=True)
class Cancel:
    reason: str | None


@dataclass(slots=True)
class CheckTime:
    pass


Action = Park | Claim | Release | Reassign | AddItem | Amend | Resolve | Cancel | CheckTime


@dataclass(slots=True)
class Command:
    """An action on the row with this id or key. With no `caller`, a service states it as a fact."""

    action: Action
    company_id: str
    by: str
    at: datetime
    caller: Caller | None = None
    id: str | None = None
    key: str | None = None


@dataclass(slots=True)
class Change:
    """One line of a row's history, with the row as it left it."""

    row: StoredRow
    what: Happening
    by: str
    at: datetime
    detail: JsonObject = field(default_factory=dict)
    item: NewItem | None = None
    trace: Sequence[TraceEntry] = ()
