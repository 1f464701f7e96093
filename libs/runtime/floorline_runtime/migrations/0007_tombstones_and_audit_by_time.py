"""Add tombstones and index the audit by time."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "tombstones",
        sa.Column("digest", sa.Uuid(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("tombstones_pkey")),
    )
    op.create_index(op.f("audit_created_at_idx"), "audit", ["created_at"], unique=False)
