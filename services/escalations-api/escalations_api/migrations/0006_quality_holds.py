"""Quality holds."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "holds",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("key", sa.Text(collation="C"), nullable=True),
        sa.Column("request_digest", sa.Text(), nullable=False),
        sa.Column("lot", sa.Text(collation="C"), nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("site_id", sa.Text(collation="C"), nullable=True),
        sa.Column("line_id", sa.Text(collation="C"), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("applied", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.Column("confirmed_revision", sa.Integer(), nullable=False),
        sa.Column("unconfirmed_since", sa.DateTime(timezone=True), nullable=True),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("ended_by", sa.Text(), nullable=True),
        sa.Column("decision", sa.Text(), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("holds_pkey")),
        sa.UniqueConstraint("company_id", "key", name="one_hold_per_key"),
    )
    op.create_index(
        "open_holds", "holds", ["company_id"], unique=False, postgresql_where=sa.text("ended_at IS NULL")
    )
    op.create_index(
        "unconfirmed_holds",
        "holds",
        ["unconfirmed_since"],
        unique=False,
        postgresql_where=sa.text("unconfirmed_since IS NOT NULL"),
    )
    op.create_table(
        "hold_units",
        sa.Column("hold_id", sa.Text(collation="C"), nullable=False),
        sa.Column("unit_id", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("held_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("containers", sa.ARRAY(sa.Text()), server_default="{}", nullable=False),
        sa.Column("packages", sa.ARRAY(sa.Text()), server_default="{}", nullable=False),
        sa.Column("site_id", sa.Text(collation="C"), nullable=True),
        sa.Column("line_id", sa.Text(collation="C"), nullable=True),
        sa.Column("station", sa.Text(), nullable=True),
        sa.Column("found_by", sa.Text(), nullable=True),
        sa.Column("found_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("decision", sa.Text(), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("released_by", sa.Text(), nullable=True),
        sa.Column("released_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("release_revision", sa.Integer(), nullable=True),
        sa.Column("release_applied_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["hold_id"], ["holds.id"], name=op.f("hold_units_hold_id_fkey")),
        sa.PrimaryKeyConstraint("hold_id", "unit_id", name=op.f("hold_units_pkey")),
    )
    op.create_index(
        "held_units", "hold_units", ["company_id"], unique=False, postgresql_where=sa.text("decision IS NULL")
    )
    op.create_index("holds_by_unit", "hold_units", ["company_id", "unit_id"], unique=False)
