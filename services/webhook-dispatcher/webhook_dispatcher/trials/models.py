"""The requests and responses of previews and tests."""

from typing import Any, Self

from pydantic import Field, model_validator

from floorline_contracts.base import Input, JsonObject, Model, Name
from webhook_dispatcher.domain.catalog import KnownType
from webhook_dispatcher.domain.payloads.syntax import SyntaxProblem
from webhook_dispatcher.domain.payloads.template import Payload
from webhook_dispatcher.domain.rules import Rule
from webhook_dispatcher.events.models import Data


class WebhookDraft(Input):
    """Give `type` to try the draft on that type's sample, or `eventId` to try it on a recent event."""

    type: KnownType | None = None
    event_id: Name | None = None
    data: Data | None = Field(None, description="With `type`: used in place of the sample")
    rules: list[Rule] = Field([], max_length=50)
    payload: Payload | None = None

    @model_validator(mode="after")
    def _check_one_event(self) -> Self:
        if bool(self.type) == bool(self.event_id) or (self.event_id and self.data is not None):
            raise ValueError("give either `type`, with or without `data`, or `eventId`")
        return self


class RuleResult(Rule):
    actual: Any
    holds: bool


class Preview(Model):
    matches: bool
    rules: list[RuleResult]
    content_type: str
    body: str
    flaw: SyntaxProblem | None = Field(description="Where the JSON or XML is not well formed")
    missing: list[str] = Field(description="Variables of the draft for which the event has no value")
    variables: JsonObject = Field(description="The event's variables and values, with its entities opened")


class TestCall(Input):
    type: KnownType | None = Field(None, description="Sends that type's sample in place of `webhook.test`")
