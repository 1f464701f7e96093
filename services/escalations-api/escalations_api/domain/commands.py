"""The actions that can be taken on an escalation, and the record of a change that one makes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from escalations_api.domain import journal
from escalations_api.domain.escalation import HistoryAction, StoredEscalation
from floorline_contracts.base import JsonObject
from floorline_contracts.escalations import NewItem
from floorline_contracts.lines import LadderRules, TraceEntry
from floorline_runtime.identity.caller import Caller


@dataclass(slots=True)
class Create:
    escalation: StoredEscalation


@dataclass(slots=True)
class Claim:
    duration: timedelta
    only_on_role: str | None = None  # if the escalation has left this role, the claim does nothing


@dataclass(slots=True)
class TakeOver:
    """Moves a person's claim to the caller."""

    holder: str  # as the caller saw it, so that a stale screen takes nothing from somebody else
    duration: timedelta
    supervisor_role: str


@dataclass(slots=True)
class Release:
    only_claimant_id: str | None = None  # if somebody else has the claim by then, it stays
    reason: str | None = None


@dataclass(slots=True)
class Reassign:
    role: str


@dataclass(slots=True)
class AddItem:
    item: NewItem
    trace_logged: bool = False  # its `trace` is a copy of facts that the log gets by another way


@dataclass(slots=True)
class Amend:
    description: str | None
    metadata: JsonObject
    timeout: str | None
    remove_timeout: bool


@dataclass(slots=True)
class Resolve:
    resolution: JsonObject
    form_checked: bool = False  # the resolution has passed the escalation's `form_schema`
    supersedes: bool = False  # an earlier answer that is only saved will not be carried out


@dataclass(slots=True)
class RecordOutcome:
    carried_out: bool


@dataclass(slots=True)
class Cancel:
    reason: str | None


@dataclass(slots=True)
class ChangeLadder:
    rules: LadderRules


@dataclass(slots=True)
class ApplyDeadlines:
    """Expires it, ends its claim, reassigns it or takes its ladder's next step, if the time has come."""


EscalationAction = (
    Create
    | Claim
    | TakeOver
    | Release
    | Reassign
    | AddItem
    | Amend
    | Resolve
    | RecordOutcome
    | Cancel
    | ChangeLadder
    | ApplyDeadlines
)


@dataclass(slots=True)
class EscalationCommand:
    """An action on the escalation with this id or key.

    A command with no `caller` comes from a service, and is not checked against grants, claims or forms.
    """

    action: EscalationAction
    company_id: str
    by: str
    at: datetime
    caller: Caller | None = None
    id: str | None = None
    key: str | None = None


@dataclass(slots=True)
class EscalationChange:
    """One entry for an escalation's history, with the escalation as it is after that change."""

    escalation: StoredEscalation
    action: HistoryAction
    by: str
    at: datetime
    detail: JsonObject = field(default_factory=dict)
    item: NewItem | None = None
    trace: Sequence[TraceEntry] = ()  # the entries that it adds to the production log
    by_user: bool = False  # set for the changes that can have a `trace` or a resolution
    visible: bool = True  # false if it changes nothing that a stream shows

    def write_to_journal(self, before: StoredEscalation) -> None:
        """Gives `escalation` the journal of its previous state, with this entry if that fits."""
        item = (self.item.payload, self.item.metadata) if self.item else None
        entry = journal.JournalEntry(self.action, self.by, self.at, self.detail, item)
        longer = None if before.journal_full else journal.extended(before.journal, entry)
        self.escalation.journal, self.escalation.journal_full = longer or before.journal, longer is None
