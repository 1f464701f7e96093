"""Goes through the units that have facts in one partition, a batch at a time."""

from sqlalchemy import ColumnElement, TableClause, column, literal, literal_column, select, table, tuple_

from escalations_api import tables
from escalations_api.domain.facts import FactKind
from floorline_runtime.db.database import Queries

BATCH = 200

#: A company's id and a unit's, after which a walk goes on.
Position = tuple[str, str]
START: Position = ("", "")

#: They have no parameters, so that every plan can use a partial index.
IS_MARKER: ColumnElement[bool] = literal_column(f"kind = '{FactKind.PRUNED}'")
IS_NO_MARKER: ColumnElement[bool] = literal_column(f"kind <> '{FactKind.PRUNED}'")


def facts_in(partition: str) -> TableClause:
    return table(partition, *(column(each.name, each.type) for each in tables.facts.c))


async def next_units(
    db: Queries, partition: TableClause, after: Position, *conditions: ColumnElement[bool]
) -> tuple[str, list[str]] | None:
    """A company, and its next units with a fact that meets every condition. None at the end."""
    unit = partition.c["company_id", "unit_id"]
    is_later = tuple_(*unit) > tuple_(*map(literal, after))
    query = select(*unit).where(is_later, partition.c.unit_id.is_not(None), *conditions)
    if not (rows := await db.rows(query.distinct().order_by(*unit).limit(BATCH))):
        return None
    company_id = rows[0]["company_id"]
    return company_id, [row["unit_id"] for row in rows if row["company_id"] == company_id]
