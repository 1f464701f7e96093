"""The urgent work that a locked tablet shows. The tablet has no token, so this is all that it can read."""

from datetime import datetime

from sqlalchemy import Text, func, literal, select

from escalations_api.escalations.search import PENDING, has_role_sql
from escalations_api.tables import escalations
from escalations_api.tablets.models import Tablet
from floorline_contracts.base import JsonObject, Model
from floorline_runtime import access
from floorline_runtime.db.database import Queries
from floorline_runtime.identity.caller import Caller, Grant

MAX_SHOWN = 20

_AGE_FACET = "stoppedSince"

# A machine's work is the line operator's. A person's station is named for its role.
_OPERATOR_OF_MACHINE = """
SELECT operator_role FROM downtime_rules JOIN machines USING (company_id, site_id, line_id)
WHERE (company_id, site_id, line_id, machine_id) = ($1, $2, $3, $4) AND removed_at IS NULL
"""


class UrgentWork(Model):
    id: str
    type: str
    description: str | None
    parked_by: str
    claimed_by: str | None
    created_at: datetime
    metadata: JsonObject  # only the facet that gives its age


async def urgent_work(db: Queries, tablet: Tablet) -> list[UrgentWork]:
    """The work of the tablet's roles that is not another line's or site's. What nobody has taken is first."""
    operator = await db.value(
        _OPERATOR_OF_MACHINE, tablet.company_id, tablet.site_id, tablet.line_id, tablet.station_id
    )
    grants = access.floor_grants(Grant(role=role) for role in (operator or tablet.station_id, *tablet.roles))
    viewer = Caller(tablet.company_id, user_id="", name=tablet.name, full_name=tablet.name, grants=grants)
    row = escalations.c
    query = select(
        *row["id", "type", "description", "parked_by", "claimed_by", "created_at"],
        func.jsonb_build_object(literal(_AGE_FACET, Text), row.metadata[_AGE_FACET]).label("metadata"),
    ).where(
        row.company_id == tablet.company_id,
        PENDING,
        row.priority == 1,
        has_role_sql(viewer),
        func.coalesce(row.site_id, tablet.site_id) == tablet.site_id,
        func.coalesce(row.line_id, tablet.line_id) == tablet.line_id,
    )
    return await db.all(UrgentWork, query.order_by(row.claimed_by.is_not(None), row.id).limit(MAX_SHOWN))
