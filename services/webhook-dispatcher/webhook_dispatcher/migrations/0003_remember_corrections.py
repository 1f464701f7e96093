"""Remember a correction until the next message."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column(
        "webhooks", sa.Column("corrected", sa.Boolean(), server_default=sa.text("false"), nullable=False)
    )
