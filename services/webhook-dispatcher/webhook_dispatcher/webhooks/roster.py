"""A company's webhooks, indexed so that an event is tried only against those it could match."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from decimal import Decimal

from floorline_contracts.base import new_id, now
from floorline_runtime.db.database import Tx
from webhook_dispatcher.events.variables import Variables
from webhook_dispatcher.messages.models import Message
from webhook_dispatcher.webhooks.models import TROUBLE_ROW, Setup
from webhook_dispatcher.webhooks.rules import Condition, Meaning, meaning

_LOCK = """
INSERT INTO rosters (company_id) VALUES ($1)
ON CONFLICT (company_id) DO UPDATE SET revision = rosters.revision
RETURNING revision, has_entities
"""

_CHANGED_SINCE = """
SELECT id, revision, paused_at IS NOT NULL, CASE WHEN revision > $2 THEN setup END
FROM webhooks WHERE company_id = $1
"""

_EPOCH = datetime.fromtimestamp(0, UTC)


class Subscriber:
    def __init__(self, webhook_id: str, revision: int, setup: Setup, *, paused: bool = False) -> None:
        self.paused = paused
        self.id = webhook_id
        self.revision = revision
        self.events = set(setup.events)
        self.conditions = [Condition(rule) for rule in setup.rules]
        self._order_by = setup.order_by

    def wants(self, variables: Variables) -> bool:
        return not self._is_about_itself(variables) and all(
            condition.holds(variables.get(condition.variable)) for condition in self.conditions
        )

    def message_for(self, variables: Variables) -> Message:
        key = None if self._order_by is None else _order_key(meaning(variables.get(self._order_by)))
        return Message(new_id("msg"), key, now(), variables.event)

    def _is_about_itself(self, variables: Variables) -> bool:
        """News of its own row would fail like the rest, and raise the next row, without end."""
        return variables.data.get("type") == TROUBLE_ROW and variables.get("metadata.webhookId") == self.id


def _order_key(value: Meaning | None) -> str:
    """Equal values get one key. Unequal ones that share a key lose some speed, and no order."""
    if isinstance(value, Decimal):
        return str(value.normalize() or 0)
    if isinstance(value, datetime):
        return str(value - _EPOCH)
    return (value or "")[:200]


class Roster:
    """A webhook with an `=` or `in` rule is filed under the values of its most telling one."""

    def __init__(self, revision: int, subscribers: Sequence[Subscriber]) -> None:
        self.revision = revision
        self.subscribers = {subscriber.id: subscriber for subscriber in subscribers}
        self._unfiled: defaultdict[str, list[Subscriber]] = defaultdict(list)
        self._filed: defaultdict[str, dict[str, dict[Meaning | None, list[Subscriber]]]] = defaultdict(dict)
        equalities = [[c for c in subscriber.conditions if c.is_equality] for subscriber in subscribers]
        sharers = Counter((c.variable, option) for own in equalities for c in own for option in c.options)
        for subscriber, own in zip(subscribers, equalities, strict=True):
            telling = min(own, key=lambda c: max(sharers[c.variable, o] for o in c.options), default=None)
            for event_type in subscriber.events:
                self._file(subscriber, event_type, telling)

    def candidates(self, variables: Variables) -> Iterator[Subscriber]:
        yield from self._unfiled.get(variables.event.type, ())
        for variable, by_value in self._filed.get(variables.event.type, {}).items():
            yield from by_value.get(meaning(variables.get(variable)), ())

    def matching(self, variables: Variables) -> list[Subscriber]:
        return [subscriber for subscriber in self.candidates(variables) if subscriber.wants(variables)]

    def _file(self, subscriber: Subscriber, event_type: str, under: Condition | None) -> None:
        if under is None:
            self._unfiled[event_type].append(subscriber)
            return
        by_value = self._filed[event_type].setdefault(under.variable, {})
        for option in under.options:
            by_value.setdefault(option, []).append(subscriber)


async def lock_roster(tx: Tx, company_id: str) -> tuple[int, bool]:
    """Until the transaction ends, nobody else queues a message or changes a webhook of the company."""
    [(revision, has_entities)] = await tx.rows(_LOCK, company_id)
    return revision, has_entities


class Rosters:
    def __init__(self) -> None:
        self._cached: dict[str, Roster] = {}

    async def lock(self, tx: Tx, company_id: str) -> tuple[Roster, bool]:
        """The roster, which stands until the transaction ends, and whether the company has entities."""
        revision, has_entities = await lock_roster(tx, company_id)
        roster = self._cached.get(company_id) or Roster(0, [])
        if roster.revision != revision:
            rows = await tx.rows(_CHANGED_SINCE, company_id, roster.revision)
            subscribers = [
                Subscriber(webhook_id, changed, Setup.model_validate(setup), paused=paused)
                if setup
                else roster.subscribers[webhook_id]
                for webhook_id, changed, paused, setup in rows
            ]
            roster = self._cached[company_id] = Roster(revision, subscribers)
        return roster, has_entities
