"""Lists the roles in use. No table has them: a role exists once an account or an escalation names it."""

from sqlalchemy import ARRAY, Subquery, Text, column, false, func, literal, literal_column, null, select, true
from sqlalchemy.dialects.postgresql import JSONB

from escalations_api.accounts.models import Role
from escalations_api.escalations.search import PENDING, may_read_sql
from escalations_api.tables import escalations
from floorline_runtime import access
from floorline_runtime.db.database import Queries
from floorline_runtime.db.paging import Page, Paging, page
from floorline_runtime.identity.caller import BUILT_IN, Caller
from floorline_runtime.identity.tables import users


async def in_use(db: Queries, caller: Caller, paging: Paging) -> Page[Role]:
    """Pending escalations are counted only if the caller may read them."""
    accounts = _accounts_by_role(caller.company_id)
    pending = (
        select(escalations.c.role.collate("default").label("name"), func.count().label("total"))
        .where(PENDING, may_read_sql(caller))
        .group_by(escalations.c.role)
        .subquery()
    )
    name = func.coalesce(accounts.c.name, pending.c.name, type_=Text)
    query = select(
        name.label("name"),
        name.in_(BUILT_IN).label("built_in"),
        func.coalesce(accounts.c.people, 0).label("people"),
        func.coalesce(accounts.c.machines, 0).label("machines"),
        func.coalesce(pending.c.total, 0).label("pending_rows"),
    ).select_from(accounts.join(pending, accounts.c.name == pending.c.name, full=True))
    if not access.is_admin(caller):
        query = query.where(name.in_(access.roles_of(caller, "work", "park")))
    return await page(db, Role, query, paging, by=[name], ascending=True)


def _accounts_by_role(company_id: str) -> Subquery:
    """For each role that is built in or granted, how many enabled accounts can answer its escalations."""
    grants = func.jsonb_array_elements(users.c.roles).table_valued(column("value", JSONB))
    grant = grants.c.value  # an object, or just a role's name
    granted = select(
        users.c.id,
        func.coalesce(grant["role"].astext, grant.op("#>>")(literal_column("'{}'"))).label("name"),
        (users.c.machine_of != "").label("is_machine"),
        (~users.c.disabled & (func.coalesce(grant["access"].astext, "work") == "work")).label("works"),
    ).select_from(users.join(grants, true()))
    built_in = select(null(), func.unnest(literal(BUILT_IN, ARRAY(Text))), false(), false())
    uses = granted.where(users.c.company_id == company_id).union(built_in).subquery().c
    people = func.count().filter(uses.works, ~uses.is_machine).label("people")
    machines = func.count().filter(uses.works, uses.is_machine).label("machines")
    return select(uses.name, people, machines).group_by(uses.name).subquery()
