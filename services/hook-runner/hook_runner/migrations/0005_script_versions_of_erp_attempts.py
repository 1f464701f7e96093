"""Script versions of ERP attempts."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("erp_attempts", sa.Column("script_version", sa.Integer(), nullable=True))
