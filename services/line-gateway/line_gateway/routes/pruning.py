"""Deletes the routes that ended long ago. Their keys and their units' records stay."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

from floorline_contracts.base import now
from floorline_runtime.db.database import Database, Tx
from line_gateway.domain.state.route import Route
from line_gateway.routes import store
from line_gateway.units import store as unit_store

EVERY_SEC = 3600
_BATCH = 50

_IS_OLD = """
NOT live AND updated_at < $1
AND NOT EXISTS (SELECT FROM route_patches AS patch WHERE route_id = routes.id AND patch.created_at >= $1)
"""
_NEXT = f"""
SELECT id, company_id, created_at, state, {store.PATCHES} FROM routes
WHERE {_IS_OLD} AND created_at < $1 AND (created_at, id) > ($2, $3) ORDER BY created_at, id LIMIT {_BATCH}
"""
_STILL_ON = "SELECT unit_id FROM units WHERE company_id = $1 AND unit_id = ANY($2) AND route_id = ANY($3)"
_HELD = "SELECT unit_id FROM held_units WHERE company_id = $1 AND unit_id = ANY($2) AND NOT carried_out"
_DELETE = f"""
WITH pruned AS (
    DELETE FROM routes WHERE id = ANY($2) AND {_IS_OLD}
        AND NOT EXISTS (SELECT FROM inputs WHERE line = routes.line AND strpos(input::text, routes.id) > 0)
    RETURNING id, key, user_created
), patches AS (
    DELETE FROM route_patches WHERE route_id IN (SELECT id FROM pruned)
)
SELECT * FROM pruned
"""


async def prune(db: Database, keep: timedelta) -> None:
    before, after = now() - keep, (datetime.fromtimestamp(0, UTC), "")
    while rows := await db.queues.rows(_NEXT, before, *after):
        after = (rows[-1]["created_at"], rows[-1]["id"])
        answered = defaultdict(list)
        for row in rows:
            route = store.route_in(row)
            if not any(unit.awaits_answer for unit in route.units.values()):
                answered[row["company_id"]].append(route)
        for company_id, routes in answered.items():
            async with db.queues.transaction() as tx:
                await _delete_settled(tx, company_id, routes, before)


async def _delete_settled(tx: Tx, company_id: str, routes: list[Route], before: datetime) -> None:
    """Whoever queues an input for a unit's route locks its record first, and so sees that it is gone."""
    route_ids, listed = {route.id for route in routes}, {each for route in routes for each in route.units}
    unit_ids = await tx.values(_STILL_ON, company_id, list(listed), list(route_ids))
    async with unit_store.locked(tx, ((company_id, unit_id) for unit_id in unit_ids)) as by_company:
        records, held = by_company[company_id].values(), set(await tx.values(_HELD, company_id, unit_ids))
        needed = {each.route_id for each in records if each.unit_id in held or not each.is_settled}
        pruned = {row["id"]: row for row in await tx.rows(_DELETE, before, list(route_ids - needed))}
        for record in records:
            if record.route_id in pruned:
                record.line = None
    keys = [row["key"] for row in pruned.values() if not row["user_created"]]
    await store.PRUNED_KEYS.add(tx, company_id, keys)
