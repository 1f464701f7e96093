"""Changes the tables of packages, and reads one package. log/packing.py has the reads that others share."""

from collections.abc import Collection

from escalations_api.log import packing
from escalations_api.packages.models import Package
from escalations_api.trace import locations
from escalations_api.trace.models import PackageSummary, TracedUnit
from floorline_runtime.db.database import Queries, Tx

_CREATE = "INSERT INTO packages (company_id, id) VALUES ($1, $2) ON CONFLICT DO NOTHING"
_PACK_UNITS = "INSERT INTO packed_units (company_id, unit_id, package_id) SELECT $1, unnest($2::text[]), $3"
_UNPACK_UNITS = "DELETE FROM packed_units WHERE company_id = $1 AND unit_id = ANY ($2)"
_SET_OUTER = "UPDATE packages SET packed_in = $3 WHERE company_id = $1 AND id = ANY ($2)"
_UNITS_IN = "SELECT unit_id FROM packed_units WHERE company_id = $1 AND package_id = $2 ORDER BY unit_id"
_PACKAGES_IN = "SELECT id FROM packages WHERE company_id = $1 AND packed_in = $2 ORDER BY id"


async def put_in(
    tx: Tx, company_id: str, package_id: str, unit_ids: Collection[str], inner_ids: Collection[str]
) -> None:
    await tx.execute(_CREATE, company_id, package_id)
    await tx.execute(_PACK_UNITS, company_id, list(unit_ids), package_id)
    await tx.execute(_SET_OUTER, company_id, list(inner_ids), package_id)


async def take_out(tx: Tx, company_id: str, unit_ids: Collection[str], inner_ids: Collection[str]) -> None:
    await tx.execute(_UNPACK_UNITS, company_id, list(unit_ids))
    await tx.execute(_SET_OUTER, company_id, list(inner_ids), None)


async def read(db: Queries, company_id: str, package_id: str) -> Package:
    """The package must exist."""
    around = (await packing.around_packages(db, company_id, [package_id]))[package_id]
    units = await locations.of_units(db, company_id, await db.values(_UNITS_IN, company_id, package_id))
    inner = await packing.contents(db, company_id, await db.values(_PACKAGES_IN, company_id, package_id))
    return Package(
        package_id=package_id,
        packed_in=around,
        unit_count=len(units) + sum(map(len, inner.values())),
        units=[TracedUnit(**fields) for fields in units.values()],
        packages=[
            PackageSummary(package_id=inner_id, packed_in=[package_id, *around], unit_count=len(unit_ids))
            for inner_id, unit_ids in inner.items()
        ],
    )
