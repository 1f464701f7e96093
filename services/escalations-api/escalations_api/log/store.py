"""Appends facts to the log, and reads a unit's facts back."""

from collections.abc import Collection, Sequence

from escalations_api import tables
from escalations_api.domain.facts import LoggedFact
from escalations_api.domain.machine_facts import LoggedMachineFact
from floorline_runtime.db.database import Queries, Tx

_COLUMNS = ", ".join(column.name for column in tables.facts.c if column.name != "position")

_INSERT = f"INSERT INTO facts ({_COLUMNS}) SELECT {_COLUMNS} FROM json_populate_recordset(NULL::facts, $1)"
_OF_UNITS = f"SELECT {_COLUMNS} FROM facts WHERE company_id = $1 AND unit_id = ANY ($2) ORDER BY position"
_OF_STEPS = f"""
SELECT {_COLUMNS} FROM facts
WHERE company_id = ANY ($1) AND unit_id = ANY ($2) AND step_id = ANY ($3) ORDER BY position
"""


async def insert(tx: Tx, facts: Sequence[LoggedFact | LoggedMachineFact]) -> None:
    await tx.execute(_INSERT, facts)


async def facts_of_units(db: Queries, company_id: str, unit_ids: Collection[str]) -> list[LoggedFact]:
    return [LoggedFact(**row) for row in await db.rows(_OF_UNITS, company_id, list(unit_ids))]


async def facts_of_same_steps(db: Queries, facts: Collection[LoggedFact]) -> list[LoggedFact]:
    """Every logged fact of the work steps that these belong to."""
    company_ids, unit_ids = {fact.company_id for fact in facts}, {fact.unit_id for fact in facts}
    rows = await db.rows(_OF_STEPS, list(company_ids), list(unit_ids), [fact.step_id for fact in facts])
    return [LoggedFact(**row) for row in rows]
