"""Renames the table `rows` to `escalations`, and some columns to standard terms. No table is rewritten."""

from alembic import op

revision = "0003"
down_revision = "0002"

_COLUMNS = (
    ("escalations", "parker_id", "creator_id"),
    ("escalations", "parked_facets", "creator_facets"),
    ("items", "row_id", "escalation_id"),
    ("history", "row_id", "escalation_id"),
    ("trace_facts", "row_id", "escalation_id"),
    ("lots", "likeness", "normalized"),
    ("sign_in_tries", "who", "key"),
)

_CONSTRAINTS = (
    ("escalations", "rows_pkey", "escalations_pkey"),
    ("escalations", "one_row_per_key", "one_escalation_per_key"),
    ("escalations", "only_an_ended_row_has_an_end", "only_an_ended_escalation_has_an_end"),
    ("items", "items_row_id_fkey", "items_escalation_id_fkey"),
    ("history", "history_row_id_fkey", "history_escalation_id_fkey"),
)

_INDEXES = (
    ("rows_by_due_time", "escalations_by_due_time"),
    ("rows_by_facets", "escalations_by_facets"),
    ("rows_by_parker", "escalations_by_creator"),
    ("rows_by_role", "escalations_by_role"),
    ("rows_by_role_and_urgency", "escalations_by_role_and_urgency"),
    ("rows_by_type", "escalations_by_type"),
    ("rows_by_urgency", "escalations_by_urgency"),
    ("rows_correlation_id_idx", "escalations_correlation_id_idx"),
    ("unanswered_rows", "unanswered_escalations"),
)


def upgrade() -> None:
    op.rename_table("rows", "escalations")
    for table, old, new in _COLUMNS:
        op.alter_column(table, old, new_column_name=new)
    for table, old, new in _CONSTRAINTS:
        op.execute(f"ALTER TABLE {table} RENAME CONSTRAINT {old} TO {new}")
    for old, new in _INDEXES:
        op.execute(f"ALTER INDEX {old} RENAME TO {new}")
