"""The request and response bodies of tests and trials."""

from typing import Literal, Self

from pydantic import Field, model_validator

from floorline_contracts.base import Input, JsonObject, Model, Name
from floorline_contracts.hooks import Transaction
from hook_runner.domain.config import When
from hook_runner.domain.hook_results import HookOutcome
from hook_runner.executions.models import ConsoleLine, Effect, Execution
from hook_runner.hooks.models import DEFAULT_LIMIT_SEC, HookTimeLimit
from hook_runner.scripts import models as script_models
from hook_runner.scripts.models import ScriptTimeLimit, Source


class Draft(Input):
    """A hook as it stands in an editor, with a saved script or with the source of one."""

    transaction: Transaction
    when: When
    script_id: Name | None = None
    source: Source | None = None
    time_limit_sec: HookTimeLimit = DEFAULT_LIMIT_SEC
    script_time_limit_sec: ScriptTimeLimit = script_models.DEFAULT_LIMIT_SEC  # for a `source`

    @model_validator(mode="after")
    def _has_one_script(self) -> Self:
        if (self.script_id is None) == (self.source is None):
            raise ValueError("give either a scriptId or a source")
        return self


class Last(Input):
    last: int = Field(100, ge=1, le=1000, description="How many of the latest writes or moves to try it on")


class DraftTrial(Draft, Last):
    pass


class ExplainedResult(Model):
    outcome: HookOutcome
    result: str = Field(description="What the script answered, for people")
    patch: JsonObject = Field(description="The fields that it would change")
    reason: str | None = Field(description="Why it would stop the write")


class HookTest(ExplainedResult, Execution):
    """The test's execution, and what its answer would do."""

    outcome: HookOutcome
    built_from: Literal["latest", "sample"]


class ErpDraft(Input):
    """An ERP script as it stands in an editor. Its `book` cannot be tested, since that would book."""

    source: Source
    function: Literal["find", "check"]
    transaction: Transaction = Field("shop_floor.scrap", description="The kind whose latest `find` looks for")


class ErpScriptTest(Execution):
    result: str = Field(description="What the script answered, for people")
    built_from: Literal["latest", "sample"] | None = Field(description="Null for `check`")


class TrialRun(ExplainedResult):
    ref: str
    request: JsonObject
    error: str | None
    console: list[ConsoleLine] = Field(description="Its first lines")
    effects: list[Effect]


class Trial(Model):
    tried: int
    untried: int = Field(description="How many were left when the trial's time ran out")
    outcomes: dict[HookOutcome, int]
    runs: list[TrialRun] = Field(description="Newest first")
