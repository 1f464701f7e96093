"""Hook numbers in place of setups.

The revisions in `setups` are not copied: they only tell a running replica that its cache is stale.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "hook_numbers",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("last_number", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("company_id", name=op.f("hook_numbers_pkey")),
    )
    op.execute("LOCK setups")
    op.execute("INSERT INTO hook_numbers SELECT company_id, last_hook_number FROM setups")
    op.drop_table("setups")
