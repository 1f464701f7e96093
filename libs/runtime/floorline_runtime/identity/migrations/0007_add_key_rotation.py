"""Add key rotation, and revoke the tokens of disabled accounts."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("installation", sa.Column("former_key_check", sa.LargeBinary(), nullable=True))
    op.create_table(
        "hashing_keys",
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("purpose", name=op.f("hashing_keys_pkey")),
    )
    op.execute("DELETE FROM tokens USING users WHERE users.id = user_id AND disabled")
