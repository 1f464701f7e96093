"""Adds `messages.repairs`: what was corrected or dropped when a machine's message was read."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("messages", sa.Column("repairs", sa.Text()))
