"""Lets a row of the outbox hold several events, and compresses events with LZ4, which is the faster."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("outbox", sa.Column("size", sa.Integer(), server_default=sa.text("1"), nullable=False))
    op.execute("ALTER TABLE outbox ALTER COLUMN line SET COMPRESSION lz4")
    op.execute("ALTER TABLE stream_batches ALTER COLUMN lines SET COMPRESSION lz4")
