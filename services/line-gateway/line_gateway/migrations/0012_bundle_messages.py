"""Lets a row of the message log hold a compressed bundle of messages."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.drop_column("messages", "company_id")
    op.alter_column("messages", "payload", nullable=True)
    op.add_column("messages", sa.Column("keys", sa.ARRAY(sa.BigInteger())))
    op.add_column("messages", sa.Column("bundle", sa.LargeBinary()))
    op.execute("ALTER TABLE messages ALTER COLUMN id SET INCREMENT BY 64")
    op.create_index(
        "messages_keys_idx",
        "messages",
        ["keys"],
        postgresql_using="gin",
        postgresql_with={"gin_pending_list_limit": 64},
        postgresql_where=sa.text("keys IS NOT NULL"),
    )
