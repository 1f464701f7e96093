"""Keeps the quantity in each container that is being filled."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "container_levels",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("unit_id", sa.Text(collation="C"), nullable=False),
        sa.Column("quantity", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("company_id", "unit_id", name=op.f("container_levels_pkey")),
    )
