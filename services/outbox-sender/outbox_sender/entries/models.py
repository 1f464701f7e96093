"""The bulk bodies, filters and answers of the writes and moves API."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from floorline_contracts.base import Input, JsonObject, Model, Name, Slug, ZonedTime
from floorline_contracts.writes import Move, MoveKind, State, Surface, Write, WriteKind
from floorline_runtime.db.paging import Correlated
from outbox_sender.domain.commands import Attempt, Ids, Retry, Settlement, Sighting
from outbox_sender.domain.entry import Entry, Kind


class CorrectedRetry(Retry, Sighting):
    request: JsonObject | None = Field(None, description="Replaces `baseRequest`, and undoes its approval")


class SingleSettlement(Settlement, Sighting):
    pass


class Selection(Input):
    ids: Ids
    attempts: dict[Name, Attempt] = Field(
        {}, max_length=1000, description="By id, the `attempt` that you saw. Needed for any but the first"
    )

    def sighting_of(self, entry: Entry) -> Sighting:
        return Sighting(attempt=self.attempts.get(entry.id, 1))


class ManyRetries(Retry, Selection):
    pass


class ManySettlements(Settlement, Selection):
    pass


class SkippedEntry(Model):
    id: str
    code: str
    detail: str


class BulkDecision(Model):
    items: list[Write | Move]
    skipped: list[SkippedEntry] = Field(description="Those that were left as they are, each with the reason")


class EntryFilter(Correlated):
    state: list[State | Literal["rejected"]] = Field(
        [], description="May be repeated. `rejected` means stopped, declined or refused."
    )
    workcenter: Name | None = None
    site_id: Slug | None = None
    submitted_by: Name | None = None


class EntryPeriod(Input):
    since: ZonedTime | None = Field(None, description="Leaves out those that had finished by then")


class WriteFilter(EntryFilter):
    kind: WriteKind | None = None
    unit_id: Name | None = None
    approvable: bool = Field(False, description="Only those that await an approval which you may give")
    surface: Surface | None = None


class MoveFilter(EntryFilter):
    kind: MoveKind | None = None
    container: Name | None = None
    master_unit: Name | None = None
    material_request: Name | None = None
    transport_order: Name | None = None


class EntryStep(Model):
    """One thing that happened to a write or a move."""

    id: int
    entry_id: str = Field(description="The write's or move's id")
    kind: Kind
    container: str | None
    master_unit: str | None
    state: State
    attempt: int
    request: JsonObject | None = Field(description="As it was then. Null in a step that release 0.1.0 stored")
    result: str
    by: str
    at: datetime
    correlation_id: str
