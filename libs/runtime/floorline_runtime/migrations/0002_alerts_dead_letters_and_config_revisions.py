"""Alerts by kind and subject, dead letters of an unknown type, and configuration revisions."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "alerts",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("kind", sa.Text(collation="C"), nullable=False),
        sa.Column("subject", sa.Text(collation="C"), nullable=False),
        sa.Column("escalation_key", sa.Text(collation="C"), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("company_id", "kind", "subject", name=op.f("alerts_pkey")),
        sa.UniqueConstraint("escalation_key", name=op.f("alerts_escalation_key_key")),
    )
    op.execute("LOCK episodes")
    op.execute(
        "INSERT INTO alerts SELECT company_id, split_part(cause, '/', 1),"
        " coalesce(substring(cause FROM '/(.*)'), ''), row_key, created_at FROM episodes"
    )
    op.drop_table("episodes")

    op.rename_table("parked_events", "dead_letters")
    op.execute("ALTER INDEX parked_events_pkey RENAME TO dead_letters_pkey")
    op.add_column("dead_letters", sa.Column("unknown_type", sa.Text(), nullable=True))

    op.create_table(
        "config_revisions",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("company_id", name=op.f("config_revisions_pkey")),
    )
    op.create_index(op.f("leases_since_idx"), "leases", ["since"], unique=False)
