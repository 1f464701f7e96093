"""One company's view of webhook-dispatcher, with a receiver to send to."""

from datetime import UTC, datetime
from decimal import Decimal

from tests.support.waiting import until
from webhook_dispatcher.domain.events import IncomingEvent
from webhook_dispatcher.domain.variables import snapshot

DISPATCHER = "webhook-dispatcher"
COMPLETED = "operation.completed"
QUICK = Decimal("0.02")
AN_HOUR = 3600


def event(event_id=None, **data):
    return {"type": COMPLETED, "data": data, **({"id": str(event_id)} if event_id is not None else {})}


class Plant:
    def __init__(self, admin, receiver):
        self.admin = admin
        self.api = admin.webhooks
        self.receiver = receiver

    def settings(self, path="/a", **settings):
        url = self.receiver.url + path
        return {"name": path, "url": url, "events": [COMPLETED], "retryDelaySec": QUICK, **settings}

    async def webhook(self, path="/a", **settings):
        """The record, with `at`: its own address in the API."""
        webhook = await self.api.post("/api/webhooks", self.settings(path, **settings), expect=201)
        return webhook | {"at": f"/api/webhooks/{webhook['id']}"}

    async def post(self, body, **options):
        return await self.api.post("/api/events", body, expect=202, **options)

    async def post_ids(self, *ids, **options):
        await self.post([event(event_id) for event_id in ids], **options)

    def ids(self, path="/a"):
        return [delivery.headers["webhook-id"] for delivery in self.receiver.at(path)]

    async def got(self, count, path="/a"):
        await until(lambda: len(self.receiver.at(path)) >= count)
        return self.receiver.at(path)

    async def drained(self, webhook):
        """Waits for an empty queue, and gives the log, oldest first."""
        await self.api.when(webhook["at"], backlog=0)
        return (await self.api.items(f"{webhook['at']}/log"))[::-1]

    async def remove_webhooks(self):
        """Or they would go on retrying for the rest of the run."""
        for webhook in await self.api.items("/api/webhooks"):
            await self.api.delete(f"/api/webhooks/{webhook['id']}")


def variables(data, linked=None, *, source="posted", event_type=COMPLETED):
    at = datetime(2026, 1, 15, 6, 30, tzinfo=UTC)
    return snapshot(IncomingEvent("company", "e1", event_type, at, source, "route_1", data), linked or {})
