from datetime import datetime
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, AwareDatetime, Field, ValidationError, model_validator

from floorline_contracts.base import Input, JsonObject, Key, Model, Name, PlexKey, Slug, Text, explain
from floorline_contracts.writes import (
    REQUESTS,
    Move,
    MoveKind,
    PlantRule,
    ReadBack,
    State,
    Surface,
    Write,
    WriteKind,
)
from floorline_runtime.db.paging import Correlated

Kind = WriteKind | MoveKind
Noun = Literal["write", "move"]
Ids = Annotated[list[Name], Field(min_length=1, max_length=1000)]

_WRITE_KINDS = get_args(WriteKind)


class Entry(Model):
    """A write or a move, as it is stored. tables.py explains the less obvious fields."""

    id: str
    company_id: str
    seq: int = 0
    lane: str
    subjects: list[str] | None = None
    key: str | None = None
    key_digest: str | None = None
    body_digest: str | None = None
    kind: Kind
    surface: Surface
    submitted_by: str | None = None
    user_name: str = ""
    site_id: str | None = None
    workcenter: str | None = None
    plex_code: str | None = None
    status_key: int | None = None
    event_key: int | None = None
    detail_reason_key: int | None = None
    unit_id: str | None = None
    container: str | None = None
    master_unit: str | None = None
    containers: list[str] | None = None
    material_request: str | None = None
    transport_order: str | None = None
    correlation_id: str
    version: int = 1
    state: State = "queued"
    attempt: int = 1
    tries: int = 1
    request: JsonObject
    hooks_ran: bool = False
    notes: list[str] = []
    result: str = "Queued."
    approved_by: str | None = None
    broken_rule: PlantRule | None = None
    waived: list[PlantRule] = []
    call_id: str | None = None
    deadline: datetime | None = None
    due_at: datetime | None = None
    data_source_id: int | None = None
    transaction_no: str | None = None
    serial_no: str | None = None
    read_back: ReadBack | None = None
    answer: JsonObject | None = None
    created_at: datetime
    updated_at: datetime

    @property
    def noun(self) -> Noun:
        return "write" if self.kind in _WRITE_KINDS else "move"

    def but(self, **fields: object) -> Self:
        return self.model_copy(update=fields)

    def shown(self) -> Write | Move:
        return (Write if self.noun == "write" else Move).model_validate(vars(self))


def checked_request(kind: Kind, request: JsonObject) -> JsonObject:
    """The request with its quantity as a number. Raises ValueError, which names the field."""
    try:
        return REQUESTS[kind].model_validate(request, by_name=False).model_dump(exclude_unset=True)
    except ValidationError as error:
        raise ValueError(explain(error)) from None


class NewWrite(Input):
    kind: WriteKind
    workcenter: Name
    request: JsonObject = Field(
        {},
        description="status: `{description?}`. scrap: `{quantity, reason, container, description?}`."
        " production: `{quantity, containerStatus?, description?}`.",
    )
    status_key: PlexKey | None = None
    event_key: PlexKey | None = None
    detail_reason_key: PlexKey | None = None
    unit_id: Name | None = None
    correlation_id: Key | None = None


def _can_be_listed(serials: list[str]) -> list[str]:
    if len(set(serials)) < len(serials) or any("," in serial for serial in serials):
        raise ValueError("must name each container once, and none with a comma")
    return serials


class NewMove(Input):
    kind: MoveKind
    container: Name | None = None
    master_unit: Name | None = None
    containers: Annotated[Ids, AfterValidator(_can_be_listed)] | None = Field(
        None, description="What a master unit is built from. On its move, it keeps their own moves in order."
    )
    material_request: Name | None = None
    transport_order: Name | None = None
    request: JsonObject = Field({}, description="container_move: `{location}`. master_unit_build: none.")
    workcenter: Name | None = Field(None, description="The workcenter that it serves, which gives its site")
    site_id: Slug | None = None
    correlation_id: Key | None = None

    @model_validator(mode="after")
    def _names_what_moves(self) -> Self:
        if self.kind == "master_unit_build":
            if self.container or not self.containers:
                raise ValueError("a master_unit_build takes `containers`, a list, and no `container`")
        elif bool(self.container) == bool(self.master_unit) or (self.container and self.containers):
            raise ValueError("a container_move takes either `container` or `masterUnit`")
        return self


class Remark(Input):
    note: Text | None = None


class Retry(Remark):
    waive: list[PlantRule] = Field([], max_length=3, description="Plant rules that this attempt may break")


class CorrectedRetry(Retry):
    request: JsonObject | None = Field(None, description="Replaces the request, and undoes its approval")


class ManyRetries(Retry):
    ids: Ids


class Settlement(Remark):
    booked: bool = Field(strict=True, description="Whether you found it in Plex")


class ManySettlements(Settlement):
    ids: Ids


class Skipped(Model):
    id: str
    code: str
    detail: str


class Changed(Model):
    items: list[Write | Move]
    skipped: list[Skipped] = Field(description="Those that were left as they are, each with the reason")


class EntryFilter(Correlated):
    state: list[State | Literal["rejected"]] = Field(
        [], description="May be repeated. `rejected` means stopped, declined or refused."
    )
    workcenter: Name | None = None
    site_id: Slug | None = None
    submitted_by: Name | None = None


class Period(Input):
    since: AwareDatetime | None = Field(None, description="Leaves out those that had finished by then")


class WriteFilter(EntryFilter):
    kind: WriteKind | None = None
    unit_id: Name | None = None
    surface: Surface | None = None


class MoveFilter(EntryFilter):
    kind: MoveKind | None = None
    container: Name | None = None
    master_unit: Name | None = None
    material_request: Name | None = None
    transport_order: Name | None = None


class Step(Model):
    """One thing that happened to a write or a move."""

    id: int
    entry_id: str = Field(description="The write's or move's id")
    kind: Kind
    container: str | None
    master_unit: str | None
    state: State
    attempt: int
    result: str
    by: str
    at: datetime
    correlation_id: str
