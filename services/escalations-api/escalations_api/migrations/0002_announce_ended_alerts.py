"""Announces the alerts that ended before there was an `alert.ended` event.

A service that has already heard of an ending, or closed the alert itself, ignores it.
"""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # An event is one line of JSON. json_build_object and the stored resolution add no line breaks.
    op.execute(
        """
        INSERT INTO outbox (topic, line)
        SELECT 'escalations-api.alerts', json_build_object(
            'type', 'alert.ended', 'id', 'evt_' || id, 'at', ended_at, 'companyId', company_id,
            'correlationId', correlation_id, 'key', key, 'resolvedBy', resolved_by, 'resolution', resolution
        )::text
        FROM rows
        WHERE ended_at IS NOT NULL AND parker_id IS NULL
          AND type NOT IN ('handoff', 'handoff-error', 'off-route')
        ORDER BY ended_at
        """
    )
