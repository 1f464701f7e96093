"""ERP scripts and time zones."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "erp_attempts",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("ref", sa.Text(collation="C"), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("call_ids", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("deadline", sa.DateTime(timezone=True), nullable=False),
        sa.Column("closed", sa.Boolean(), nullable=False),
        sa.Column("reply", sa.JSON(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("company_id", "ref", "attempt", name=op.f("erp_attempts_pkey")),
    )
    op.create_index(op.f("erp_attempts_created_at_idx"), "erp_attempts", ["created_at"], unique=False)
    op.create_table(
        "erp_connections",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("script_id", sa.Text(collation="C"), nullable=True),
        sa.PrimaryKeyConstraint("company_id", name=op.f("erp_connections_pkey")),
    )
    op.create_table(
        "site_time_zones",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("site_id", sa.Text(collation="C"), nullable=False),
        sa.Column("time_zone", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("company_id", "site_id", name=op.f("site_time_zones_pkey")),
    )
    op.add_column(
        "scripts", sa.Column("functions", sa.ARRAY(sa.Text()), server_default="{main}", nullable=False)
    )
