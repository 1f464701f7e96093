"""Add single sign-on to users."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("users", sa.Column("sign_on_issuer", sa.Text(), nullable=True))
    op.add_column("users", sa.Column("sign_on_subject", sa.Text(), nullable=True))
    op.add_column("users", sa.Column("sign_on_groups", sa.ARRAY(sa.Text()), nullable=True))
    op.create_index(
        "one_user_per_subject", "users", ["company_id", "sign_on_issuer", "sign_on_subject"], unique=True
    )
