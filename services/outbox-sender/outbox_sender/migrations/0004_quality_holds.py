"""Quality holds, the names and containers that they cover, and the statuses to set in Plex."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "held_containers",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("name", sa.Text(collation="C"), nullable=False),
        sa.Column("spelling", sa.Text(), nullable=False),
        sa.Column("hold_id", sa.Text(collation="C"), nullable=False),
        sa.Column("status_queued", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("decisions", sa.ARRAY(sa.Text()), server_default="{}", nullable=False),
        sa.PrimaryKeyConstraint("company_id", "name", name=op.f("held_containers_pkey")),
    )
    op.create_index(
        "held_containers_unqueued",
        "held_containers",
        ["company_id"],
        unique=False,
        postgresql_where=sa.text("NOT status_queued"),
    )
    op.create_table(
        "held_names",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("hold_id", sa.Text(collation="C"), nullable=False),
        sa.Column("unit_id", sa.Text(collation="C"), nullable=False),
        sa.Column("kind", sa.Text(collation="C"), nullable=False),
        sa.Column("name", sa.Text(collation="C"), nullable=False),
        sa.Column("spelling", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint(
            "company_id", "hold_id", "unit_id", "kind", "name", name=op.f("held_names_pkey")
        ),
    )
    op.create_index(
        op.f("held_names_company_id_name_idx"), "held_names", ["company_id", "name"], unique=False
    )
    op.create_table(
        "holds",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("changes_stored", sa.Integer(), nullable=False),
        sa.Column("ended", sa.Boolean(), nullable=False),
        sa.Column("ack_due", sa.Boolean(), nullable=False),
        sa.Column("awaited_moves", sa.ARRAY(sa.Text()), nullable=True),
        sa.PrimaryKeyConstraint("company_id", "id", name=op.f("holds_pkey")),
    )
    op.create_index("holds_ack_due", "holds", ["id"], unique=False, postgresql_where=sa.text("ack_due"))
    op.add_column(
        "connections", sa.Column("container_statuses", sa.JSON(), server_default="{}", nullable=False)
    )
    op.alter_column("connections", "container_statuses", server_default=None)
    op.create_index(
        "entries_builds",
        "entries",
        ["company_id", sa.literal_column("lower(master_unit)")],
        unique=False,
        postgresql_where=sa.text("kind = 'master_unit_build'"),
    )
