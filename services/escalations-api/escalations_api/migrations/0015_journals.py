"""Keep the first entries of an escalation's history in its own row. Existing ones have theirs in tables."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("escalations", sa.Column("journal", sa.LargeBinary(), server_default="", nullable=False))
    op.add_column(
        "escalations", sa.Column("journal_full", sa.Boolean(), server_default="true", nullable=False)
    )
