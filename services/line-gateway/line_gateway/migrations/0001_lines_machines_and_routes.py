"""Lines, machines and routes."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "inputs",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("line", sa.Text(collation="C"), nullable=False),
        sa.Column("input", postgresql.JSON(astext_type=sa.Text()), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("inputs_pkey")),
    )
    op.create_index(op.f("inputs_line_id_idx"), "inputs", ["line", "id"], unique=False)
    op.create_table(
        "lines",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("file", postgresql.JSON(astext_type=sa.Text()), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("led_by", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.CheckConstraint("state IN ('active', 'removing', 'removed')", name="lines_state_is_known"),
        sa.PrimaryKeyConstraint("id", name=op.f("lines_pkey")),
    )
    op.create_index(op.f("lines_company_id_idx"), "lines", ["company_id"], unique=False)
    op.create_table(
        "machines",
        sa.Column("line", sa.Text(collation="C"), nullable=False),
        sa.Column("machine_id", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("state", postgresql.JSON(astext_type=sa.Text()), nullable=False),
        sa.Column("work", postgresql.JSON(astext_type=sa.Text()), nullable=False),
        sa.PrimaryKeyConstraint("line", "machine_id", name=op.f("machines_pkey")),
    )
    op.create_table(
        "messages",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("line", sa.Text(collation="C"), nullable=False),
        sa.Column("machine_id", sa.Text(collation="C"), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("payload", sa.Text(), nullable=False),
        sa.Column("job_id", sa.Text(collation="C"), nullable=True),
        sa.Column("refusal", sa.Text(), nullable=True),
        sa.Column("correlation_id", sa.Text(collation="C"), nullable=True),
        sa.Column("digest", sa.BigInteger(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("messages_pkey")),
    )
    op.create_index(
        "messages_correlation_idx",
        "messages",
        ["correlation_id"],
        unique=False,
        postgresql_where=sa.text("correlation_id IS NOT NULL"),
    )
    op.create_index(op.f("messages_created_at_idx"), "messages", ["created_at"], unique=False)
    op.create_index(
        "messages_digest_idx",
        "messages",
        ["digest"],
        unique=False,
        postgresql_where=sa.text("digest IS NOT NULL"),
    )
    op.create_index(
        "messages_job_idx",
        "messages",
        ["job_id"],
        unique=False,
        postgresql_where=sa.text("job_id IS NOT NULL"),
    )
    op.create_index(
        op.f("messages_line_machine_id_id_idx"), "messages", ["line", "machine_id", "id"], unique=False
    )
    op.create_index(
        "messages_refused_idx",
        "messages",
        ["line", "id"],
        unique=False,
        postgresql_where=sa.text("refusal IS NOT NULL"),
    )
    op.create_table(
        "routes",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("line", sa.Text(collation="C"), nullable=False),
        sa.Column("key", sa.Text(collation="C"), nullable=False),
        sa.Column("request_digest", sa.LargeBinary(), nullable=True),
        sa.Column("correlation_id", sa.Text(collation="C"), nullable=False),
        sa.Column("custom", sa.Boolean(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("live", sa.Boolean(), nullable=False),
        sa.Column("tags", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("state", postgresql.JSON(astext_type=sa.Text()), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.CheckConstraint("status IN ('running', 'finished', 'cancelled')", name="routes_status_is_known"),
        sa.PrimaryKeyConstraint("id", name=op.f("routes_pkey")),
    )
    op.create_index(op.f("routes_company_id_id_idx"), "routes", ["company_id", "id"], unique=False)
    op.create_index(op.f("routes_correlation_id_idx"), "routes", ["correlation_id"], unique=False)
    op.create_index(op.f("routes_line_id_idx"), "routes", ["line", "id"], unique=False)
    op.create_index(
        "routes_live_idx", "routes", ["line", "id"], unique=False, postgresql_where=sa.text("live")
    )
    op.create_index(
        "routes_one_for_each_key",
        "routes",
        ["company_id", "key"],
        unique=True,
        postgresql_where=sa.text("NOT custom"),
    )
    op.create_index(
        op.f("routes_tags_idx"),
        "routes",
        ["tags"],
        unique=False,
        postgresql_using="gin",
        postgresql_with={"gin_pending_list_limit": 256},
    )
    op.create_table(
        "seen_rows",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("seen_rows_pkey")),
    )
    op.create_index(op.f("seen_rows_created_at_idx"), "seen_rows", ["created_at"], unique=False)
    op.create_table(
        "logins",
        sa.Column("line", sa.Text(collation="C"), nullable=False),
        sa.Column("machine_id", sa.Text(collation="C"), nullable=False),
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("password", sa.LargeBinary(), nullable=True),
        sa.Column("installed", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["line"], ["lines.id"], name=op.f("logins_line_fkey")),
        sa.PrimaryKeyConstraint("line", "machine_id", name=op.f("logins_pkey")),
    )
