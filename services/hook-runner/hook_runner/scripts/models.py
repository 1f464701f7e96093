"""The request bodies, filters and version records of /api/scripts."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from floorline_contracts.base import Changes, Input, Model, Name
from floorline_runtime.db.paging import Paging

DEFAULT_LIMIT_SEC = 30

Source = Annotated[
    str,
    Field(
        max_length=256 * 1024,
        description="JavaScript that declares `main(context)` for a hook, or `book(context)` for an ERP",
        examples=["function main(context) {\n  return {};\n}"],
    ),
]
ScriptTimeLimit = Annotated[int, Field(ge=1, le=300, description="How long it may take as an after hook")]


class NewScript(Input):
    name: Name
    source: Source
    time_limit_sec: ScriptTimeLimit = DEFAULT_LIMIT_SEC
    active: bool = Field(True, description="Only an active script can be given to a hook")


class ScriptChanges(Changes):
    name: Name | None = None
    source: Source | None = None
    time_limit_sec: ScriptTimeLimit | None = None
    active: bool | None = None


class ScriptVersion(Model):
    script_id: str
    version: int
    source: str
    saved_by: str
    created_at: datetime


class ScriptFilter(Paging):
    active: bool | None = None
