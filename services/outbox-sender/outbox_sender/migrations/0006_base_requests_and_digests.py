"""Each entry's base request, each step's request, the state `superseded`, and the digests' items."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_STATES = (
    *("awaiting_approval", "queued", "sending", "sent", "stopped", "declined", "superseded"),
    *("refused", "not_sent", "failed", "unconfirmed"),
)

# A patch overwrote the request, so an entry that a hook has changed since its last correction gets no base.
_SET_BASE_REQUESTS = """
UPDATE entries SET base_request = request
WHERE state NOT IN ('sent', 'stopped', 'declined') AND result NOT LIKE '%A hook changed %' AND NOT EXISTS (
    SELECT FROM steps WHERE entry_id = entries.id AND result LIKE '%A hook changed %' AND attempt >= (
        SELECT coalesce(max(attempt), 1) FROM steps
        WHERE entry_id = entries.id AND result LIKE '% corrected the request.%'
    )
)
"""

_NAME_ATTEMPTS_IN_ALERTS = """
UPDATE alerts SET subject = subject || '/' || attempt FROM entries
WHERE alerts.kind = 'unconfirmed' AND entries.id = subject
"""

_GATHER_UNFINISHED = """
INSERT INTO digest_items (company_id, entry_id, kind, subject)
SELECT company_id, id, 'writes-awaiting-approval', concat(site_id, '/', line_id)
FROM entries LEFT JOIN line_workcenters USING (company_id, site_id, workcenter)
WHERE state = 'awaiting_approval'
UNION ALL
SELECT company_id, id, split_part(id, '_', 1) || 's-unsent',
       CASE WHEN state = 'refused' AND broken_rule IS NOT NULL THEN 'plant-rule' ELSE state END
FROM entries
WHERE state IN ('refused', 'not_sent', 'failed') AND kind <> 'container_status' AND surface <> 'escalation'
ORDER BY id
"""


def upgrade() -> None:
    op.create_table(
        "digest_items",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("entry_id", sa.Text(collation="C"), nullable=False),
        sa.Column("kind", sa.Text(collation="C"), nullable=False),
        sa.Column("subject", sa.Text(collation="C"), nullable=False),
        sa.Column("detail", sa.Text(), nullable=True),
        sa.Column("withdrawn", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("shown_in", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["entry_id"], ["entries.id"], name=op.f("digest_items_entry_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("digest_items_pkey")),
    )
    op.create_index(
        op.f("digest_items_company_id_kind_subject_id_idx"),
        "digest_items",
        ["company_id", "kind", "subject", "id"],
        unique=False,
    )
    op.create_index(op.f("digest_items_entry_id_idx"), "digest_items", ["entry_id"], unique=False)
    op.create_index(
        "digest_items_unshown",
        "digest_items",
        ["id"],
        unique=False,
        postgresql_where=sa.text("shown_in IS NULL"),
    )
    op.add_column("entries", sa.Column("base_request", sa.JSON(), nullable=True))
    op.add_column("steps", sa.Column("request", sa.JSON(), nullable=True))
    op.drop_constraint("entries_state_is_known", "entries")
    op.create_check_constraint("entries_state_is_known", "entries", f"state IN {_STATES}")
    op.drop_index("entries_final", "entries")
    is_final = sa.text("state IN ('sent', 'stopped', 'declined', 'superseded')")
    op.create_index("entries_final", "entries", ["updated_at"], postgresql_where=is_final)
    for statement in (_SET_BASE_REQUESTS, _NAME_ATTEMPTS_IN_ALERTS, _GATHER_UNFINISHED):
        op.execute(statement)
