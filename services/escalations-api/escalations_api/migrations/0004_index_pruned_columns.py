"""Indexes the columns that retention scans."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_index(
        "escalations_by_end", "escalations", ["ended_at"], postgresql_where=sa.text("ended_at IS NOT NULL")
    )
    op.create_index("sign_in_tries_by_age", "sign_in_tries", ["last_at"])
