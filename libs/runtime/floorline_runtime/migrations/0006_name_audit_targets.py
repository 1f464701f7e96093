"""Gives each audit record the name of its target."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

# Postgres cannot read a field of a JSON document that has an escaped NUL anywhere.
_AS_STATED = r"""
UPDATE audit SET target_name = CASE split_part(action, '.', 1)
    WHEN 'token' THEN stated ->> 'user'
    WHEN 'hook' THEN 'Hook ' || (stated ->> 'number')
    WHEN 'email' THEN stated ->> 'subject'
    WHEN 'parked-event' THEN (stated ->> 'topic') || ' ' || (stated ->> 'seq')
    ELSE stated ->> 'name'
END
FROM (SELECT id, replace(changes::text, '\u0000', '\u0020')::json AS stated FROM audit) AS parsed
WHERE parsed.id = audit.id AND split_part(action, '.', 1)
    IN ('token', 'hook', 'email', 'parked-event', 'user', 'tablet', 'script', 'webhook')
"""

# A record that states no name takes the last one stated before it, or else the first one after it.
_FROM_NEIGHBOURS = """
WITH runs AS (
    SELECT id, company_id, target, target_name,
        greatest(count(target_name) OVER (PARTITION BY company_id, target ORDER BY id), 1) AS run
    FROM audit
), named AS (
    SELECT id, max(target_name) OVER (PARTITION BY company_id, target, run) AS name FROM runs
)
UPDATE audit SET target_name = coalesce(
    named.name, (SELECT name FROM identity.users WHERE users.id = audit.target), audit.target
)
FROM named WHERE named.id = audit.id AND target_name IS NULL
"""


def upgrade() -> None:
    op.add_column("audit", sa.Column("target_name", sa.Text()))
    op.execute(_AS_STATED)
    op.execute(_FROM_NEIGHBOURS)
    op.alter_column("audit", "target_name", nullable=False)
