"""Keeps the containers that a unit had before Plex gave it another."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column(
        "units", sa.Column("replaced_containers", sa.ARRAY(sa.Text()), nullable=False, server_default="{}")
    )
    op.create_index(
        "units_replaced_containers_idx",
        "units",
        ["replaced_containers"],
        postgresql_using="gin",
        postgresql_where=sa.text("replaced_containers <> '{}'"),
    )
