"""Keeps the table of units' other names, such as the ERP's container numbers."""

from collections.abc import Sequence

from escalations_api.domain.facts import LoggedFact
from floorline_runtime.db.database import Queries, Tx

_INSERT = """
INSERT INTO unit_names SELECT * FROM json_populate_recordset(NULL::unit_names, $1) ORDER BY 1, 2, 3
ON CONFLICT DO NOTHING
"""
_UNITS_NAMED = "SELECT unit_id FROM unit_names WHERE company_id = $1 AND name = $2 ORDER BY unit_id LIMIT $3"


async def record(tx: Tx, facts: Sequence[LoggedFact]) -> None:
    rows = [{"company_id": f.company_id, "name": f.body["name"], "unit_id": f.unit_id} for f in facts]
    await tx.execute(_INSERT, rows)


async def units_named(db: Queries, company_id: str, name: str, limit: int) -> list[str]:
    """There can be several, if the ERP booked them into one container."""
    return await db.values(_UNITS_NAMED, company_id, name, limit)
