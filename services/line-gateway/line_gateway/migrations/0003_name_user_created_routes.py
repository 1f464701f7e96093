"""Renames `routes.custom` to say what it means."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.alter_column("routes", "custom", new_column_name="user_created")
