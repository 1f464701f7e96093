"""The SQL that reads and writes escalations by id or key. Each write takes a whole batch."""

from collections.abc import AsyncIterator, Collection, Sequence

from escalations_api import tables
from escalations_api.domain import journal, permissions
from escalations_api.domain.commands import EscalationChange
from escalations_api.domain.escalation import StoredEscalation
from escalations_api.domain.permissions import EscalationAccess
from floorline_runtime.db.byte_limit import read_portion
from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.identity.caller import Caller

_COLUMNS = ", ".join(column.name for column in tables.escalations.c if not column.computed)
_MUTABLE_COLUMNS = (
    "role",
    "description",
    "creator_facets",
    "timeout",
    "status",
    "claimed_by",
    "claimant_id",
    "claimed_until",
    "resolved_by",
    "resolution",
    "outcome",
    "item_count",
    "item_bytes",
    "expires_at",
    "escalates_at",
    "ladder",
    "ladder_began_at",
    "next_step_at",
    "escalated_to",
    "ended_at",
    "journal",
    "journal_full",
)

# Every batch inserts in order of key and then locks in order of id, so two batches cannot deadlock.
_INSERT = f"""
INSERT INTO escalations ({_COLUMNS})
SELECT {_COLUMNS} FROM json_populate_recordset(NULL::escalations, $1) ORDER BY key, company_id
ON CONFLICT ON CONSTRAINT one_escalation_per_key DO NOTHING
RETURNING id
"""

_LOCK = f"""
SELECT {_COLUMNS} FROM escalations
WHERE id = ANY ($1) OR (key = ANY ($2) AND company_id = ANY ($3))
ORDER BY id FOR NO KEY UPDATE
"""

_FREE_KEYS = """
UPDATE escalations SET key = escalations.key || '~' || gen_random_uuid()
FROM unnest($1::text[], $2::text[]) AS needed (company_id, key)
WHERE (escalations.company_id, escalations.key) = (needed.company_id, needed.key) AND creator_id IS NOT NULL
RETURNING 1
"""

_EXISTING_ITEM_KEYS = """
SELECT escalation_id, key FROM items
JOIN unnest($1::text[], $2::text[]) AS candidates (escalation_id, key) USING (escalation_id, key)
"""

_UPDATE = f"""
UPDATE escalations SET {", ".join(f"{name} = new.{name}" for name in _MUTABLE_COLUMNS)},
    metadata = coalesce(new.metadata, escalations.metadata)
FROM json_populate_recordset(NULL::escalations, $2) AS new
WHERE escalations.id = new.id AND escalations.id = ANY ($1)
"""

_ADD_OVERFLOW = """
WITH added AS (INSERT INTO items SELECT * FROM json_populate_recordset(NULL::items, $1))
INSERT INTO history (escalation_id, action, by, detail, at)
SELECT escalation_id, action, by, detail, at FROM json_populate_recordset(NULL::history, $2)
"""

#: For `DeadlineClock`. It locks in order of id, as a batch does.
SHIFT_DEADLINES = """
UPDATE escalations SET
    expires_at = expires_at + $1, claimed_until = claimed_until + $1, escalates_at = escalates_at + $1,
    ladder_began_at = ladder_began_at + $1, next_step_at = next_step_at + $1
WHERE id = ANY (ARRAY(SELECT id FROM escalations WHERE due_at > $2 ORDER BY id FOR NO KEY UPDATE))
"""

_READ = f"SELECT {_COLUMNS} FROM escalations WHERE id = ANY ($1)"

_TOTAL_BYTES = """
SELECT coalesce(sum(octet_length(metadata::text) + coalesce(octet_length(resolution::text), 0)), 0) FROM (
    SELECT metadata, resolution FROM escalations JOIN unnest($2::text[]) AS named (id) USING (id)
    WHERE company_id = $1
    UNION ALL
    SELECT metadata, resolution FROM escalations JOIN unnest($3::text[]) AS named (key) USING (key)
    WHERE company_id = $1
) AS found
"""


async def insert(tx: Tx, escalations: Sequence[StoredEscalation]) -> set[str]:
    """Inserts those whose key is free, and returns their ids."""
    rows = [vars(each) | {"journal": _stored_journal(each)} for each in escalations]
    return set(await tx.values(_INSERT, rows)) if rows else set()


