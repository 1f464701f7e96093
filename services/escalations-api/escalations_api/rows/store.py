"""The statements that change rows. Each takes a whole batch."""

from collections.abc import Collection, Sequence

from escalations_api import tables
from escalations_api.rows.actions import Change
from escalations_api.rows.models import StoredRow
from floorline_runtime.db.database import Queries, Tx

_COLUMNS = ", ".join(column.name for column in tables.rows.c if not column.computed)
_CHANGING = (
    "role",
    "description",
    "parked_facets",
    "timeout",
    "status",
    "claimed_by",
    "claimant_id",
    "claimed_until",
    "resolved_by",
    "resolution",
    "item_count",
    "item_bytes",
    "expires_at",
    "escalates_at",
    "ended_at",
)

# Every batch takes keys in one order and then ids in one order, so two batches cannot deadlock.
_INSERT = f"""
INSERT INTO rows ({_COLUMNS})
SELECT {_COLUMNS} FROM json_populate_recordset(NULL::rows, $1) ORDER BY key, company_id
ON CONFLICT ON CONSTRAINT one_row_per_key DO NOTHING
RETURNING id
"""

_LOCK = f"""
SELECT {_COLUMNS} FROM rows
WHERE id = ANY ($1) OR (key = ANY ($2) AND company_id = ANY ($3))
ORDER BY id FOR NO KEY UPDATE
"""

_TAKE_KEYS_BACK = """
UPDATE rows SET key = rows.key || '~' || gen_random_uuid()
FROM unnest($1::text[], $2::text[]) AS wanted (company_id, key)
WHERE (rows.company_id, rows.key) = (wanted.company_id, wanted.key) AND parker_id IS NOT NULL
RETURNING 1
"""

_SAVE = f"""
WITH changed AS (
    UPDATE rows SET {", ".join(f"{name} = new.{name}" for name in _CHANGING)},
        metadata = coalesce(new.metadata, rows.metadata)
    FROM json_populate_recordset(NULL::rows, $2) AS new WHERE rows.id = new.id AND rows.id = ANY ($1)
), added AS (
    INSERT INTO items SELECT * FROM json_populate_recordset(NULL::items, $3)
)
INSERT INTO history (row_id, action, by, detail, at)
SELECT row_id, action, by, detail, at FROM json_populate_recordset(NULL::history, $4)
"""


async def insert(tx: Tx, rows: Sequence[StoredRow]) -> set[str]:
    """The ids of those whose key was free."""
    return set(await tx.values(_INSERT, [vars(row) for row in rows])) if rows else set()


async def take_keys_back(tx: Tx, rows: Sequence[StoredRow]) -> bool:
    """Renames any user's row that has the key of one of these. True if there was one."""
    return bool(rows and await tx.rows(_TAKE_KEYS_BACK, [r.company_id for r in rows], [r.key for r in rows]))


async def lock(tx: Tx, ids: Collection[str], keys: Collection[tuple[str, str]]) -> list[StoredRow]:
    """`keys` are pairs of company and key."""
    if not ids and not keys:
        return []
    companies = {company_id for company_id, _ in keys}
    return await tx.all(StoredRow, _LOCK, list(ids), [key for _, key in keys], list(companies))


async def items_among(tx: Tx, wanted: Sequence[tuple[str, str]]) -> set[tuple[str, str]]:
    """Those pairs of row id and item key that are stored."""
    if not wanted:
        return set()
    found = await tx.rows(
        "SELECT row_id, key FROM items JOIN unnest($1::text[], $2::text[]) AS wanted (row_id, key)"
        " USING (row_id, key)",
        *zip(*wanted, strict=True),
    )
    return {(row_id, key) for row_id, key in found}


async def save(tx: Tx, stored: dict[str, StoredRow], changes: Sequence[Change]) -> None:
    """`stored` is each row as the table has it. An item and its facets go in with one statement."""
    latest = {change.row.id: change.row for change in changes}
    changed = [_changing_fields(row, stored[row.id]) for row in latest.values() if row is not stored[row.id]]
    items = [
        {"row_id": c.row.id, "position": c.row.item_count, "by": c.by, "created_at": c.at, **vars(c.item)}
        for c in changes
        if c.item
    ]
    history = [
        {"row_id": c.row.id, "action": c.what, "by": c.by, "detail": c.detail, "at": c.at} for c in changes
    ]
    await tx.execute(_SAVE, [row["id"] for row in changed], changed, items, history)


def _changing_fields(row: StoredRow, before: StoredRow) -> dict[str, object]:
    fields = vars(row)
    metadata = None if row.metadata is before.metadata else row.metadata
    return {name: fields[name] for name in _CHANGING} | {"id": row.id, "metadata": metadata}


async def read(db: Queries, ids: Collection[str]) -> list[StoredRow]:
    return await db.all(StoredRow, f"SELECT {_COLUMNS} FROM rows WHERE id = ANY ($1)", list(ids))
