"""The request bodies and filters of /api/hooks."""

from typing import Annotated, Literal

from pydantic import Field

from floorline_contracts.base import Changes, Input, Name, Text
from floorline_contracts.hooks import SHARED_LIMIT_SEC, Transaction
from floorline_runtime.db.paging import Paging
from hook_runner.domain.config import When

DEFAULT_LIMIT_SEC = 10

HookTimeLimit = Annotated[int, Field(ge=1, le=SHARED_LIMIT_SEC, description="For before hooks only")]


class NewHook(Input):
    transaction: Transaction
    when: When
    script_id: Name
    note: Text | None = Field(None, description="What the hook is for, so that the next person knows")
    required: bool = Field(True, description="Whether a before hook's failure stops the write")
    time_limit_sec: HookTimeLimit = DEFAULT_LIMIT_SEC
    enabled: bool = True


class HookChanges(Changes):
    clearable = ("note",)

    transaction: Transaction | None = None
    when: When | None = None
    script_id: Name | None = None
    note: Text | None = None
    required: bool | None = None
    time_limit_sec: HookTimeLimit | None = None
    enabled: bool | None = None


class HookMove(Input):
    direction: Literal["up", "down"]


class HookFilter(Paging):
    transaction: Transaction | None = None
    when: When | None = None
    script_id: Name | None = None
