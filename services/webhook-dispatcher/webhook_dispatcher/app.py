"""Wires the service together."""

from pathlib import Path

from fastapi import APIRouter

from floorline_contracts.base import duration
from floorline_contracts.bus import PublicEvent
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.runtime import Runtime
from floorline_runtime.service import Service
from webhook_dispatcher import tables
from webhook_dispatcher.delivery.alerts import REVIEW_SEC, WebhookAlerts
from webhook_dispatcher.delivery.dispatcher import Dispatcher
from webhook_dispatcher.entities import api as entities_api
from webhook_dispatcher.events import api as events_api
from webhook_dispatcher.ingest import api as ingest_api
from webhook_dispatcher.ingest.ingester import EventIngester
from webhook_dispatcher.messages import api as messages_api
from webhook_dispatcher.metrics import DispatcherMetrics
from webhook_dispatcher.retention import prune_old
from webhook_dispatcher.settings import DispatcherSettings
from webhook_dispatcher.trials import api as trials_api
from webhook_dispatcher.webhooks import api as webhooks_api
from webhook_dispatcher.webhooks.store import WebhookStore
from webhook_dispatcher.webhooks.updates import WebhookUpdater


def wire(runtime: Runtime, settings: DispatcherSettings) -> list[APIRouter]:
    db = runtime.db
    metrics = DispatcherMetrics(runtime.health.registry)
    outbound = runtime.workers.add_resource(Outbound.from_settings(settings))
    webhooks = WebhookStore(runtime.vault)
    dispatcher = Dispatcher(runtime, webhooks, outbound, metrics)
    updater = WebhookUpdater(db, webhooks, dispatcher.on_changed)
    ingester = EventIngester(db, dispatcher.on_queued, metrics)
    alerts = WebhookAlerts(runtime)

    runtime.subscriber.prefer_large_batches()
    runtime.handlers.on_unparsed(PublicEvent, ingester.on_bus_events)
    runtime.workers.every("webhook alerts", REVIEW_SEC, alerts.review)
    runtime.health.watch_queue("webhook-messages", tables.messages.c.created_at)
    prune_old(runtime.retention, duration(settings.keep_webhook_log), duration(settings.keep_unwanted_events))
    return [
        ingest_api.routes(ingester),
        events_api.routes(db),
        trials_api.routes(db, webhooks, outbound),
        webhooks_api.routes(db, webhooks, updater, outbound),
        messages_api.queue_routes(db, webhooks, updater),
        messages_api.log_routes(db, webhooks, dispatcher.on_changed),
        entities_api.routes(db),
    ]


SERVICE = Service(
    "webhook-dispatcher",
    "Tells other systems what happens on the floor",
    DispatcherSettings,
    tables.metadata,
    Path(__file__).parent / "migrations",
    wire,
)
