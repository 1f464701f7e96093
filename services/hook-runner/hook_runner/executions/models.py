"""An execution as it is stored and as the API shows it."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from floorline_contracts.base import JsonObject, Key, Model
from floorline_runtime.db.paging import Correlated
from hook_runner.domain.hook_results import HookOutcome

TAG = "transaction_hook"
ERP_TAG = "erp_connection"

ErpOutcome = Literal[
    "booked", "refused", "not_reached", "unconfirmed", "found", "not_found", "cannot_tell", "ok"
]
ExecutionOutcome = Literal[HookOutcome, ErpOutcome]

Level = Literal["debug", "log", "info", "warn", "error"]


class ConsoleLine(Model):
    level: Level
    text: str


class Effect(Model):
    """Something that a script did outside itself or, in a trial, would have done."""

    kind: Literal["email", "http"]
    summary: str = Field(examples=["POST https://mes.example.com/scrap: 200"])
    body: str | None = Field(None, description="The start of what would have been sent; in trials only")


class Execution(Model):
    id: str
    tag: str
    event: str
    ref: str
    attempt: int
    test: bool
    hook_id: str | None = Field(description="Null for an ERP script, and for a hook that was not saved")
    hook_number: int | None
    script_id: str | None
    script_name: str
    script_version: int | None
    outcome: ExecutionOutcome = Field(description="`done` is an after hook that did not fail")
    input: JsonObject = Field(description="What the script was given")
    console: list[ConsoleLine]
    output: Any = Field(description="What it returned")
    error: str | None
    effects: list[Effect]
    duration_ms: int
    correlation_id: str | None
    created_at: datetime


class ExecutionFilter(Correlated):
    ref: Key | None = Field(None, description="`write:ID` or `plex_move:ID`")
    script_id: Key | None = None
    hook_id: Key | None = None
    tag: Key | None = None
    outcome: ExecutionOutcome | None = None
    test: bool | None = None
