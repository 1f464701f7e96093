"""Sends the production log the results that the first release had acknowledged and not put on a row.

escalations-api migrates those that are on rows. The others wait in a route for its next hop, or are in the
message log because they matched no job.
"""

from alembic import op

revision = "0007"
down_revision = "0006"

# The documents are of version 1. What a person entered is on her own row, so only machines' hops count.
_IN_ROUTES = """
SELECT route.line, route.correlation_id, route.updated_at AS at, hop ->> 'station' AS station,
    (part -> 'trace')::jsonb AS report
FROM routes AS route, json_array_elements(route.state -> 'hops') AS hop,
    json_each(hop -> 'parts') AS parts (unit_id, part)
WHERE route.live AND part -> 'trace' IS NOT NULL AND part -> 'recorded' IS NULL AND hop -> 'by_hand' IS NULL
"""

# Only a message with one of these refusals is known to be valid JSON.
_UNMATCHED = """
SELECT line, correlation_id, created_at AS at, machine_id AS station, payload FROM messages
WHERE channel = 'events' AND job_id IS NOT NULL
    AND (refusal LIKE 'No row has the job %' OR refusal LIKE '% is not a unit of the job %')
"""


def upgrade() -> None:
    # An event is one line of JSON. Neither json_build_object nor jsonb's text has line breaks.
    op.execute(
        f"""
        WITH unmatched AS MATERIALIZED ({_UNMATCHED}),
        results AS (
            {_IN_ROUTES}
            UNION ALL
            SELECT line, correlation_id, at, station, payload::jsonb FROM unmatched
            WHERE payload::jsonb ->> 'event' = 'finished'
        )
        INSERT INTO outbox (topic, line)
        SELECT 'line-gateway.facts', json_build_object(
            'type', 'fact.worked', 'id', 'evt_' || md5(concat(line, station, report)), 'at', at,
            'companyId', company_id, 'correlationId', correlation_id,
            'siteId', file ->> 'siteId', 'lineId', file ->> 'lineId',
            'operatorRole', file -> 'roles' ->> 'operator',
            'unitId', report -> 'unitId', 'by', station, 'occurredAt', at,
            'work', json_build_object(
                'station', station, 'jobId', report -> 'jobId',
                'process', CASE WHEN report ->> 'event' IS NULL THEN report -> 'process' END,
                'recipe', CASE WHEN report ->> 'event' IS NULL THEN report -> 'recipe' END,
                'result', report -> 'result', 'reason', report -> 'reason',
                'materials', coalesce(nullif(report -> 'materials', 'null'), '[]'),
                'measurements', report -> 'measurements'
            )
        )::text
        FROM results JOIN lines ON lines.id = results.line
        ORDER BY at
        """
    )
