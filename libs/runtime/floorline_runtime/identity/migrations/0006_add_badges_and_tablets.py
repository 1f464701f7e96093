"""Add badges and tablets."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "tablets",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("site_id", sa.Text(collation="C"), nullable=False),
        sa.Column("line_id", sa.Text(collation="C"), nullable=False),
        sa.Column("station_id", sa.Text(collation="C"), nullable=False),
        sa.Column("roles", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("lock_after", sa.Text(), nullable=False),
        sa.Column("code_hash", sa.LargeBinary(), nullable=True),
        sa.Column("code_expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("secret_hash", sa.LargeBinary(), nullable=True),
        sa.Column("enrolled_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("operator_id", sa.Text(collation="C"), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["company_id"], ["companies.id"], name=op.f("tablets_company_id_fkey")),
        sa.ForeignKeyConstraint(
            ["operator_id"], ["users.id"], name=op.f("tablets_operator_id_fkey"), ondelete="SET NULL"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("tablets_pkey")),
        sa.UniqueConstraint("code_hash", name=op.f("tablets_code_hash_key")),
        sa.UniqueConstraint("operator_id", name=op.f("tablets_operator_id_key")),
        sa.UniqueConstraint("secret_hash", name=op.f("tablets_secret_hash_key")),
    )
    op.add_column("tokens", sa.Column("tablet_id", sa.Text(collation="C"), nullable=True))
    op.add_column(
        "tokens", sa.Column("by_badge", sa.Boolean(), server_default=sa.text("false"), nullable=False)
    )
    op.create_index(op.f("tokens_tablet_id_idx"), "tokens", ["tablet_id"], unique=False)
    op.create_foreign_key(
        op.f("tokens_tablet_id_fkey"), "tokens", "tablets", ["tablet_id"], ["id"], ondelete="CASCADE"
    )
    op.add_column("users", sa.Column("badge_hash", sa.LargeBinary(), nullable=True))
    op.add_column("users", sa.Column("badge_shape", sa.Text(), nullable=True))
    op.create_unique_constraint(op.f("users_badge_hash_key"), "users", ["badge_hash"])
