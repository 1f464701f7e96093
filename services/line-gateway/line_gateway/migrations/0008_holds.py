"""Adds the tables of quality holds, and finds a unit by its container."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "held_units",
        sa.Column("hold_id", sa.Text(collation="C"), nullable=False),
        sa.Column("unit_id", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("containers", postgresql.ARRAY(sa.Text()), server_default="{}", nullable=False),
        sa.Column("packages", postgresql.ARRAY(sa.Text()), server_default="{}", nullable=False),
        sa.Column("names", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("released_in", sa.Integer(), nullable=True),
        sa.Column("decision", sa.Text(), nullable=True),
        sa.Column("carried_out", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.PrimaryKeyConstraint("hold_id", "unit_id", name=op.f("held_units_pkey")),
    )
    op.create_index(
        op.f("held_units_company_id_unit_id_idx"), "held_units", ["company_id", "unit_id"], unique=False
    )
    op.create_index(
        op.f("held_units_names_idx"), "held_units", ["names"], unique=False, postgresql_using="gin"
    )
    op.create_table(
        "holds",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("lot", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("missing", postgresql.ARRAY(sa.Integer()), nullable=False),
        sa.Column("decision", sa.Text(), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("ended_by", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("holds_pkey")),
    )
    op.create_index(op.f("holds_company_id_idx"), "holds", ["company_id"], unique=False)
    op.create_table(
        "pending_holds",
        sa.Column("hold_id", sa.Text(collation="C"), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("line", sa.Text(collation="C"), nullable=False),
        sa.PrimaryKeyConstraint("hold_id", "revision", "line", name=op.f("pending_holds_pkey")),
    )
    op.create_index(
        "units_container_idx",
        "units",
        ["company_id", "container"],
        unique=False,
        postgresql_where=sa.text("container IS NOT NULL"),
    )
