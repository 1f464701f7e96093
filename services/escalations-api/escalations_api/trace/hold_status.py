"""Shows quality holds in reports and look-ups. A hold outranks what a unit's route last said of it."""

from collections.abc import Collection

from escalations_api.domain.holds import HoldRef
from escalations_api.log import holds
from escalations_api.trace.models import UnitLocation
from floorline_runtime.db.database import Queries

_TOUCHING = """
SELECT id, reason FROM holds WHERE company_id = $1 AND ended_at IS NULL AND (lot = $2 OR id IN (
    SELECT hold_id FROM hold_units WHERE company_id = $1 AND decision IS NULL
        AND (unit_id = $2 OR unit_id = ANY ($3) OR $2 = ANY (containers) OR $2 = ANY (packages))
))
ORDER BY id
"""


async def mark(db: Queries, company_id: str, units: Collection[UnitLocation]) -> None:
    """Sets each unit's `holds` and `status`. One that its route has scrapped stays scrapped."""
    found = await holds.of_units(db, company_id, [unit.unit_id for unit in units]) if units else {}
    for unit in units:
        if of_unit := found.get(unit.unit_id):
            unit.holds = of_unit.open
            if of_unit.open and unit.status != "scrapped":
                unit.status = "held"
            elif of_unit.scrapped:
                unit.status = "scrapped"


async def touching(db: Queries, company_id: str, text: str, unit_ids: Collection[str]) -> list[HoldRef]:
    """The open holds on these units, and on the lot, unit, container or package of this name."""
    return await db.all(HoldRef, _TOUCHING, company_id, text, list(unit_ids))
