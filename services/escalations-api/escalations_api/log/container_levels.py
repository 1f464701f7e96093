"""Keeps the table of how many parts are in each container that is being filled."""

from floorline_contracts.facts import ContainerLevel
from floorline_runtime.db.database import Queries, Tx

_RECORD = """
WITH given AS (SELECT * FROM json_populate_recordset(NULL::container_levels, $1)), closed AS (
    DELETE FROM container_levels
    WHERE (company_id, unit_id) IN (SELECT company_id, unit_id FROM given WHERE quantity IS NULL)
)
INSERT INTO container_levels SELECT * FROM given WHERE quantity IS NOT NULL
ON CONFLICT (company_id, unit_id) DO UPDATE SET quantity = excluded.quantity
"""
_LEVEL = "SELECT quantity FROM container_levels WHERE company_id = $1 AND unit_id = $2"


async def record(tx: Tx, events: list[ContainerLevel]) -> None:
    latest = {(event.company_id, event.unit_id): event.quantity for event in events}
    rows = [
        {"company_id": company_id, "unit_id": unit_id, "quantity": quantity}
        for (company_id, unit_id), quantity in latest.items()
    ]
    await tx.execute(_RECORD, rows)


async def of_unit(db: Queries, company_id: str, unit_id: str) -> int | None:
    """None unless the unit is a container that is being filled."""
    level: int | None = await db.value(_LEVEL, company_id, unit_id)
    return level
