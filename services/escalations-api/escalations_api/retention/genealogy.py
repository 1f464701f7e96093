"""Prunes the genealogy of old units whose facts have been pruned: their lots, names, places and packing.

A unit stays while any other that remains was made from it, so no chain is cut in the middle. What goes leaves
tombstones, by which a recall knows that it is not whole.
"""

from datetime import datetime, timedelta

from escalations_api.domain import spelling
from escalations_api.log import genealogy, holds, packing, partitions
from escalations_api.log.horizons import PRUNED_SPELLINGS, PRUNED_UNITS, PRUNED_USES, Horizon
from escalations_api.retention.batches import IS_MARKER, START, next_units
from escalations_api.retention.facts import partitions_with_markers
from floorline_contracts.base import now
from floorline_runtime.db.database import Database, Tx

_OWN = "company_id = $1 AND unit_id = ANY ($2)"
_ACTIVE = f"""
SELECT unit_id FROM facts WHERE {_OWN} AND kind <> 'pruned'
UNION SELECT unit_id FROM hold_units WHERE {_OWN}
UNION SELECT unit_id FROM unit_places WHERE {_OWN} AND (since >= $3 OR status NOT IN ('done', 'manual'))
"""
_CONSUMED = """
SELECT part FROM unnest($2::text[], $3::text[]) AS named (part, name),
    LATERAL (SELECT FROM lot_uses WHERE company_id = $1 AND lot = name AND unit_id <> part LIMIT 1) AS used
"""
_DELETE = f"""
WITH markers AS (DELETE FROM facts WHERE {_OWN} AND kind = 'pruned'),
    names AS (DELETE FROM unit_names WHERE {_OWN}),
    places AS (DELETE FROM unit_places WHERE {_OWN}),
    packed AS (DELETE FROM packed_units WHERE {_OWN}),
    uses AS (DELETE FROM lot_uses WHERE {_OWN} RETURNING lot)
SELECT DISTINCT lot FROM uses
"""
_DELETE_UNUSED_LOTS = """
DELETE FROM lots USING unnest($2::text[], $3::text[]) AS given (key, name)
WHERE company_id = $1 AND normalized = key AND lot = name
    AND NOT EXISTS (SELECT FROM lot_uses WHERE company_id = $1 AND lot = name)
"""
_DELETE_EMPTY_PACKAGES = """
DELETE FROM packages WHERE company_id = $1 AND id = ANY ($2)
    AND NOT EXISTS (SELECT FROM packed_units WHERE company_id = $1 AND package_id = packages.id)
    AND NOT EXISTS (SELECT FROM packages AS inside WHERE company_id = $1 AND packed_in = packages.id)
RETURNING id
"""


async def prune(db: Database, keep: timedelta) -> None:
    """Each run takes at least one level of assemblies, and leaves their parts for the next."""
    before = partitions.month_start(now() - keep)
    await Horizon.GENEALOGY.advance(db, before)
    for partition in await partitions_with_markers(db, before):
        after = START
        while batch := await next_units(db, partition, after, IS_MARKER, partition.c.recorded_at < before):
            company_id, unit_ids = batch
            after = (company_id, unit_ids[-1])
            async with db.queues.transaction() as tx:
                await holds.lock(tx, company_id)
                if names := await _names_of_unneeded(tx, company_id, unit_ids, before):
                    await _delete(tx, company_id, names)


async def _names_of_unneeded(
    tx: Tx, company_id: str, unit_ids: list[str], before: datetime
) -> dict[str, list[str]]:
    """For each of the units that may go, its id and container numbers."""
    idle = set(unit_ids).difference(await tx.values(_ACTIVE, company_id, unit_ids, before))
    containers = await genealogy.containers_of(tx, company_id, idle)
    names = {unit_id: [unit_id, *containers.get(unit_id, ())] for unit_id in idle}
    pairs = [(unit_id, name) for unit_id, own in names.items() for name in own]
    consumed = set(await tx.values(_CONSUMED, company_id, *zip(*pairs, strict=True))) if pairs else set()
    return {unit_id: own for unit_id, own in names.items() if unit_id not in consumed}


async def _delete(tx: Tx, company_id: str, names: dict[str, list[str]]) -> None:
    around = await packing.around_units(tx, company_id, names)
    package_ids = {package_id for chain in around.values() for package_id in chain}
    await PRUNED_UNITS.add(tx, company_id, package_ids.union(*names.values()))
    if lots := await tx.values(_DELETE, company_id, list(names)):
        keys = [(key, lot) for lot in lots for key in spelling.stored_keys(lot)]
        await PRUNED_USES.add(tx, company_id, lots)
        await PRUNED_SPELLINGS.add(tx, company_id, {key for key, _ in keys})
        await tx.execute(_DELETE_UNUSED_LOTS, company_id, [key for key, _ in keys], [lot for _, lot in keys])
    while await tx.rows(_DELETE_EMPTY_PACKAGES, company_id, list(package_ids)):
        pass
