"""An outbox entry: a write or a move, as it is stored."""

from datetime import datetime
from typing import Literal, NamedTuple, Self, get_args

from pydantic import ValidationError

from floorline_contracts.base import JsonObject, Model, explain
from floorline_contracts.phrases import phrase
from floorline_contracts.writes import (
    DEFAULT_ERP_NAME,
    REQUESTS,
    MaterialMoveKind,
    Move,
    MoveKind,
    PlantRule,
    ReadBack,
    State,
    Surface,
    Write,
    WriteKind,
)
from floorline_runtime.problems import Invalid

Kind = WriteKind | MoveKind
Noun = Literal["write", "move"]

_WRITE_KINDS = get_args(WriteKind)
_MATERIAL_MOVE_KINDS = get_args(MaterialMoveKind)


class LaneKey(NamedTuple):
    """Identifies a lane: the queue of one workcenter, container or master unit. Its text is stored."""

    company_id: str
    kind: str
    name: str

    def __str__(self) -> str:
        return "/".join(self)

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*text.split("/", 2))


class Entry(Model):
    """A row of the `entries` table. tables.py explains the less obvious fields."""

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
    base_request: JsonObject | None = None
    hooks_ran: bool = False
    notes: list[str] = []
    result: str = phrase("Queued.")
    approved_by: str | None = None
    broken_rule: PlantRule | None = None
    waived: list[PlantRule] = []
    call_id: str | None = None
    deadline: datetime | None = None
    due_at: datetime | None = None
    erp_name: str = DEFAULT_ERP_NAME
    script_id: str | None = None
    unanswered_finds: int = 0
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

    @property
    def moves_material(self) -> bool:
        return self.kind in _MATERIAL_MOVE_KINDS

    @property
    def is_looked_up(self) -> bool:
        """Whether the ERP is asked about an unknown outcome before a person is. Plex cannot find a write."""
        return self.noun == "move" or self.script_id is not None

    @property
    def may_wait(self) -> bool:
        """Whether its `due_at` can be a pause. Otherwise it is due at once, whatever the clock says."""
        return self.state != "queued" or (self.noun == "move" and self.tries > 1)

    def replace(self, **fields: object) -> Self:
        return self.model_copy(update=fields)

    def to_public(self) -> Write | Move:
        """The entry as the API and events show it."""
        return (Write if self.noun == "write" else Move).model_validate(vars(self))


def validate_request(kind: Kind, request: JsonObject) -> JsonObject:
    """Returns the request with its quantity as a number. Raises a ValueError that names the bad field."""
    try:
        return REQUESTS[kind].model_validate(request, by_name=False).model_dump(exclude_unset=True)
    except ValidationError as error:
        raise ValueError(explain(error)) from None


def require_valid_request(kind: Kind, request: JsonObject) -> JsonObject:
    """`validate_request` for an API call, where a mistake is a 422."""
    try:
        return validate_request(kind, request)
    except ValueError as error:
        raise Invalid(f"request.{error}", field=f"request.{str(error).partition(':')[0]}") from None
