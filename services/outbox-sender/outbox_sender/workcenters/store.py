"""Reads workcenters by name, together with their lines."""

from typing import NamedTuple

from floorline_runtime.db.database import Queries
from outbox_sender.domain.workcenter import Workcenter
from outbox_sender.workcenters.lines import line_ids_sql

#: A company's id and a workcenter's name. A move may name none.
WorkcenterKey = tuple[str, str | None]

_FIND = f"""
SELECT *, {line_ids_sql("workcenters.company_id", "workcenters.site_id", "workcenters.id")} AS line_ids
FROM workcenters WHERE (company_id, id) IN (SELECT * FROM unnest($1::text[], $2::text[]))
"""


class WorkcenterWithLines(NamedTuple):
    workcenter: Workcenter
    line_ids: list[str]


async def find_workcenters(
    db: Queries, keys: list[WorkcenterKey]
) -> dict[WorkcenterKey, WorkcenterWithLines]:
    """Those that exist, in one statement."""
    rows = await db.rows(_FIND, [company_id for company_id, _ in keys], [name for _, name in keys])
    return {
        (row["company_id"], row["id"]): WorkcenterWithLines(
            Workcenter.model_validate(dict(row)), row["line_ids"]
        )
        for row in rows
    }