def _stored_journal(escalation: StoredEscalation) -> str:
    """In the text form of a `bytea`."""
    return f"\\x{journal.compress(escalation.journal).hex()}"


async def free_keys_taken_by_users(tx: Tx, escalations: Sequence[StoredEscalation]) -> bool:
    """Adds a suffix to the key of any user's escalation that has one of these keys. True if there was one."""
    if not escalations:
        return False
    company_ids, keys = [each.company_id for each in escalations], [each.key for each in escalations]
    return bool(await tx.rows(_FREE_KEYS, company_ids, keys))


async def lock(tx: Tx, ids: Collection[str], keys: Collection[tuple[str, str]]) -> list[StoredEscalation]:
    """Locks and reads the escalations with these ids or (company id, key) pairs."""
    if not ids and not keys:
        return []
    company_ids = {company_id for company_id, _ in keys}
    return await tx.all(StoredEscalation, _LOCK, list(ids), [key for _, key in keys], list(company_ids))


async def existing_item_keys(tx: Tx, candidates: Sequence[tuple[str, str]]) -> set[tuple[str, str]]:
    """Those of the (escalation id, item key) pairs that are stored."""
    if not candidates:
        return set()
    rows = await tx.rows(_EXISTING_ITEM_KEYS, *zip(*candidates, strict=True))
    return {(escalation_id, key) for escalation_id, key in rows}


async def save(tx: Tx, stored: dict[str, StoredEscalation], changes: Sequence[EscalationChange]) -> None:
    """Writes the changes with their items and history. `stored` has each escalation as it is in the table."""
    latest = {change.escalation.id: change.escalation for change in changes}
    updates = [_update_row(each, stored[each.id]) for each in latest.values() if each is not stored[each.id]]
    overflow = [change for change in changes if change.escalation.journal_full]
    items = [
        {
            "escalation_id": change.escalation.id,
            "position": change.escalation.item_count,
            "by": change.by,
            "created_at": change.at,
            **vars(change.item),
        }
        for change in overflow
        if change.item
    ]
    history = [
        {"escalation_id": c.escalation.id, "action": c.action, "by": c.by, "detail": c.detail, "at": c.at}
        for c in overflow
    ]
    if updates:
        await tx.execute(_UPDATE, [row["id"] for row in updates], updates)
    if overflow:
        await tx.execute(_ADD_OVERFLOW, items, history)


def _update_row(escalation: StoredEscalation, before: StoredEscalation) -> dict[str, object]:
    """Unchanged metadata is sent as null, which `_UPDATE` skips, since it can be large."""
    fields = vars(escalation)
    metadata = None if escalation.metadata is before.metadata else escalation.metadata
    return {name: fields[name] for name in _MUTABLE_COLUMNS} | {
        "id": escalation.id,
        "metadata": metadata,
        "journal": _stored_journal(escalation),
        "creator_facets": escalation.creator_facets if escalation.status == "pending" else [],
    }


async def read(db: Queries, ids: Collection[str]) -> list[StoredEscalation]:
    return await db.all(StoredEscalation, _READ, list(ids))


async def read_in_portions(db: Queries, ids: Collection[str]) -> AsyncIterator[list[StoredEscalation]]:
    """Like `read`, with only a bounded number of bytes in memory at a time."""
    unread = set(ids)
    while unread:
        rows, total = await read_portion(db, _READ, list(unread))
        yield [StoredEscalation.model_validate(dict(row)) for row in rows]
        unread = unread - {row["id"] for row in rows} if len(rows) < total else set()


async def total_bytes(db: Queries, company_id: str, ids: Collection[str], keys: Collection[str]) -> int:
    """The size of the metadata and resolutions of the escalations with these ids or keys."""
    size: int = await db.value(_TOTAL_BYTES, company_id, list(ids), list(keys))
    return size


async def read_as(db: Queries, caller: Caller, escalation_id: str) -> StoredEscalation:
    """Raises `NotFound` unless the escalation exists and the caller may read it."""
    for escalation in await read(db, [escalation_id]):
        if EscalationAccess(caller).may_read(escalation):
            return escalation
    raise permissions.not_found(escalation_id)
