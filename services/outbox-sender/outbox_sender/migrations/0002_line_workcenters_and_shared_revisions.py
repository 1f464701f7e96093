"""Lines' workcenters, the runtime's configuration revisions, and an index for retention."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "line_workcenters",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("site_id", sa.Text(collation="C"), nullable=False),
        sa.Column("workcenter", sa.Text(collation="C"), nullable=False),
        sa.Column("line_id", sa.Text(collation="C"), nullable=False),
        sa.PrimaryKeyConstraint(
            "company_id", "site_id", "workcenter", "line_id", name=op.f("line_workcenters_pkey")
        ),
    )

    # The pause after a restore finds the companies by these rows, so none may be lost.
    op.execute("LOCK revisions")
    op.execute(
        "INSERT INTO config_revisions (company_id, revision) SELECT company_id, revision FROM revisions"
    )
    op.drop_table("revisions")

    op.alter_column("outages", "holds", new_column_name="blocking")
    op.create_index(
        "entries_final",
        "entries",
        ["updated_at"],
        postgresql_where=sa.text("state IN ('sent', 'stopped', 'declined')"),
    )
