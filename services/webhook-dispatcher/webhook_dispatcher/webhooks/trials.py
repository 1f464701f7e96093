"""Two ways to try a webhook out: a preview that sends nothing, and a test that really calls."""

from dataclasses import replace
from itertools import islice
from typing import Any, Self

from fastapi import APIRouter
from pydantic import Field, model_validator

from floorline_contracts.base import Input, JsonObject, Model, Name, new_id, now
from floorline_runtime.db.database import Database
from floorline_runtime.http.access import Integrator
from floorline_runtime.http.routing import api_router
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.problems import Invalid
from webhook_dispatcher.delivery.sender import Sender
from webhook_dispatcher.entities import links
from webhook_dispatcher.events import catalog
from webhook_dispatcher.events import store as events
from webhook_dispatcher.events.catalog import KnownType
from webhook_dispatcher.events.models import Arrival, Data
from webhook_dispatcher.events.variables import Variables, freeze
from webhook_dispatcher.messages import log
from webhook_dispatcher.messages.models import LogEntry
from webhook_dispatcher.payloads.flaws import Flaw, flaw_in
from webhook_dispatcher.payloads.template import BodyTooLarge, Payload, Template, body_of, content_type_of
from webhook_dispatcher.webhooks.rules import Condition, Rule
from webhook_dispatcher.webhooks.store import Webhooks

_MOST_VARIABLES = 1000


class Draft(Input):
    """Give `type` to try the draft on that type's sample, or `eventId` to try it on a recent event."""

    type: KnownType | None = None
    event_id: Name | None = None
    data: Data | None = Field(None, description="With `type`: used in place of the sample")
    rules: list[Rule] = Field([], max_length=50)
    payload: Payload | None = None

    @model_validator(mode="after")
    def _names_one_event(self) -> Self:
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
    flaw: Flaw | None = Field(description="Where the JSON or XML is not well formed")
    missing: list[str] = Field(description="Variables of the draft for which the event has no value")
    variables: JsonObject = Field(description="The event's variables and values, with its entities opened")


class TestCall(Input):
    type: KnownType | None = Field(None, description="Sends that type's sample in place of `webhook.test`")


def preview(draft: Draft, variables: Variables) -> Preview:
    template = Template.of(draft.payload)
    try:
        body = body_of(variables.event, template)
    except BodyTooLarge as error:
        raise Invalid(f"payload.template: {error}", field="payload.template") from None
    results = []
    for rule in draft.rules:
        actual = variables.get(rule.variable)
        results.append(RuleResult(**dict(rule), actual=actual, holds=Condition(rule).holds(actual)))
    used = [*(rule.variable for rule in draft.rules), *(template.paths if template else ())]
    return Preview(
        matches=all(result.holds for result in results),
        rules=results,
        content_type=content_type_of(draft.payload),
        body=body.decode(),
        flaw=flaw_in(body, draft.payload.formatter) if draft.payload else None,
        missing=[path for path in dict.fromkeys(used) if variables.get(path) is None],
        variables=dict(islice(variables, _MOST_VARIABLES)),
    )


def routes(db: Database, webhooks: Webhooks, outbound: Outbound) -> APIRouter:
    api = api_router("Webhooks")

    async def made_up(company_id: str, event_type: str, data: JsonObject | None = None) -> Variables:
        event_id = new_id("test")
        data = catalog.entry(event_type).sample if data is None else data
        [linked] = await links.gather(db, company_id, [data])
        return freeze(Arrival(company_id, event_id, event_type, now(), "test", event_id, data), linked)

    async def recent(company_id: str, event_id: str) -> Variables:
        e = await events.read(db, company_id, event_id)
        return freeze(
            Arrival(company_id, e.id, e.type, e.timestamp, e.source, e.correlation_id, e.data), e.linked
        )

    @api.post("/api/webhooks/preview")
    async def preview_draft(caller: Integrator, draft: Draft) -> Preview:
        """Shows whether rules match and what a payload becomes. Nothing is saved or sent."""
        if draft.type:
            return preview(draft, await made_up(caller.company_id, draft.type, draft.data))
        return preview(draft, await recent(caller.company_id, draft.event_id or ""))

    @api.post("/api/webhooks/{webhook_id}/test")
    async def send_test(caller: Integrator, webhook_id: str, body: TestCall) -> LogEntry:
        """Calls the receiver once, now, past the rules, the queue and any pause, and gives the result."""
        webhook = await webhooks.owned(db, caller.company_id, webhook_id)
        sample = await made_up(caller.company_id, body.type or webhook.setup.events[0])
        # Under its real type, a sample could be taken for something that happened.
        event = replace(sample.event, type=body.type or "webhook.test")
        answer = await Sender(webhook, outbound).send(event, sequence=None)
        async with db.transaction() as tx:
            await events.add(tx, caller.company_id, [event], matched={event.id})
            entry_id = await log.add_test(tx, webhook, event.id, answer)
        return await log.read(db, caller.company_id, entry_id)

    return api
