"""Accepts events: snapshots their entities, stores them, and queues a message for each matching webhook."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain

from floorline_contracts.exact_json import dumps, loads
from floorline_runtime.bus.handlers import parse_event
from floorline_runtime.config_cache import ConfigCache
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.db.group_commit import GroupCommit
from webhook_dispatcher.domain import catalog
from webhook_dispatcher.domain.bundles import BusEvent
from webhook_dispatcher.domain.events import IncomingEvent
from webhook_dispatcher.domain.matching import WebhookIndex, WebhookMatcher
from webhook_dispatcher.domain.messages import WebhookMessage
from webhook_dispatcher.domain.variables import Variables, snapshot
from webhook_dispatcher.entities import store as entity_store
from webhook_dispatcher.events import bundles
from webhook_dispatcher.events import store as event_store
from webhook_dispatcher.ingest.config import load_ingest_config
from webhook_dispatcher.metrics import DispatcherMetrics
from webhook_dispatcher.queues import store as queue_store

#: Called after the commit with a webhook's id, the revision at which it matched, and its new messages.
OnQueued = Callable[[str, int, list[WebhookMessage]], object]
#: An event, and the webhooks that it matches.
_Matched = tuple[Variables, list[WebhookMatcher]]


class EventIngester:
    def __init__(self, db: Database, on_queued: OnQueued, metrics: DispatcherMetrics) -> None:
        self._configs = ConfigCache(db, load_ingest_config)
        self._on_queued = on_queued
        self._metrics = metrics
        self._commit = GroupCommit(db, self._accept_posts, max_batch=64)

    def post(self, events: list[IncomingEvent]) -> asyncio.Future[list[bool]]:
        """Stores all of the events or none, and returns for each whether it was new."""
        return self._commit.submit(events)

    async def on_bus_events(self, tx: Tx, lines: Sequence[str]) -> None:
        by_company: defaultdict[str, list[BusEvent]] = defaultdict(list)
        for event in map(BusEvent.of, lines):
            by_company[event.company_id].append(event)
        for company_id, events in sorted(by_company.items()):  # a fixed lock order prevents deadlocks
            await self._accept_from_bus(tx, company_id, events)

    async def _accept_from_bus(self, tx: Tx, company_id: str, events: list[BusEvent]) -> None:
        """An event is parsed only if a webhook has its type, or if it may link to entities."""
        index, has_entities = await self._configs.locked(tx, company_id)
        if has_entities:
            data = [loads(event.line)["data"] for event in events]
            for event, linked in zip(
                events, await entity_store.load_linked(tx, company_id, data), strict=True
            ):
                event.linked = linked
        wanted: dict[str, _Matched] = {}
        for event in events:
            if index.has_type(event.type):
                variables = snapshot(_parsed(event), event.linked)
                if matchers := index.matching(variables):
                    wanted.setdefault(event.id, (variables, matchers))
        await self._store_and_queue(tx, company_id, index, list(wanted.values()))
        unwanted = [event for event in events if event.id not in wanted]
        await bundles.add(tx, company_id, unwanted)
        tx.on_commit(partial(self._metrics.accepted.inc, len(unwanted)))

    async def _accept_posts(self, tx: Tx, posts: list[list[IncomingEvent]]) -> list[list[bool]]:
        """Of two events with one id, the first is accepted."""
        by_company: defaultdict[str, dict[str, IncomingEvent]] = defaultdict(dict)
        for event in chain.from_iterable(posts):
            by_company[event.company_id].setdefault(event.id, event)
        new = {}
        for company_id, by_id in sorted(by_company.items()):  # a fixed lock order prevents deadlocks
            for event_id in await self._accept_posted(tx, company_id, list(by_id.values())):
                new[company_id, event_id] = by_id[event_id]
        return [[new.get((event.company_id, event.id)) is event for event in post] for post in posts]

    async def _accept_posted(self, tx: Tx, company_id: str, events: list[IncomingEvent]) -> set[str]:
        index, has_entities = await self._configs.locked(tx, company_id)
        linked = (
            await entity_store.load_linked(tx, company_id, [event.data for event in events])
            if has_entities
            else [{}] * len(events)
        )
        matched = [(variables, index.matching(variables)) for variables in map(snapshot, events, linked)]
        return await self._store_and_queue(tx, company_id, index, matched)

    async def _store_and_queue(
        self, tx: Tx, company_id: str, index: WebhookIndex, events: list[_Matched]
    ) -> set[str]:
        """Returns the ids that were new.

        The lock on the configuration makes the company's messages commit in the order of their numbers.
        """
        new = await event_store.add(tx, company_id, [variables.event for variables, _ in events])
        by_webhook: defaultdict[str, list[WebhookMessage]] = defaultdict(list)
        for variables, matchers in events:
            if variables.event.id in new:
                for matcher in matchers:
                    by_webhook[matcher.id].append(matcher.message_for(variables))
        await queue_store.add(tx, company_id, by_webhook)
        for webhook_id, messages in by_webhook.items():
            matcher = index.matchers[webhook_id]
            if not matcher.paused:
                tx.on_commit(partial(self._on_queued, webhook_id, matcher.revision, messages))
        tx.on_commit(partial(self._metrics.accepted.inc, len(new)))
        return new


def _parsed(event: BusEvent) -> IncomingEvent:
    """Through its model, which fills in the fields that an earlier release's event lacks."""
    e = parse_event(catalog.classes()[event.type], event.line)
    return IncomingEvent(
        e.company_id, e.id, e.type, e.at, "floorline", event.correlation_id, loads(dumps(e.data))
    )
