"""Names the routes in the audit log by their keys."""

from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.execute(
        "UPDATE audit SET target_name = routes.key FROM routes"
        " WHERE action = 'route.cancelled' AND routes.id = target"
    )
