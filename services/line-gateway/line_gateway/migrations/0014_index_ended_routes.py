"""Index ended routes."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.create_index(
        "routes_ended_idx", "routes", ["created_at"], unique=False, postgresql_where=sa.text("NOT live")
    )
