"""Lets a connection be a script, and keeps whether the ERP has accepted its credentials."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("connections", sa.Column("name", sa.Text(), server_default="Plex", nullable=False))
    op.add_column(
        "connections", sa.Column("credentials_revision", sa.BigInteger(), server_default="0", nullable=False)
    )
    op.add_column(
        "connections", sa.Column("signed_in", sa.Boolean(), server_default=sa.text("false"), nullable=False)
    )
    op.add_column("connections", sa.Column("script_id", sa.Text(), nullable=True))
    for column in ("container_statuses", "base_url", "username", "sealed_password", "data_sources"):
        op.alter_column("connections", column, nullable=True)
    op.add_column("entries", sa.Column("erp_name", sa.Text(), server_default="Plex", nullable=False))
    op.add_column("entries", sa.Column("script_id", sa.Text(), nullable=True))
    op.add_column("entries", sa.Column("unanswered_finds", sa.Integer(), server_default="0", nullable=False))
    op.alter_column("workcenters", "plex_key", existing_type=sa.BIGINT(), nullable=True)
    op.alter_column("workcenters", "plex_code", existing_type=sa.TEXT(), nullable=True)
