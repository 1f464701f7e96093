"""Add a language to users."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("users", sa.Column("language", sa.Text(), server_default="en", nullable=False))
