"""The service's tables.

The busy ones have no foreign keys, because every insert would then lock a row of `webhooks` or `events`.
"""

from datetime import datetime

from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    false,
    text,
)

from floorline_runtime.db.columns import Id, Time, company_id, created_at, id_column, new_metadata, sealed

metadata = new_metadata()


def _counter(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False, server_default=text("0"))


def _time(name: str) -> Column[datetime]:
    return Column(name, Time, nullable=False)


webhooks = Table(
    "webhooks",
    metadata,
    id_column(),
    company_id(),
    Column("setup", JSON, nullable=False),  # a `WebhookConfig`
    sealed("credentials"),
    _counter("revision"),  # the company's configuration revision when the webhook last changed
    _counter("retry_revision"),  # a retry delay that began under an earlier revision is cancelled
    _counter("keyed_after"),  # messages up to this number were queued under another `orderBy`
    Column("paused_at", Time),
    Column("paused_by", Text),
    Column("gone", Boolean, nullable=False, server_default=false()),  # the receiver paused it, with a 410
    # Its address, credentials or payload have changed, and it has sent nothing since.
    Column("corrected", Boolean, nullable=False, server_default=false()),
    created_at("answered_at"),  # when a person last acknowledged its failures, by ending its alert
    created_at(),
    Index(None, "company_id", "id"),
    CheckConstraint("(paused_at IS NULL) = (paused_by IS NULL)", name="a_pause_has_an_author"),
    CheckConstraint("paused_at IS NOT NULL OR NOT gone", name="gone_means_paused"),
)

# The sequence counters. In `webhooks`, they would have its wide rows rewritten for every event.
queues = Table(
    "queues",
    metadata,
    Column("webhook_id", Id, ForeignKey(webhooks.c.id, ondelete="CASCADE"), primary_key=True),
    _counter("last_sequence"),
)

entities = Table(
    "entities",
    metadata,
    company_id(primary_key=True),
    Column("kind", Id, primary_key=True),
    id_column(),
    Column("fields", JSON, nullable=False),
    created_at("updated_at"),
)

events = Table(
    "events",
    metadata,
    company_id(primary_key=True),
    id_column(),
    Column("type", Id, nullable=False),
    _time("timestamp"),
    Column("source", Text, nullable=False),
    Column("correlation_id", Id, nullable=False),
    Column("data", JSON, nullable=False),
    Column("linked", JSON, nullable=False),  # its entities, as they were when it was accepted
    # Stored by release 0.1.0, which had no `event_bundles`. It is pruned as early as they are.
    Column("unwanted", Boolean, nullable=False, server_default=false()),
    created_at(),
    Index(None, "created_at"),
    Index("events_unwanted_idx", "created_at", postgresql_where=text("unwanted")),
    Index(None, "type", "company_id", "created_at"),
    Index(None, "correlation_id"),
)

# The events that Floorline emitted and no webhook matched: see domain/bundles.py. They are pruned early,
# since no message refers to them.
event_bundles = Table(
    "event_bundles",
    metadata,
    Column("created_at", Time, primary_key=True),
    company_id(primary_key=True),
    Column("first_id", Id, nullable=False),  # the least of its events' ids
    Column("last_id", Id, nullable=False),
    Column("labels", ARRAY(Integer), nullable=False),
    Column("events", LargeBinary, nullable=False),
    Index("bundles_by_id", "company_id", "last_id", "first_id"),
    Index("bundles_by_label", "labels", postgresql_using="gin"),
)

messages = Table(
    "messages",
    metadata,
    id_column(),
    company_id(),
    Column("webhook_id", Id, nullable=False),
    Column("sequence", BigInteger, nullable=False),
    Column("event_id", Id, nullable=False),
    Column("order_key", Id),
    Column("size", Integer, nullable=False),  # the event's, so that reading ahead can be bounded
    _counter("attempt_count"),
    _counter("refusals"),  # attempts that got an error response
    _counter("tried_revision"),  # the webhook's revision at the last attempt
    Column("failing_since", Time),
    Column("due_at", Time),
    created_at(),
    Index(None, "webhook_id", "sequence", unique=True),
    Index(None, "webhook_id", "order_key", "sequence", postgresql_where=text("order_key IS NOT NULL")),
    Index(None, "webhook_id", "failing_since", postgresql_where=text("failing_since IS NOT NULL")),
    Index(None, "event_id"),
)

log = Table(
    "log",
    metadata,
    id_column(),
    company_id(),
    Column("webhook_id", Id, nullable=False),
    Column("sequence", BigInteger),  # a test has none
    Column("event_id", Id, nullable=False),
    Column("outcome", Text, nullable=False),
    _counter("attempt_count"),
    Column("ended_by", Text),
    Column("replayed_at", Time),
    _time("created_at"),
    created_at("ended_at"),
    Index(None, "webhook_id", "id"),
    Index(None, "event_id"),
    Index(None, "ended_at"),
    Index(
        None, "webhook_id", "ended_at", postgresql_where=text("outcome = 'given_up' AND replayed_at IS NULL")
    ),
    CheckConstraint("outcome IN ('delivered', 'given_up', 'skipped', 'purged')", name="outcome_is_known"),
)

#: Joins `webhooks` to the entries of `log` that were given up, and that nobody has replayed or let go of.
OUTSTANDING_FAILURE = """
log.webhook_id = webhooks.id AND log.outcome = 'given_up' AND log.replayed_at IS NULL
AND log.ended_at > webhooks.answered_at AND log.sequence IS NOT NULL
"""

attempts = Table(
    "attempts",
    metadata,
    Column("message_id", Id, primary_key=True),
    Column("number", BigInteger, primary_key=True),
    company_id(),
    _time("at"),
    Column("duration_ms", Integer, nullable=False),
    Column("status", Integer),
    Column("error", Text),
    Column("excerpt", Text, nullable=False),
    Index(None, "at"),
)
