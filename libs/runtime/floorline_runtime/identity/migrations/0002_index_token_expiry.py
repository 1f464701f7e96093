"""Indexes the time at which a token expires, which retention scans."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_index(
        "tokens_by_expiry", "tokens", ["expires_at"], postgresql_where=sa.text("expires_at IS NOT NULL")
    )
