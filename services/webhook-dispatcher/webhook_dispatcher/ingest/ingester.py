"""Accepts events: snapshots their entities, stores them, and queues a message for each matching webhook."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from floorline_contracts.bus import PublicEvent
from floorline_contracts.exact_json import dumps, loads
from floorline_runtime.config_cache import ConfigCache
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.db.group_commit import GroupCommit
from webhook_dispatcher.domain.events import IncomingEvent
from webhook_dispatcher.domain.messages import WebhookMessage
from webhook_dispatcher.domain.variables import snapshot
from webhook_dispatcher.entities import store as entity_store
from webhook_dispatcher.events import store as event_store
from webhook_dispatcher.ingest.config import load_ingest_config
from webhook_dispatcher.metrics import DispatcherMetrics
from webhook_dispatcher.queues import store as queue_store

#: Called after the commit with a webhook's id, the revision at which it matched, and its new messages.
OnQueued = Callable[[str, int, list[WebhookMessage]], object]


class EventIngester:
    def __init__(self, db: Database, on_queued: OnQueued, metrics: DispatcherMetrics) -> None:
        self._configs = ConfigCache(db, load_ingest_config)
        self._on_queued = on_queued
        self._metrics = metrics
        self._commit = GroupCommit(db, self._accept_posts, max_batch=64)

    def post(self, events: list[IncomingEvent]) -> asyncio.Future[list[bool]]:
        """Stores all of the events or none, and returns for each whether it was new."""
        return self._commit.submit(events)

    async def on_bus_events(self, tx: Tx, events: Sequence[PublicEvent]) -> None:
        incoming = [
            IncomingEvent(
                e.company_id, e.id, e.type, e.at, "floorline", e.correlation_id or e.id, loads(dumps(e.data))
            )
            for e in events
        ]
        await self._accept(tx, incoming)

    async def _accept_posts(self, tx: Tx, posts: list[list[IncomingEvent]]) -> list[list[bool]]:
        new = await self._accept(tx, [event for post in posts for event in post])
        return [[new.get((event.company_id, event.id)) is event for event in post] for post in posts]

    async def _accept(self, tx: Tx, events: list[IncomingEvent]) -> dict[tuple[str, str], IncomingEvent]:
        """Returns the events that were new, by company and id. Of two with one id, the first is accepted."""
        by_company: defaultdict[str, dict[str, IncomingEvent]] = defaultdict(dict)
        for event in events:
            by_company[event.company_id].setdefault(event.id, event)
        new = {}
        for company_id, by_id in sorted(by_company.items()):  # a fixed lock order prevents deadlocks
            for event_id in await self._accept_for_company(tx, company_id, list(by_id.values())):
                new[company_id, event_id] = by_id[event_id]
        tx.on_commit(partial(self._metrics.accepted.inc, len(new)))
        return new

    async def _accept_for_company(self, tx: Tx, company_id: str, events: list[IncomingEvent]) -> set[str]:
        # The lock also makes the company's messages commit in the order of their sequence numbers.
        index, has_entities = await self._configs.locked(tx, company_id)
        linked = (
            await entity_store.load_linked(tx, company_id, [event.data for event in events])
            if has_entities
            else [{}] * len(events)
        )
        snapshots = list(map(snapshot, events, linked))
        matched = {each.event.id: matchers for each in snapshots if (matchers := index.matching(each))}
        new = await event_store.add(tx, company_id, [variables.event for variables in snapshots], matched)
        by_webhook: defaultdict[str, list[WebhookMessage]] = defaultdict(list)
        for variables in snapshots:
            if variables.event.id in new:
                for matcher in matched.get(variables.event.id, ()):
                    by_webhook[matcher.id].append(matcher.message_for(variables))
        await queue_store.add(tx, company_id, by_webhook)
        for webhook_id, messages in by_webhook.items():
            matcher = index.matchers[webhook_id]
            if not matcher.paused:
                tx.on_commit(partial(self._on_queued, webhook_id, matcher.revision, messages))
        return new
