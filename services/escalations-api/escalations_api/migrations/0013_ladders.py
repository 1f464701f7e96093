"""Adds lines' ladders, and each escalation's progress on one."""

from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE line_ladders (
            company_id text COLLATE "C",
            site_id text COLLATE "C",
            line_id text COLLATE "C",
            rules json NOT NULL,
            PRIMARY KEY (company_id, site_id, line_id)
        )
    """)
    op.execute("""
        ALTER TABLE escalations
            ADD ladder json,
            ADD ladder_began_at timestamptz,
            ADD next_step_at timestamptz,
            ADD escalated_to text[] NOT NULL DEFAULT '{}',
            ADD trouble text COLLATE "C",
            DROP due_at
    """)
    op.execute("""
        ALTER TABLE escalations ADD due_at timestamptz GENERATED ALWAYS AS (
            CASE WHEN ended_at IS NULL
            THEN least(expires_at, next_step_at, coalesce(claimed_until, escalates_at)) END
        ) STORED
    """)
    op.execute("CREATE INDEX escalations_by_due_time ON escalations (due_at) WHERE due_at IS NOT NULL")
    op.execute(
        "CREATE INDEX escalated_escalations ON escalations (company_id, status) WHERE escalated_to <> '{}'"
    )
    op.execute(
        "CREATE INDEX escalations_by_trouble ON escalations (company_id, trouble) WHERE trouble IS NOT NULL"
    )
