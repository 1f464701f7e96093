"""Names the writes and moves in the audit log by their kinds and workcenters."""

from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.execute(
        "UPDATE audit SET target_name = concat_ws(' at ', kind, workcenter) FROM entries"
        " WHERE action = 'plant-rule.waived' AND entries.id = target"
    )
