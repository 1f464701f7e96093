"""Stores the holds that escalations-api announces, and reads them for leaders and for the API."""

from collections.abc import Collection, Iterable

from floorline_runtime.db.database import Database, Queries, Tx
from line_gateway.domain.state.holds import HeldNames, HoldIndex

_LOCK = "SELECT pg_advisory_xact_lock(hashtext('enforced holds'), hashtext($1))"

# A release counts for a line only once that line has applied it, since it may come with a decision.
_HOLDS_OF_LINE = """
SELECT holds.id, lot, reason, pending.revision AS first_pending
FROM holds, LATERAL (
    SELECT min(revision) AS revision FROM pending_holds WHERE hold_id = holds.id AND line = $2
) AS pending
WHERE company_id = $1 AND (decision IS NULL OR pending.revision IS NOT NULL)
"""

_UNITS = "SELECT hold_id, unit_id, containers, packages, released_in FROM held_units WHERE hold_id = ANY($1)"

# A unit that is to be scrapped or reworked stays unavailable until the lines have done that.
_REASONS = """
SELECT name, reason FROM held_units JOIN holds ON holds.id = hold_id, unnest(names) AS name
WHERE held_units.company_id = $1 AND names && $2 AND name = ANY($2) AND (
    released_in IS NULL OR held_units.decision <> 'use' AND EXISTS (
        SELECT FROM pending_holds AS pending
        WHERE pending.hold_id = holds.id AND pending.revision = released_in
    )
)
UNION SELECT lot, reason FROM holds WHERE company_id = $1 AND lot = ANY($2) AND decision IS NULL
ORDER BY reason
"""


async def lock(tx: Tx, company_ids: Iterable[str]) -> None:
    """Takes the companies' locks on holds. They come before any lock on a unit's record."""
    for company_id in sorted(set(company_ids)):
        await tx.execute(_LOCK, company_id)


async def load(db: Database, company_id: str, line_key: str) -> HoldIndex:
    """The holds for a new leader. The lock waits for a change that was made before its line existed."""
    async with db.transaction() as tx:
        await lock(tx, [company_id])
        holds = await tx.rows(_HOLDS_OF_LINE, company_id, line_key)
        units = await tx.rows(_UNITS, [hold["id"] for hold in holds]) if holds else []
    index, first_pending = HoldIndex(), {hold["id"]: hold["first_pending"] for hold in holds}
    for hold in holds:
        index.open(hold["id"], hold["lot"], hold["reason"])
    for hold_id, unit_id, containers, packages, released_in in units:
        if released_in is None or (first_pending[hold_id] and first_pending[hold_id] <= released_in):
            index.add(hold_id, unit_id, HeldNames(containers, packages))
    return index


async def reasons(db: Queries, company_id: str, names: Collection[str]) -> dict[str, str]:
    """For each of these lots, units, containers and packages that is held: the reason."""
    return {row["name"]: row["reason"] for row in await db.rows(_REASONS, company_id, list(names))}
