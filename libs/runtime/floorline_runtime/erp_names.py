"""A service's copy of what each company calls its ERP, for its screens and messages."""

from floorline_contracts.writes import DEFAULT_ERP_NAME, ErpNamed
from floorline_runtime.db.database import Queries, Tx

_STORE = "INSERT INTO erp_names VALUES ($1, $2) ON CONFLICT (company_id) DO UPDATE SET name = $2"


async def read_erp_name(db: Queries, company_id: str) -> str:
    return await db.value("SELECT name FROM erp_names WHERE company_id = $1", company_id) or DEFAULT_ERP_NAME


async def store_erp_names(tx: Tx, events: list[ErpNamed]) -> set[str]:
    """Returns the companies whose ERP has a new name."""
    renamed = set()
    for event in events:
        if event.name != await read_erp_name(tx, event.company_id):
            await tx.execute(_STORE, event.company_id, event.name)
            renamed.add(event.company_id)
    return renamed
