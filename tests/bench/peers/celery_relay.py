"""A webhook relay on FastAPI and Celery. A 202 means that RabbitMQ has confirmed the message."""

import hmac
import json
import os
import time
import uuid
from base64 import b64encode
from datetime import UTC, datetime

import urllib3
from celery import Celery
from fastapi import FastAPI
from pydantic import BaseModel

WEBHOOKS = json.loads(os.environ["WEBHOOKS"])

celery = Celery(broker=os.environ["BROKER_URL"])
celery.conf.update(
    broker_transport_options={"confirm_publish": True},
    broker_pool_limit=40,  # one for each of FastAPI's threads
    task_acks_late=True,
    task_reject_on_worker_lost=True,
    task_ignore_result=True,
    worker_enable_remote_control=False,
    worker_prefetch_multiplier=16,
)
http = urllib3.PoolManager(timeout=15, retries=False)
api = FastAPI()


class Event(BaseModel):
    type: str
    data: dict


class NotDelivered(Exception):
    pass


@celery.task(autoretry_for=(NotDelivered, urllib3.exceptions.HTTPError), retry_backoff=2, max_retries=None)
def deliver(number, event):
    webhook, body, now = WEBHOOKS[number], json.dumps(event), int(time.time())
    signature = hmac.digest(webhook["secret"].encode(), f"{event['id']}.{now}.{body}".encode(), "sha256")
    headers = {
        "content-type": "application/json",
        "webhook-id": event["id"],
        "webhook-timestamp": str(now),
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }
    if (status := http.request("POST", webhook["url"], body=body, headers=headers).status) >= 300:
        raise NotDelivered(status)


@api.post("/api/events", status_code=202)
def post_event(posted: Event) -> dict:
    event = {"id": str(uuid.uuid4()), "timestamp": datetime.now(UTC).isoformat(), **posted.model_dump()}
    for number, webhook in enumerate(WEBHOOKS):
        if posted.type == webhook["event"] and posted.data.get("stationId") == webhook["stationId"]:
            deliver.delay(number, event)
    return {"id": event["id"]}
