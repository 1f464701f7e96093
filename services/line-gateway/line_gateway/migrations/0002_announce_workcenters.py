"""Announces the workcenters of the lines that were declared before there was a `line.workcenters` event."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # An event is one line of JSON. Neither json_build_object nor a text array adds line breaks.
    op.execute(
        """
        INSERT INTO outbox (topic, line)
        SELECT 'line-gateway.workcenters', json_build_object(
            'type', 'line.workcenters', 'id', 'evt_' || md5(id), 'at', updated_at, 'companyId', company_id,
            'siteId', file ->> 'siteId', 'lineId', file ->> 'lineId',
            'workcenters', ARRAY(
                SELECT DISTINCT machine ->> 'workcenter'
                FROM json_array_elements(file -> 'machines') AS machine
                WHERE machine ->> 'workcenter' IS NOT NULL
                ORDER BY 1
            )
        )::text
        FROM lines
        WHERE state = 'active'
        ORDER BY id
        """
    )
