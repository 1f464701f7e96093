"""What is pruned when it is old. A queued message never is, nor anything that it needs."""

from datetime import timedelta

from sqlalchemy import exists

from floorline_runtime.retention import Retention
from webhook_dispatcher.tables import attempts, events, log, messages, webhooks


def prune_old(retention: Retention, keep: timedelta, keep_unwanted: timedelta) -> None:
    # Nobody has replayed it or answered its row. Pruning it would drop a message by silence.
    awaits_a_person = (
        (log.c.outcome == "given_up")
        & log.c.replayed_at.is_(None)
        & log.c.sequence.is_not(None)
        & exists().where(webhooks.c.id == log.c.webhook_id, webhooks.c.answered_at < log.c.ended_at)
    )
    retention.prune(log.c.ended_at, keep, ~awaits_a_person)
    retention.prune(
        attempts.c.at, keep, *(~exists().where(t.c.id == attempts.c.message_id) for t in (messages, log))
    )
    retention.prune(
        events.c.created_at,
        keep,
        *(
            ~exists().where(t.c.event_id == events.c.id, t.c.company_id == events.c.company_id)
            for t in (messages, log)
        ),
    )
    retention.prune(events.c.created_at, keep_unwanted, events.c.unwanted)
