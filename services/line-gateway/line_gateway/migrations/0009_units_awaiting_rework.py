"""Records that a hold has released a unit for rework."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column(
        "units", sa.Column("awaits_rework", sa.Boolean(), nullable=False, server_default=sa.false())
    )
