"""Reads and saves workcenters."""

from typing import NamedTuple

from sqlalchemy.dialects.postgresql import insert

from floorline_contracts.setup_references import ReadWorkcenterSites, WorkcenterSites
from floorline_runtime import audit
from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Invalid
from outbox_sender.connectors import AnyConnection
from outbox_sender.domain.workcenter import NewWorkcenter, Workcenter
from outbox_sender.tables import workcenters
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


async def read_sites(db: Queries, call: ReadWorkcenterSites) -> WorkcenterSites:
    rows = await db.rows("SELECT id, site_id FROM workcenters WHERE company_id = $1", call.company_id)
    return WorkcenterSites(sites={row["id"]: row["site_id"] for row in rows})


def check_fits(workcenter: NewWorkcenter, connection: AnyConnection | None) -> None:
    """Raises `Invalid` for a workcenter whose writes this connection could not send."""
    if connection is None:
        return
    if connection.script_id is None:
        for field, value in (("plexKey", workcenter.plex_key), ("plexCode", workcenter.plex_code)):
            if value is None:
                raise Invalid(f"{field}: is required while Plex is connected.", field=field)
    elif workcenter.require_operator:
        detail = f"requireOperator: a script cannot look up who is clocked in, in {connection.name}."
        raise Invalid(detail, field="requireOperator")


async def save(tx: Tx, caller: Caller, name: str, workcenter: NewWorkcenter) -> Workcenter:
    """Adds or replaces one. Needs `bump_revision`."""
    await audit.record(tx, caller, "workcenter.saved", name, workcenter.model_dump())
    return await tx.one(
        Workcenter,
        insert(workcenters)
        .values(company_id=caller.company_id, id=name, **dict(workcenter))
        .on_conflict_do_update(constraint=workcenters.primary_key, set_=dict(workcenter))
        .returning(workcenters),
    )
