"""Tells the production log the container numbers that Plex gave before there was a `fact.named` event."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.execute(
        """
        INSERT INTO outbox (topic, line)
        SELECT 'outbox-sender.facts', json_build_object(
            'type', 'fact.named', 'id', 'evt_' || md5(id), 'at', updated_at, 'companyId', company_id,
            'correlationId', correlation_id, 'unitId', unit_id, 'siteId', site_id,
            'lineId', CASE WHEN submitted_by IS NULL THEN split_part(key, '/', 3) END,
            'by', 'floorline', 'occurredAt', updated_at, 'name', serial_no, 'writeId', id
        )::text
        FROM entries
        WHERE kind = 'production' AND state = 'sent' AND unit_id IS NOT NULL AND serial_no IS NOT NULL
        ORDER BY id
        """
    )
