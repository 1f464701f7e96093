"""Webhooks, events, queues and the log."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "attempts",
        sa.Column("message_id", sa.Text(collation="C"), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("duration_ms", sa.Integer(), nullable=False),
        sa.Column("status", sa.Integer(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("excerpt", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("message_id", "number", name=op.f("attempts_pkey")),
    )
    op.create_index(op.f("attempts_at_idx"), "attempts", ["at"], unique=False)
    op.create_table(
        "entities",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("kind", sa.Text(collation="C"), nullable=False),
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("fields", sa.JSON(), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("company_id", "kind", "id", name=op.f("entities_pkey")),
    )
    op.create_table(
        "events",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("type", sa.Text(collation="C"), nullable=False),
        sa.Column("timestamp", sa.DateTime(timezone=True), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("correlation_id", sa.Text(collation="C"), nullable=False),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.Column("linked", sa.JSON(), nullable=False),
        sa.Column("unwanted", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("company_id", "id", name=op.f("events_pkey")),
    )
    op.create_index(op.f("events_correlation_id_idx"), "events", ["correlation_id"], unique=False)
    op.create_index(op.f("events_created_at_idx"), "events", ["created_at"], unique=False)
    op.create_index(
        op.f("events_type_company_id_created_at_idx"),
        "events",
        ["type", "company_id", "created_at"],
        unique=False,
    )
    op.create_index(
        "events_unwanted_idx", "events", ["created_at"], unique=False, postgresql_where=sa.text("unwanted")
    )
    op.create_table(
        "log",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("webhook_id", sa.Text(collation="C"), nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=True),
        sa.Column("event_id", sa.Text(collation="C"), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("attempt_count", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("ended_by", sa.Text(), nullable=True),
        sa.Column("replayed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.CheckConstraint(
            "outcome IN ('delivered', 'given_up', 'skipped', 'purged')", name="outcome_is_known"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("log_pkey")),
    )
    op.create_index(op.f("log_ended_at_idx"), "log", ["ended_at"], unique=False)
    op.create_index(op.f("log_event_id_idx"), "log", ["event_id"], unique=False)
    op.create_index(
        op.f("log_webhook_id_ended_at_idx"),
        "log",
        ["webhook_id", "ended_at"],
        unique=False,
        postgresql_where=sa.text("outcome = 'given_up' AND replayed_at IS NULL"),
    )
    op.create_index(op.f("log_webhook_id_id_idx"), "log", ["webhook_id", "id"], unique=False)
    op.create_table(
        "messages",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("webhook_id", sa.Text(collation="C"), nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("event_id", sa.Text(collation="C"), nullable=False),
        sa.Column("order_key", sa.Text(collation="C"), nullable=True),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("attempt_count", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("refusals", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("tried_revision", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("failing_since", sa.DateTime(timezone=True), nullable=True),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("messages_pkey")),
    )
    op.create_index(op.f("messages_event_id_idx"), "messages", ["event_id"], unique=False)
    op.create_index(
        op.f("messages_webhook_id_failing_since_idx"),
        "messages",
        ["webhook_id", "failing_since"],
        unique=False,
        postgresql_where=sa.text("failing_since IS NOT NULL"),
    )
    op.create_index(
        op.f("messages_webhook_id_order_key_sequence_idx"),
        "messages",
        ["webhook_id", "order_key", "sequence"],
        unique=False,
        postgresql_where=sa.text("order_key IS NOT NULL"),
    )
    op.create_index(
        op.f("messages_webhook_id_sequence_idx"), "messages", ["webhook_id", "sequence"], unique=True
    )
    op.create_table(
        "rosters",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("revision", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("has_entities", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.PrimaryKeyConstraint("company_id", name=op.f("rosters_pkey")),
    )
    op.create_table(
        "webhooks",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("setup", sa.JSON(), nullable=False),
        sa.Column("credentials", sa.LargeBinary(), nullable=False),
        sa.Column("revision", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("retry_revision", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("keyed_after", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("paused_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("paused_by", sa.Text(), nullable=True),
        sa.Column("gone", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("answered_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.CheckConstraint("(paused_at IS NULL) = (paused_by IS NULL)", name="a_pause_has_an_author"),
        sa.CheckConstraint("paused_at IS NOT NULL OR NOT gone", name="gone_means_paused"),
        sa.PrimaryKeyConstraint("id", name=op.f("webhooks_pkey")),
    )
    op.create_index(op.f("webhooks_company_id_id_idx"), "webhooks", ["company_id", "id"], unique=False)
    op.create_table(
        "queues",
        sa.Column("webhook_id", sa.Text(collation="C"), nullable=False),
        sa.Column("last_sequence", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.ForeignKeyConstraint(
            ["webhook_id"], ["webhooks.id"], name=op.f("queues_webhook_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("webhook_id", name=op.f("queues_pkey")),
    )
