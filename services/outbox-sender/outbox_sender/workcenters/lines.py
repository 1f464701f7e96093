"""Which lines a workcenter belongs to: those of its own site whose files name it.

line-gateway reports each line's workcenters. A grant for one line is checked against them.
"""

from typing import Any

from sqlalchemy import ARRAY, Column, ColumnElement, Select, Text, func, literal_column, select, tuple_

from floorline_contracts.lines import LineWorkcentersDeclared
from floorline_runtime import access
from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.identity.caller import Caller
from outbox_sender.tables import line_workcenters


def line_ids_sql(company_id: str, site_id: str, workcenter: str) -> str:
    """An SQL expression for the array of a workcenter's lines. Each argument is an SQL expression too."""
    return (
        "ARRAY(SELECT line_id FROM line_workcenters AS named WHERE"
        f" (named.company_id, named.site_id, named.workcenter) = ({company_id}, {site_id}, {workcenter}))"
    )


_NO_LINES = literal_column("'{}'::text[]", ARRAY(Text))
_LINE_IDS = f"SELECT {line_ids_sql('$1', '$2', '$3')}"


async def read_line_ids(
    db: Queries, company_id: str, site_id: str | None, workcenter: str | None
) -> list[str]:
    line_ids: list[str] = await db.value(_LINE_IDS, company_id, site_id, workcenter)
    return line_ids


async def on_workcenters_declared(tx: Tx, events: list[LineWorkcentersDeclared]) -> None:
    for event in events:
        line = (event.company_id, event.site_id, event.line_id)
        await tx.execute(
            "DELETE FROM line_workcenters WHERE (company_id, site_id, line_id) = ($1, $2, $3)", *line
        )
        await tx.execute(
            "INSERT INTO line_workcenters (company_id, site_id, line_id, workcenter)"
            " SELECT $1, $2, $3, unnest($4::text[]) ON CONFLICT DO NOTHING",
            *line,
            event.workcenters,
        )


def may_approve(caller: Caller, workcenter: Column[str]) -> ColumnElement[bool]:
    """`access.require_approver` as a condition. `workcenter` is as for `visible_to`."""
    table = workcenter.table
    line_ids = line_ids_sql(str(table.c.company_id), str(table.c.site_id), str(workcenter))
    scope = access.to_approve_writes(caller)
    return access.approves_sql(scope, table.c.site_id, literal_column(line_ids, ARRAY(Text)))


def visible_to(
    caller: Caller, query: Select[*tuple[Any, ...]], workcenter: Column[str]
) -> Select[*tuple[Any, ...]]:
    """Limits a query to the rows that the caller may read. Raises `Forbidden` if the caller has no role.

    `workcenter` is the column with the workcenter's name, in a table with `company_id` and `site_id`.
    """
    scope, table = access.to_see_work(caller).require_anywhere(), workcenter.table
    query = query.where(table.c.company_id == caller.company_id)
    if scope.covers():
        return query
    # The rows of the caller's sites, less those of other lines' workcenters. Postgres computes that set
    # once, and can still walk an index in the page's order, which it does not do for a join.
    named = line_workcenters.c
    of_other_lines = (
        select(named.site_id, named.workcenter)
        .where(named.company_id == caller.company_id)
        .group_by(named.site_id, named.workcenter)
        .having(~scope.covers_workcenter_sql(named.site_id, func.array_agg(named.line_id)))
    )
    return query.where(
        scope.covers_workcenter_sql(table.c.site_id, _NO_LINES),
        workcenter.is_(None) | tuple_(table.c.site_id, workcenter).not_in(of_other_lines),
    )
