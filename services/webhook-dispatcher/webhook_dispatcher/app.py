from pathlib import Path

from fastapi import APIRouter

from floorline_contracts.base import duration
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.runtime import Runtime
from floorline_runtime.service import Service
from webhook_dispatcher import tables
from webhook_dispatcher.delivery.alarms import REVIEW_SEC, Alarms
from webhook_dispatcher.delivery.dispatcher import Dispatcher
from webhook_dispatcher.entities import api as entities_api
from webhook_dispatcher.events import api as events_api
from webhook_dispatcher.events import catalog
from webhook_dispatcher.events.intake import Intake
from webhook_dispatcher.messages import api as messages_api
from webhook_dispatcher.messages.retention import prune_old
from webhook_dispatcher.metrics import Metrics
from webhook_dispatcher.settings import DispatcherSettings
from webhook_dispatcher.webhooks import api as webhooks_api
from webhook_dispatcher.webhooks import trials
from webhook_dispatcher.webhooks.editor import Editor
from webhook_dispatcher.webhooks.store import Webhooks


def wire(runtime: Runtime, settings: DispatcherSettings) -> list[APIRouter]:
    db = runtime.db
    metrics = Metrics(runtime.health.registry)
    outbound = runtime.workers.add_resource(Outbound(allow_loopback=settings.allow_loopback))
    webhooks = Webhooks(runtime.vault)
    dispatcher = Dispatcher(runtime, webhooks, outbound, metrics)
    editor = Editor(db, webhooks, dispatcher.changed)
    intake = Intake(db, dispatcher.queued, metrics)
    alarms = Alarms(runtime)

    runtime.subscriber.prefer_large_batches()
    for kind in catalog.classes().values():
        runtime.handlers.on(kind, intake.from_the_bus)
    runtime.workers.every("webhook alarms", REVIEW_SEC, alarms.review)
    runtime.health.watch_queue("webhook-messages", tables.messages.c.created_at)
    prune_old(runtime.retention, duration(settings.keep_webhook_log), duration(settings.keep_unwanted_events))
    return [
        events_api.routes(db, intake),  # first, since routes are tried in order and it is the busiest
        trials.routes(db, webhooks, outbound),
        webhooks_api.routes(db, webhooks, editor, outbound),
        messages_api.queue_routes(db, webhooks, editor),
        messages_api.log_routes(db, webhooks, dispatcher.wake),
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
