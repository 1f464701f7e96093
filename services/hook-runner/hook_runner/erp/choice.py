"""Keeps a copy of which script each company's connection uses, so that it cannot be deleted or broken."""

from floorline_contracts.erp_scripts import ErpScriptChosen
from floorline_runtime.db.database import Tx

_SAVE = """
INSERT INTO erp_connections (company_id, script_id) VALUES ($1, $2)
ON CONFLICT (company_id) DO UPDATE SET script_id = excluded.script_id
"""


async def on_script_chosen(tx: Tx, events: list[ErpScriptChosen]) -> None:
    for event in events:
        await tx.execute(_SAVE, event.company_id, event.script_id)
