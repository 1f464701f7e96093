"""The statements that write the `entries` table and its history."""

from floorline_contracts.escalations import SYSTEM
from floorline_runtime.config_cache import revision_sql
from floorline_runtime.db.database import unsized
from outbox_sender.tables import entries

_INSERTED_COLUMNS = ", ".join(
    column.name for column in entries.c if column.name not in ("seq", "due_at", "erp_name")
)
UPDATED_COLUMNS = {
    "version": "int",
    "state": "text",
    "attempt": "int",
    "tries": "int",
    "site_id": "text",
    "plex_code": "text",
    "master_unit": "text",
    "request": "json",
    "base_request": "json",
    "hooks_ran": "bool",
    "notes": "text[]",
    "result": "text",
    "approved_by": "text",
    "broken_rule": "text",
    "waived": "text[]",
    "call_id": "text",
    "erp_name": "text",
    "script_id": "text",
    "unanswered_finds": "int",
    "data_source_id": "bigint",
    "transaction_no": "text",
    "serial_no": "text",
    "read_back": "json",
    "answer": "json",
}

# Skips an entry whose idempotency key is taken, and returns the ids of the others.
INSERT_ENTRIES = f"""
WITH added AS (
    INSERT INTO entries ({_INSERTED_COLUMNS}, due_at, erp_name)
    SELECT {_INSERTED_COLUMNS}, CASE WHEN state = 'queued' THEN now() END,
        coalesce((SELECT name FROM connections WHERE company_id = new.company_id), erp_name)
    FROM json_populate_recordset(NULL::entries, $1) AS new
    ON CONFLICT (key_digest) WHERE key_digest IS NOT NULL DO NOTHING
    RETURNING id, state, attempt, result, request, submitted_by
)
INSERT INTO steps (entry_id, state, attempt, result, request, by)
SELECT id, state, attempt, result, request, coalesce(submitted_by, '{SYSTEM}') FROM added
RETURNING entry_id
"""

# The version check is an optimistic lock. `= ANY` makes the planner use the primary key, whatever it
# estimates for the sizes of the batch and the table.
UPDATE_ENTRIES = f"""
WITH saved AS (
    UPDATE entries AS old SET
        {", ".join(f"{name} = new.{name}" for name in UPDATED_COLUMNS)},
        due_at = now() + new.due_in * interval '1 second',
        deadline = coalesce(now() + new.deadline_in * interval '1 second', old.deadline),
        updated_at = now()
    FROM json_to_recordset($1) AS new (
        id text, {", ".join(f"{name} {kind}" for name, kind in UPDATED_COLUMNS.items())},
        due_in float8, deadline_in float8, by text, in_history bool, config_revision bigint
    )
    WHERE old.id = ANY ({unsized("$2::text[]")}) AND old.id = new.id AND old.version = new.version - 1
      AND (new.config_revision IS NULL OR new.config_revision = {revision_sql("old.company_id")})
    RETURNING old.id, old.due_at, old.deadline, old.updated_at,
        new.state, new.attempt, new.result, new.request, new.by, new.in_history
), history AS (
    INSERT INTO steps (entry_id, state, attempt, result, request, by)
    SELECT id, state, attempt, result, request, by FROM saved WHERE in_history
)
SELECT id, due_at, deadline, updated_at FROM saved
"""

# For `DeadlineClock`. It leaves out an entry that has been saved since the step, by the new time. The new
# version stops a lane from acting on a deadline that it read before.
SHIFT_DEADLINES = """
UPDATE entries SET due_at = due_at + $1, deadline = deadline + $1, version = version + 1
WHERE (state IN ('sending', 'unconfirmed') OR state = 'queued' AND tries > 1)
  AND updated_at NOT BETWEEN $2::timestamptz + $1 AND clock_timestamp()
"""
