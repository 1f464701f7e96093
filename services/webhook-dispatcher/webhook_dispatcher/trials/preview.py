"""Evaluates a draft's rules and payload against one event."""

from itertools import islice

from floorline_runtime.problems import Invalid
from webhook_dispatcher.domain.payloads.syntax import find_syntax_problem
from webhook_dispatcher.domain.payloads.template import (
    BodyTooLarge,
    PayloadTemplate,
    body_of,
    content_type_of,
)
from webhook_dispatcher.domain.rules import Condition
from webhook_dispatcher.domain.variables import Variables
from webhook_dispatcher.trials.models import Preview, RuleResult, WebhookDraft

_MAX_VARIABLES = 1000


def preview(draft: WebhookDraft, variables: Variables) -> Preview:
    template = PayloadTemplate.of(draft.payload)
    try:
        body = body_of(variables.event, template)
    except BodyTooLarge as error:
        raise Invalid(f"payload.template: {error}", field="payload.template") from None
    results = []
    for rule in draft.rules:
        actual = variables.get(rule.variable)
        results.append(RuleResult(**dict(rule), actual=actual, holds=Condition(rule).matches(actual)))
    used = [*(rule.variable for rule in draft.rules), *(template.paths if template else ())]
    return Preview(
        matches=all(result.holds for result in results),
        rules=results,
        content_type=content_type_of(draft.payload),
        body=body.decode(),
        flaw=find_syntax_problem(body, draft.payload.formatter) if draft.payload else None,
        missing=[path for path in dict.fromkeys(used) if variables.get(path) is None],
        variables=dict(islice(variables, _MAX_VARIABLES)),
    )
