"""Store the events that no webhook wants in compressed bundles."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "event_bundles",
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("first_id", sa.Text(collation="C"), nullable=False),
        sa.Column("last_id", sa.Text(collation="C"), nullable=False),
        sa.Column("labels", sa.ARRAY(sa.Integer()), nullable=False),
        sa.Column("events", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("created_at", "company_id", name=op.f("event_bundles_pkey")),
    )
    op.execute("ALTER TABLE event_bundles ALTER COLUMN events SET STORAGE EXTERNAL")  # it comes compressed
    op.create_index("bundles_by_id", "event_bundles", ["company_id", "last_id", "first_id"])
    op.create_index("bundles_by_label", "event_bundles", ["labels"], postgresql_using="gin")
    op.alter_column("events", "unwanted", server_default=sa.text("false"))
