"""Entries and their set-up."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "connections",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("base_url", sa.Text(), nullable=False),
        sa.Column("username", sa.Text(), nullable=False),
        sa.Column("sealed_password", sa.LargeBinary(), nullable=False),
        sa.Column("timeout_sec", sa.Numeric(), nullable=False),
        sa.Column("concurrency", sa.Integer(), nullable=False),
        sa.Column("data_sources", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("company_id", name=op.f("connections_pkey")),
    )
    op.create_table(
        "entries",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("lane", sa.Text(collation="C"), nullable=False),
        sa.Column("subjects", sa.ARRAY(sa.Text()), nullable=True),
        sa.Column("key", sa.Text(), nullable=True),
        sa.Column("key_digest", sa.Text(collation="C"), nullable=True),
        sa.Column("body_digest", sa.Text(collation="C"), nullable=True),
        sa.Column("kind", sa.Text(collation="C"), nullable=False),
        sa.Column("surface", sa.Text(), nullable=False),
        sa.Column("submitted_by", sa.Text(), nullable=True),
        sa.Column("user_name", sa.Text(), nullable=False),
        sa.Column("site_id", sa.Text(collation="C"), nullable=True),
        sa.Column("workcenter", sa.Text(collation="C"), nullable=True),
        sa.Column("plex_code", sa.Text(), nullable=True),
        sa.Column("status_key", sa.BigInteger(), nullable=True),
        sa.Column("event_key", sa.BigInteger(), nullable=True),
        sa.Column("detail_reason_key", sa.BigInteger(), nullable=True),
        sa.Column("unit_id", sa.Text(collation="C"), nullable=True),
        sa.Column("container", sa.Text(collation="C"), nullable=True),
        sa.Column("master_unit", sa.Text(collation="C"), nullable=True),
        sa.Column("containers", sa.ARRAY(sa.Text()), nullable=True),
        sa.Column("material_request", sa.Text(collation="C"), nullable=True),
        sa.Column("transport_order", sa.Text(collation="C"), nullable=True),
        sa.Column("correlation_id", sa.Text(collation="C"), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(collation="C"), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("request", sa.JSON(), nullable=False),
        sa.Column("hooks_ran", sa.Boolean(), nullable=False),
        sa.Column("notes", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("result", sa.Text(), nullable=False),
        sa.Column("approved_by", sa.Text(), nullable=True),
        sa.Column("broken_rule", sa.Text(), nullable=True),
        sa.Column("waived", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("call_id", sa.Text(), nullable=True),
        sa.Column("deadline", sa.DateTime(timezone=True), nullable=True),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("data_source_id", sa.BigInteger(), nullable=True),
        sa.Column("transaction_no", sa.Text(), nullable=True),
        sa.Column("serial_no", sa.Text(), nullable=True),
        sa.Column("read_back", sa.JSON(), nullable=True),
        sa.Column("answer", sa.JSON(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.CheckConstraint(
            "state <> 'sending' OR (call_id IS NOT NULL AND deadline IS NOT NULL AND hooks_ran)",
            name="entries_leave_hooked_and_with_a_deadline",
        ),
        sa.CheckConstraint(
            "state = 'unconfirmed' OR (state IN ('queued', 'sending')) = (due_at IS NOT NULL)",
            name="entries_are_due_while_open",
        ),
        sa.CheckConstraint(
            "state IN ('awaiting_approval', 'queued', 'sending', 'sent', 'stopped', 'declined',"
            " 'refused', 'not_sent', 'failed', 'unconfirmed')",
            name="entries_state_is_known",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("entries_pkey")),
    )
    op.create_index(
        op.f("entries_company_id_container_id_idx"),
        "entries",
        ["company_id", "container", "id"],
        unique=False,
        postgresql_where=sa.text("container IS NOT NULL"),
    )
    op.create_index(
        op.f("entries_company_id_correlation_id_idx"),
        "entries",
        ["company_id", "correlation_id"],
        unique=False,
    )
    op.create_index(op.f("entries_company_id_id_idx"), "entries", ["company_id", "id"], unique=False)
    op.create_index(
        op.f("entries_company_id_kind_id_idx"), "entries", ["company_id", "kind", "id"], unique=False
    )
    op.create_index(
        op.f("entries_company_id_material_request_id_idx"),
        "entries",
        ["company_id", "material_request", "id"],
        unique=False,
        postgresql_where=sa.text("material_request IS NOT NULL"),
    )
    op.create_index(
        op.f("entries_company_id_transport_order_id_idx"),
        "entries",
        ["company_id", "transport_order", "id"],
        unique=False,
        postgresql_where=sa.text("transport_order IS NOT NULL"),
    )
    op.create_index(
        op.f("entries_company_id_unit_id_id_idx"),
        "entries",
        ["company_id", "unit_id", "id"],
        unique=False,
        postgresql_where=sa.text("unit_id IS NOT NULL"),
    )
    op.create_index(
        op.f("entries_company_id_workcenter_id_idx"),
        "entries",
        ["company_id", "workcenter", "id"],
        unique=False,
        postgresql_where=sa.text("workcenter IS NOT NULL"),
    )
    op.create_index(
        "entries_due",
        "entries",
        ["lane", sa.literal_column("state DESC"), "seq"],
        unique=False,
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_index(
        "entries_key_once",
        "entries",
        ["key_digest"],
        unique=True,
        postgresql_where=sa.text("key_digest IS NOT NULL"),
    )
    op.create_index(
        "entries_one_call_a_lane",
        "entries",
        ["lane"],
        unique=True,
        postgresql_where=sa.text("state = 'sending'"),
    )
    op.create_index(
        op.f("entries_state_company_id_id_idx"), "entries", ["state", "company_id", "id"], unique=False
    )
    op.create_index(
        "entries_statuses",
        "entries",
        ["lane", "seq"],
        unique=False,
        postgresql_where=sa.text("kind = 'status'"),
    )
    op.create_index(
        op.f("entries_subjects_idx"),
        "entries",
        ["subjects"],
        unique=False,
        postgresql_using="gin",
        postgresql_with={"fastupdate": "off"},
        postgresql_where=sa.text("subjects IS NOT NULL"),
    )
    op.create_table(
        "outages",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("credentials", sa.Boolean(), nullable=False),
        sa.Column("holds", sa.Boolean(), nullable=False),
        sa.Column("since", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("probe_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("company_id", name=op.f("outages_pkey")),
    )
    op.create_table(
        "pauses",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("after_restore", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("since", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("company_id", name=op.f("pauses_pkey")),
    )
    op.create_table(
        "restores",
        sa.Column("epoch", sa.Text(collation="C"), nullable=False),
        sa.PrimaryKeyConstraint("epoch", name=op.f("restores_pkey")),
    )
    op.create_table(
        "revisions",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("company_id", name=op.f("revisions_pkey")),
    )
    op.create_table(
        "workcenters",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("site_id", sa.Text(collation="C"), nullable=False),
        sa.Column("plex_key", sa.BigInteger(), nullable=False),
        sa.Column("plex_code", sa.Text(), nullable=False),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("require_operator", sa.Boolean(), nullable=False),
        sa.Column("max_quantity", sa.Numeric(), nullable=True),
        sa.Column("approve", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("statuses", sa.JSON(), nullable=False),
        sa.Column("scrap_reasons", sa.ARRAY(sa.Text()), nullable=False),
        sa.PrimaryKeyConstraint("company_id", "id", name=op.f("workcenters_pkey")),
    )
    op.create_table(
        "steps",
        sa.Column("entry_id", sa.Text(collation="C"), nullable=False),
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("result", sa.Text(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(
            ["entry_id"], ["entries.id"], name=op.f("steps_entry_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("entry_id", "id", name=op.f("steps_pkey")),
    )
