"""What is pruned when it is old. Queued messages are never pruned, nor are their events and attempts."""

from datetime import timedelta

from sqlalchemy import exists

from floorline_runtime.retention import Retention
from webhook_dispatcher.tables import attempts, event_bundles, events, log, messages, webhooks


def prune_old(retention: Retention, keep: timedelta, keep_unwanted: timedelta) -> None:
    # A given-up message is kept until a person replays it or ends its alert, so that none is lost unnoticed.
    unacknowledged = (
        (log.c.outcome == "given_up")
        & log.c.replayed_at.is_(None)
        & log.c.sequence.is_not(None)
        & exists().where(webhooks.c.id == log.c.webhook_id, webhooks.c.answered_at < log.c.ended_at)
    )
    retention.prune(log.c.ended_at, keep, ~unacknowledged)
    retention.prune(
        attempts.c.at,
        keep,
        *(~exists().where(table.c.id == attempts.c.message_id) for table in (messages, log)),
    )
    retention.prune(
        events.c.created_at,
        keep,
        *(
            ~exists().where(table.c.event_id == events.c.id, table.c.company_id == events.c.company_id)
            for table in (messages, log)
        ),
    )
    retention.prune(event_bundles.c.created_at, keep_unwanted)
    retention.prune(events.c.created_at, keep_unwanted, events.c.unwanted)
