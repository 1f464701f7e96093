"""Accepts events: fixes their values, stores them, and queues one message for each webhook that matches."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC
from functools import partial

from floorline_contracts.base import new_id, now
from floorline_contracts.bus import PublicEvent
from floorline_contracts.exact_json import dumps, loads
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.db.group_commit import GroupCommit
from webhook_dispatcher.entities import links
from webhook_dispatcher.events import store
from webhook_dispatcher.events.models import Arrival, PostedEvent
from webhook_dispatcher.events.variables import freeze
from webhook_dispatcher.messages import queue
from webhook_dispatcher.messages.models import Message
from webhook_dispatcher.metrics import Metrics
from webhook_dispatcher.webhooks.roster import Rosters

#: Hears of a webhook's new messages after their commit, with its id and the revision that they matched.
OnQueued = Callable[[str, int, list[Message]], object]


def arrival_of(company_id: str, posted: PostedEvent) -> Arrival:
    event_id = posted.id or new_id("evt")
    timestamp = posted.timestamp.astimezone(UTC) if posted.timestamp else now()
    correlation_id = posted.correlation_id or event_id
    return Arrival(company_id, event_id, posted.type, timestamp, "posted", correlation_id, posted.data)


class Intake:
    def __init__(self, db: Database, on_queued: OnQueued, metrics: Metrics) -> None:
        self._rosters = Rosters()
        self._on_queued = on_queued
        self._metrics = metrics
        self._commit = GroupCommit(db, self._accept_posts, max_batch=64)

    def post(self, arrivals: list[Arrival]) -> asyncio.Future[list[bool]]:
        """Stores all or none, and says of each whether it was new."""
        return self._commit.submit(arrivals)

    async def from_the_bus(self, tx: Tx, events: Sequence[PublicEvent]) -> None:
        arrivals = [
            Arrival(
                e.company_id, e.id, e.type, e.at, "floorline", e.correlation_id or e.id, loads(dumps(e.data))
            )
            for e in events
        ]
        await self._accept(tx, arrivals)

    async def _accept_posts(self, tx: Tx, posts: list[list[Arrival]]) -> list[list[bool]]:
        new = await self._accept(tx, [arrival for post in posts for arrival in post])
        return [[new.get((each.company_id, each.id)) is each for each in post] for post in posts]

    async def _accept(self, tx: Tx, arrivals: list[Arrival]) -> dict[tuple[str, str], Arrival]:
        """Gives those that were new, by company and id."""
        firsts: defaultdict[str, dict[str, Arrival]] = defaultdict(dict)
        for arrival in arrivals:
            firsts[arrival.company_id].setdefault(arrival.id, arrival)
        new = {}
        for company_id, by_id in sorted(firsts.items()):  # rosters are always locked in this order
            for event_id in await self._accept_for(tx, company_id, list(by_id.values())):
                new[company_id, event_id] = by_id[event_id]
        tx.on_commit(partial(self._metrics.accepted.inc, len(new)))
        return new

    async def _accept_for(self, tx: Tx, company_id: str, arrivals: list[Arrival]) -> set[str]:
        roster, has_entities = await self._rosters.lock(tx, company_id)
        linked = (
            await links.gather(tx, company_id, [arrival.data for arrival in arrivals])
            if has_entities
            else [{}] * len(arrivals)
        )
        frozen = list(map(freeze, arrivals, linked))
        matched = {each.event.id: subscribers for each in frozen if (subscribers := roster.matching(each))}
        new = await store.add(tx, company_id, [variables.event for variables in frozen], matched)
        wanted: defaultdict[str, list[Message]] = defaultdict(list)
        for variables in frozen:
            if variables.event.id in new:
                for subscriber in matched.get(variables.event.id, ()):
                    wanted[subscriber.id].append(subscriber.message_for(variables))
        await queue.add(tx, company_id, wanted)
        for webhook_id, messages in wanted.items():
            subscriber = roster.subscribers[webhook_id]
            if not subscriber.paused:
                tx.on_commit(partial(self._on_queued, webhook_id, subscriber.revision, messages))
        return new
