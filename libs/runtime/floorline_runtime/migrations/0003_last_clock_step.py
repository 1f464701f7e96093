"""The latest step of the clock, so that only one replica moves the deadlines for it."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "last_clock_step",
        sa.Column("singleton", sa.Boolean(), server_default=sa.text("true"), nullable=False),
        sa.Column("size", sa.Interval(), nullable=False),
        sa.Column("read_before", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("singleton", name=op.f("last_clock_step_pkey")),
    )
