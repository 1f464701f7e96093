"""Allow emails that no script has sent."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.alter_column("emails", "execution_id", existing_type=sa.TEXT(collation="C"), nullable=True)
    op.alter_column("emails", "template", existing_type=sa.TEXT(), nullable=True)
