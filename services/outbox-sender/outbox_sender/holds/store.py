"""Stores each hold and the names that it covers, and finds those that a move uses."""

from floorline_contracts.holds import HoldChange, UnitsHeld, UnitsReleased
from floorline_runtime.db.database import Queries, Tx
from outbox_sender.domain.holds import HeldItem, names_held_by
from outbox_sender.domain.read_back import normalize

_RECORD_CHANGE = """
INSERT INTO holds AS old (company_id, id, reason, revision, changes_stored, ended, ack_due)
VALUES ($1, $2, coalesce($3, ''), $4, 1, $5, $4 <= 1)
ON CONFLICT (company_id, id) DO UPDATE SET
    reason = coalesce($3, old.reason),
    revision = greatest(old.revision, $4),
    changes_stored = old.changes_stored + 1,
    ended = CASE WHEN $4 < old.revision THEN old.ended ELSE $5 END,
    ack_due = old.changes_stored + 1 >= greatest(old.revision, $4),
    awaited_moves = NULL
RETURNING ended
"""

_ADD_NAMES = """
INSERT INTO held_names (company_id, hold_id, unit_id, kind, spelling, name)
SELECT $1, $2, * FROM unnest($3::text[], $4::text[], $5::text[], $6::text[])
ON CONFLICT DO NOTHING
"""

_REMOVE_NAMES = "DELETE FROM held_names WHERE company_id = $1 AND hold_id = $2"

_FIRST_HELD = """
SELECT held.*, (SELECT reason FROM holds WHERE (company_id, id) = ($1, held.hold_id))
FROM unnest($2::text[]) AS wanted, LATERAL (
    SELECT * FROM held_names WHERE company_id = $1 AND name = wanted LIMIT 1
) AS held
LIMIT 1
"""

_BUILT_FROM = """
SELECT DISTINCT unnest(containers) FROM entries
WHERE kind = 'master_unit_build' AND company_id = $1 AND lower(master_unit) = lower($2)
  AND state IN ('sending', 'sent', 'unconfirmed')
"""


async def record_change(tx: Tx, change: HoldChange) -> bool:
    """Returns whether the hold has ended, which it may have if this change was a dead letter for a while.

    An acknowledgement is due only while none of the hold's changes is missing.
    """
    reason = change.reason if isinstance(change, UnitsHeld) else None
    ends_hold = isinstance(change, UnitsReleased) and change.ends_hold
    ended: bool = await tx.value(
        _RECORD_CHANGE, change.company_id, change.hold_id, reason, change.revision, ends_hold
    )
    return ended


async def add_names(tx: Tx, event: UnitsHeld) -> None:
    rows = [(*held, normalize(held.spelling)) for held in names_held_by(event)]
    if rows:
        await tx.execute(_ADD_NAMES, event.company_id, event.hold_id, *map(list, zip(*rows, strict=True)))


async def remove_names(tx: Tx, change: HoldChange, unit_ids: list[str] | None) -> list[str]:
    """Removes these units' names from the hold, or with None all of its names. Returns the containers'."""
    hold = (change.company_id, change.hold_id)
    if unit_ids is None:
        rows = await tx.rows(f"{_REMOVE_NAMES} RETURNING kind, name", *hold)
    else:
        rows = await tx.rows(f"{_REMOVE_NAMES} AND unit_id = ANY ($3) RETURNING kind, name", *hold, unit_ids)
    return [name for kind, name in rows if kind == "container"]


async def first_held(db: Queries, company_id: str, names: list[str]) -> HeldItem | None:
    return await db.first(HeldItem, _FIRST_HELD, company_id, [normalize(name) for name in names])


async def anything_held(db: Queries, company_id: str) -> bool:
    return bool(await db.value("SELECT EXISTS (SELECT FROM held_names WHERE company_id = $1)", company_id))


async def built_from(db: Queries, company_id: str, master_unit: str) -> list[str]:
    """The containers that this service has put on a master unit, or may have."""
    return await db.values(_BUILT_FROM, company_id, master_unit)


async def covers_any(db: Queries, company_id: str, hold_id: str, names: list[str]) -> bool:
    return bool(
        await db.value(
            "SELECT 1 FROM held_names WHERE company_id = $1 AND name = ANY ($3) AND hold_id = $2 LIMIT 1",
            *(company_id, hold_id, names),
        )
    )
