"""Rows, trace and attendance."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "attendance",
        sa.Column("user_id", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("station_id", sa.Text(collation="C"), nullable=False),
        sa.Column("site_id", sa.Text(collation="C"), nullable=True),
        sa.Column("line_id", sa.Text(collation="C"), nullable=True),
        sa.Column("since", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("user_id", name=op.f("attendance_pkey")),
    )
    op.create_table(
        "lot_uses",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("lot", sa.Text(collation="C"), nullable=False),
        sa.Column("unit_id", sa.Text(collation="C"), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("materials", sa.ARRAY(sa.Text()), nullable=False),
        sa.PrimaryKeyConstraint("company_id", "lot", "unit_id", "digest", name=op.f("lot_uses_pkey")),
    )
    op.create_table(
        "lots",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("likeness", sa.Text(collation="C"), nullable=False),
        sa.Column("lot", sa.Text(collation="C"), nullable=False),
        sa.PrimaryKeyConstraint("company_id", "likeness", "lot", name=op.f("lots_pkey")),
    )
    op.create_table(
        "rows",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("key", sa.Text(collation="C"), nullable=False),
        sa.Column("role", sa.Text(collation="C"), nullable=False),
        sa.Column("type", sa.Text(collation="C"), nullable=False),
        sa.Column("subtype", sa.Text(collation="C"), nullable=True),
        sa.Column("description", sa.Text(), nullable=True),
        sa.Column("priority", sa.SmallInteger(), nullable=False),
        sa.Column("metadata", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.Column("parked_facets", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("site_id", sa.Text(collation="C"), nullable=True),
        sa.Column("line_id", sa.Text(collation="C"), nullable=True),
        sa.Column("timeout", sa.Text(), nullable=True),
        sa.Column("accumulate", sa.JSON(), nullable=True),
        sa.Column("form_schema", sa.JSON(), nullable=True),
        sa.Column("escalate", sa.JSON(), nullable=True),
        sa.Column("status", sa.Text(collation="C"), nullable=False),
        sa.Column("claimed_by", sa.Text(), nullable=True),
        sa.Column("claimant_id", sa.Text(collation="C"), nullable=True),
        sa.Column("claimed_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("resolved_by", sa.Text(), nullable=True),
        sa.Column("resolution", sa.JSON(), nullable=True),
        sa.Column("parked_by", sa.Text(), nullable=False),
        sa.Column("parker_id", sa.Text(collation="C"), nullable=True),
        sa.Column("item_count", sa.Integer(), nullable=False),
        sa.Column("item_bytes", sa.BigInteger(), nullable=False),
        sa.Column("correlation_id", sa.Text(collation="C"), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("escalates_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column(
            "due_at",
            sa.DateTime(timezone=True),
            sa.Computed(
                "CASE WHEN ended_at IS NULL"
                " THEN least(expires_at, coalesce(claimed_until, escalates_at)) END",
                persisted=True,
            ),
            nullable=True,
        ),
        sa.CheckConstraint("(status = 'pending') = (ended_at IS NULL)", name="only_an_ended_row_has_an_end"),
        sa.CheckConstraint(
            "(status = 'resolved') = (resolved_by IS NOT NULL)", name="an_answer_has_an_author"
        ),
        sa.CheckConstraint(
            "status IN ('pending', 'resolved', 'cancelled', 'expired')", name="status_is_known"
        ),
        sa.CheckConstraint("(claimed_by IS NULL) = (claimed_until IS NULL)", name="a_claim_has_an_end"),
        sa.PrimaryKeyConstraint("id", name=op.f("rows_pkey")),
        sa.UniqueConstraint("key", "company_id", name="one_row_per_key"),
    )
    op.create_index(
        "rows_by_due_time", "rows", ["due_at"], unique=False, postgresql_where=sa.text("due_at IS NOT NULL")
    )
    op.create_index(
        "rows_by_facets",
        "rows",
        ["metadata"],
        unique=False,
        postgresql_using="gin",
        postgresql_ops={"metadata": "jsonb_path_ops"},
        postgresql_with={"gin_pending_list_limit": 256},
    )
    op.create_index("rows_by_role", "rows", ["company_id", "role", "id"], unique=False)
    op.create_index(
        "rows_by_role_and_urgency",
        "rows",
        ["company_id", "role", "priority", "id"],
        unique=False,
        postgresql_where=sa.text("status = 'pending'"),
    )
    op.create_index("rows_by_type", "rows", ["company_id", "type", "id"], unique=False)
    op.create_index(
        "rows_by_parker",
        "rows",
        ["parker_id"],
        unique=False,
        postgresql_where=sa.text("parker_id IS NOT NULL"),
    )
    op.create_index(
        "unanswered_rows",
        "rows",
        ["company_id", "status", "id"],
        unique=False,
        postgresql_where=sa.text("status IN ('cancelled', 'expired')"),
    )
    op.create_index(
        "rows_by_urgency",
        "rows",
        ["company_id", "priority", "id"],
        unique=False,
        postgresql_where=sa.text("status = 'pending'"),
    )
    op.create_index(op.f("rows_correlation_id_idx"), "rows", ["correlation_id"], unique=False)
    op.create_index(
        "stops_by_time",
        "rows",
        ["company_id", "created_at"],
        unique=False,
        postgresql_where=sa.text("type = 'handoff-error'"),
    )
    op.create_table(
        "trace_facts",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("unit_id", sa.Text(collation="C"), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("entry", sa.JSON(), nullable=False),
        sa.Column("row_id", sa.Text(collation="C"), nullable=False),
        sa.Column("site_id", sa.Text(collation="C"), nullable=True),
        sa.Column("line_id", sa.Text(collation="C"), nullable=True),
        sa.Column("correlation_id", sa.Text(collation="C"), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("company_id", "unit_id", "digest", name=op.f("trace_facts_pkey")),
    )
    op.create_table(
        "unit_places",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("unit_id", sa.Text(collation="C"), nullable=False),
        sa.Column("route_id", sa.Text(collation="C"), nullable=False),
        sa.Column("site_id", sa.Text(collation="C"), nullable=False),
        sa.Column("line_id", sa.Text(collation="C"), nullable=False),
        sa.Column("order_ref", sa.Text(), nullable=True),
        sa.Column("carrier_id", sa.Text(collation="C"), nullable=True),
        sa.Column("container", sa.Text(collation="C"), nullable=True),
        sa.Column("status", sa.Text(collation="C"), nullable=False),
        sa.Column("station", sa.Text(), nullable=True),
        sa.Column("next_station", sa.Text(), nullable=True),
        sa.Column("booking", sa.JSON(), nullable=True),
        sa.Column("correlation_id", sa.Text(collation="C"), nullable=True),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("since", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("company_id", "unit_id", "route_id", name=op.f("unit_places_pkey")),
    )
    op.create_index(
        "units_by_carrier", "unit_places", ["company_id", "carrier_id", "started_at"], unique=False
    )
    op.create_index(
        "units_by_container", "unit_places", ["company_id", "container", "started_at"], unique=False
    )
    op.create_index(
        "units_by_end",
        "unit_places",
        ["company_id", "since"],
        unique=False,
        postgresql_where=sa.text("status IN ('done', 'manual', 'scrapped')"),
    )
    op.create_table(
        "history",
        sa.Column("row_id", sa.Text(collation="C"), nullable=False),
        sa.Column("position", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("detail", sa.JSON(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["row_id"], ["rows.id"], name=op.f("history_row_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("row_id", "position", name=op.f("history_pkey")),
    )
    op.create_table(
        "items",
        sa.Column("row_id", sa.Text(collation="C"), nullable=False),
        sa.Column("key", sa.Text(collation="C"), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("payload", sa.JSON(), nullable=False),
        sa.Column("metadata", sa.JSON(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["row_id"], ["rows.id"], name=op.f("items_row_id_fkey"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("row_id", "key", name=op.f("items_pkey")),
    )
    op.create_table(
        "sign_in_tries",
        sa.Column("who", sa.Text(collation="C"), nullable=False),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("last_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("next_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("who", name=op.f("sign_in_tries_pkey")),
    )
