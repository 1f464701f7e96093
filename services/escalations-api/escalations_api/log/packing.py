"""Reads what is packed in what.

packages/ changes it under `holds.lock`, and then logs a fact for each unit that the change affects.
"""

from collections.abc import Collection

from floorline_runtime.db.database import Queries

_OUTWARDS = """
WITH RECURSIVE chain AS (
    SELECT id, packed_in FROM packages WHERE company_id = $1 AND id = ANY ($2)
    UNION SELECT around.* FROM chain, LATERAL (
        SELECT id, packed_in FROM packages WHERE company_id = $1 AND id = chain.packed_in OFFSET 0
    ) AS around
)
SELECT * FROM chain
"""
_PACKAGES_OF_UNITS = """
SELECT key, package_id FROM unnest($2::text[]) AS key,
    LATERAL (SELECT package_id FROM packed_units WHERE company_id = $1 AND unit_id = key OFFSET 0) AS packed
"""
_CONTENTS = """
WITH RECURSIVE tree AS (
    SELECT id AS root, id FROM packages WHERE company_id = $1 AND id = ANY ($2)
    UNION SELECT root, inside.id FROM tree,
        LATERAL (SELECT id FROM packages WHERE company_id = $1 AND packed_in = tree.id OFFSET 0) AS inside
)
SELECT root, unit_id FROM tree LEFT JOIN LATERAL (
    SELECT unit_id FROM packed_units WHERE company_id = $1 AND package_id = tree.id OFFSET 0
) AS packed ON true
ORDER BY root, unit_id
"""


async def around_packages(db: Queries, company_id: str, package_ids: Collection[str]) -> dict[str, list[str]]:
    """For each of the packages that exists, those that it is in, innermost first."""
    rows = await db.rows(_OUTWARDS, company_id, list(package_ids)) if package_ids else []
    outer = {row["id"]: row["packed_in"] for row in rows}
    chains: dict[str, list[str]] = {package_id: [] for package_id in package_ids if package_id in outer}
    for package_id, chain in chains.items():
        while package_id := outer[package_id]:
            chain.append(package_id)
    return chains


async def around_units(db: Queries, company_id: str, unit_ids: Collection[str]) -> dict[str, list[str]]:
    """For each of the units that is packed, the packages that it is in, innermost first."""
    rows = await db.rows(_PACKAGES_OF_UNITS, company_id, list(unit_ids)) if unit_ids else []
    chains = await around_packages(db, company_id, {package_id for _, package_id in rows})
    return {unit_id: [package_id, *chains[package_id]] for unit_id, package_id in rows}


async def contents(db: Queries, company_id: str, package_ids: Collection[str]) -> dict[str, list[str]]:
    """For each of the packages that exists, its units by id, also those in the packages inside it."""
    found: dict[str, list[str]] = {}
    for package_id, unit_id in await db.rows(_CONTENTS, company_id, list(package_ids)) if package_ids else ():
        unit_ids = found.setdefault(package_id, [])
        if unit_id is not None:
            unit_ids.append(unit_id)
    return found
