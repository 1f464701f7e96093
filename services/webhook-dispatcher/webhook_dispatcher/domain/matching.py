"""Finds the webhooks that an event matches."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from decimal import Decimal

from floorline_contracts.base import new_id, now
from floorline_contracts.facets import Facet
from webhook_dispatcher.domain.alerts import ALERT_KIND
from webhook_dispatcher.domain.messages import WebhookMessage
from webhook_dispatcher.domain.rules import Condition, Normalized, normalize
from webhook_dispatcher.domain.variables import Variables
from webhook_dispatcher.domain.webhooks import WebhookConfig

_ALERT_SUBJECT = f"metadata.{Facet.WEBHOOK_ID}"
_EPOCH = datetime.fromtimestamp(0, UTC)


class WebhookMatcher:
    """One revision of a webhook, reduced to what decides which events it gets and in which order."""

    def __init__(
        self, webhook_id: str, revision: int, config: WebhookConfig, *, paused: bool = False
    ) -> None:
        self.paused = paused
        self.id = webhook_id
        self.revision = revision
        self.events = set(config.events)
        self.conditions = [Condition(rule) for rule in config.rules]
        self._order_by = config.order_by

    def matches(self, variables: Variables) -> bool:
        return not self._is_own_alert(variables) and all(
            condition.matches(variables.get(condition.variable)) for condition in self.conditions
        )

    def message_for(self, variables: Variables) -> WebhookMessage:
        key = None if self._order_by is None else _order_key(normalize(variables.get(self._order_by)))
        return WebhookMessage(new_id("msg"), key, now(), variables.event)

    def _is_own_alert(self, variables: Variables) -> bool:
        """A webhook gets no event about its own alert: that would fail too, and raise the next, in a loop."""
        return variables.data.get("type") == ALERT_KIND and variables.get(_ALERT_SUBJECT) == self.id


def _order_key(value: Normalized | None) -> str:
    """Equal values get the same key. A collision of unequal ones costs concurrency, but keeps the order."""
    if isinstance(value, Decimal):
        return str(value.normalize() or 0)
    if isinstance(value, datetime):
        return str(value - _EPOCH)
    return (value or "")[:200]


_ByValue = dict[Normalized | None, list[WebhookMatcher]]


class WebhookIndex:
    """A company's webhooks, indexed so that an event is tested only against those that it could match.

    Each is indexed by event type and, if it has `=` or `in` rules, by the values of the most selective.
    """

    def __init__(self, matchers: Sequence[WebhookMatcher]) -> None:
        self.matchers = {matcher.id: matcher for matcher in matchers}
        self._by_type: defaultdict[str, list[WebhookMatcher]] = defaultdict(list)
        self._by_type_and_variable: defaultdict[str, dict[str, _ByValue]] = defaultdict(dict)
        equalities = [[c for c in matcher.conditions if c.is_equality] for matcher in matchers]
        uses = Counter((c.variable, option) for own in equalities for c in own for option in c.options)
        for matcher, own in zip(matchers, equalities, strict=True):
            most_selective = min(own, key=lambda c: max(uses[c.variable, o] for o in c.options), default=None)
            for event_type in matcher.events:
                self._add(matcher, event_type, most_selective)

    def has_type(self, event_type: str) -> bool:
        return event_type in self._by_type or event_type in self._by_type_and_variable

    def candidates(self, variables: Variables) -> Iterator[WebhookMatcher]:
        yield from self._by_type.get(variables.event.type, ())
        for variable, by_value in self._by_type_and_variable.get(variables.event.type, {}).items():
            yield from by_value.get(normalize(variables.get(variable)), ())

    def matching(self, variables: Variables) -> list[WebhookMatcher]:
        return [matcher for matcher in self.candidates(variables) if matcher.matches(variables)]

    def _add(self, matcher: WebhookMatcher, event_type: str, equality: Condition | None) -> None:
        if equality is None:
            self._by_type[event_type].append(matcher)
            return
        by_value = self._by_type_and_variable[event_type].setdefault(equality.variable, {})
        for option in equality.options:
            by_value.setdefault(option, []).append(matcher)
