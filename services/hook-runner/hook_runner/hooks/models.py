from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from floorline_contracts.base import Changes, Input, Model, Name, Text
from floorline_contracts.hooks import SHARED_LIMIT_SEC, Transaction
from floorline_runtime.db.paging import Paging

When = Literal["before", "after"]

DEFAULT_LIMIT_SEC = 10

Limit = Annotated[int, Field(ge=1, le=SHARED_LIMIT_SEC, description="For before hooks only")]


class NewHook(Input):
    transaction: Transaction
    when: When
    script_id: Name
    note: Text | None = Field(None, description="What the hook is for, so that the next person knows")
    required: bool = Field(True, description="Whether a before hook's failure stops the write")
    time_limit_sec: Limit = DEFAULT_LIMIT_SEC
    enabled: bool = True


class HookChanges(Changes):
    clearable = ("note",)

    transaction: Transaction | None = None
    when: When | None = None
    script_id: Name | None = None
    note: Text | None = None
    required: bool | None = None
    time_limit_sec: Limit | None = None
    enabled: bool | None = None


class HookMove(Input):
    direction: Literal["up", "down"]


class Hook(Model):
    id: str
    number: int = Field(description="What messages call it. It never changes, and is never used again")
    position: int = Field(description="Hooks on one transaction run from the lowest to the highest")
    transaction: Transaction
    when: When
    script_id: str
    note: str | None
    required: bool
    time_limit_sec: int
    enabled: bool
    created_at: datetime


class HookFilter(Paging):
    transaction: Transaction | None = None
    when: When | None = None
    script_id: Name | None = None
