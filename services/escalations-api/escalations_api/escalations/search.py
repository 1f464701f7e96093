"""Searches escalations, within what the caller may read."""

from typing import Any, Literal

from pydantic import Field
from sqlalchemy import ColumnElement, and_, exists, false, func, literal, literal_column, or_, select, true

from escalations_api.domain.facets import MAX_BYTES
from escalations_api.planning import custom_plan_transaction
from escalations_api.tables import escalations
from floorline_contracts.base import JsonObject, Key, Name
from floorline_contracts.escalations import Escalation, EscalationStatus
from floorline_contracts.exact_json import BadJson, parse
from floorline_contracts.facets import EscalationType, Facet
from floorline_runtime import access
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Correlated, Page, matching, page
from floorline_runtime.identity.caller import Caller
from floorline_runtime.identity.tables import users
from floorline_runtime.problems import Invalid

#: A literal and not a parameter, since Postgres uses a partial index only for a value known when it plans.
PENDING = escalations.c.status == literal_column("'pending'")

_HAS_ESCALATED = escalations.c.escalated_to != literal_column("'{}'")
_IS_HELP = and_(escalations.c.type == EscalationType.HELP, escalations.c.creator_id.is_(None))

# A bot account has at most one grant: its machine's role on its line.
_ON_MACHINE_ROLE = exists().where(
    users.c.company_id == escalations.c.company_id,
    users.c.machine_of == func.concat(escalations.c.site_id, "/", escalations.c.line_id),
    literal_column("users.roles -> 0 ->> 'role'") == escalations.c.role,
    ~users.c.disabled,
)


class EscalationFilter(Correlated):
    facets: str | None = Field(
        None,
        max_length=MAX_BYTES,
        description="A JSON object that `metadata` must contain",
        examples=['{"lots":["LOT-7"]}'],
    )
    role: list[Name] = Field([], max_length=100, description="Repeat it for any of several")
    type: Name | None = None
    subtype: Name | None = None
    status: EscalationStatus | None = None
    key: Key | None = None
    priority: int | None = Field(None, ge=1, le=4)
    site_id: Name | None = None
    line_id: Name | None = None
    workable: bool = Field(False, description="Only pending rows that you may answer")
    available: bool = Field(False, description="Only pending rows that you may answer and nobody holds")
    mine: bool = Field(False, description="Only pending rows that you hold")
    saved: bool = Field(False, description="Only rows of your roles whose answer has yet to be carried out")
    for_people: bool = Field(False, description="Leave out rows on a machine's role")
    order: Literal["newest", "urgent"] = Field(
        "newest", description="`urgent` is by priority, then oldest first"
    )


async def search(db: Database, caller: Caller, filters: EscalationFilter) -> Page[Escalation]:
    query = select(escalations).where(*_conditions(caller, filters))
    async with custom_plan_transaction(db) as tx:
        if filters.order == "urgent":
            return await page(
                tx, Escalation, query, filters, by=(escalations.c.priority, escalations.c.id), ascending=True
            )
        return await page(tx, Escalation, query, filters)


def may_read_sql(caller: Caller) -> ColumnElement[bool]:
    """`EscalationAccess.may_read` as a condition."""
    is_creator = and_(
        escalations.c.creator_id == caller.user_id, _within(access.to_create_escalations(caller))
    )
    shares_call = and_(_IS_HELP, _within(access.to_call_for_help(caller)))
    reads_all = _within(access.to_read_all_escalations(caller))
    return and_(
        escalations.c.company_id == caller.company_id,
        or_(has_role_sql(caller), is_creator, shares_call, reads_all),
    )


def has_role_sql(caller: Caller) -> ColumnElement[bool]:
    """`EscalationAccess.has_role` as a condition."""
    if access.is_admin(caller):
        return true()
    roles = access.roles_of(caller, "work")
    return or_(
        false(),
        *(and_(_is_for([role]), _within(access.to_act_as(caller, role))) for role in roles),
    )


def _is_for(roles: list[str]) -> ColumnElement[bool]:
    """`_HAS_ESCALATED` lets Postgres use the small index of escalations that have climbed."""
    reached = escalations.c.escalated_to.bool_op("&&")(literal(roles, escalations.c.escalated_to.type))
    return or_(escalations.c.role.in_(roles), and_(_HAS_ESCALATED, reached))


def _within(scope: access.Scope) -> ColumnElement[bool]:
    return scope.covers_sql(escalations.c.site_id, escalations.c.line_id)


def _conditions(caller: Caller, filters: EscalationFilter) -> list[ColumnElement[Any]]:
    if filters.workable or filters.available or filters.mine:
        conditions = [escalations.c.company_id == caller.company_id, PENDING, has_role_sql(caller)]
    else:
        conditions = [may_read_sql(caller)]
    conditions += matching(
        (escalations.c.type, filters.type),
        (escalations.c.subtype, filters.subtype),
        (escalations.c.status, filters.status),
        (escalations.c.key, filters.key),
        (escalations.c.priority, filters.priority),
        (escalations.c.site_id, filters.site_id),
        (escalations.c.line_id, filters.line_id),
    )
    if filters.role:
        conditions.append(_is_for(filters.role))
    if filters.facets is not None:
        conditions.append(escalations.c.metadata.contains(_parse_facets(filters.facets)))
    if filters.available:
        conditions.append(
            or_(escalations.c.claimed_until.is_(None), escalations.c.claimed_until <= func.now())
        )
    if filters.mine:
        by_gateway = [and_(escalations.c.claimant_id.is_(None), escalations.c.claimed_by == caller.name)]
        is_claimant = or_(
            escalations.c.claimant_id == caller.user_id, *(by_gateway if caller.is_machine else [])
        )
        conditions += [is_claimant, escalations.c.claimed_until > func.now()]
    if filters.saved:
        conditions += [escalations.c.outcome == literal_column("'saved'"), has_role_sql(caller)]
    if filters.for_people:
        conditions.append(~_ON_MACHINE_ROLE)
    return conditions


def _parse_facets(text: str) -> JsonObject:
    """Refuses a filter whose shape would match everything or nothing, since a recall may rely on it."""
    try:
        facets = parse(text.encode())
    except BadJson as error:
        raise _bad_facets(str(error)) from None
    if not isinstance(facets, dict) or _has_empty_container(facets):
        raise _bad_facets("must be an object with no empty object or list in it.")
    lots = facets.get(Facet.LOTS, [])
    if not isinstance(lots, list) or not all(isinstance(lot, str) for lot in lots):
        raise _bad_facets("lots is always a list of text.")
    return facets


def _bad_facets(cause: str) -> Invalid:
    example = 'Write an object such as {"lots":["LOT-7"]}.'
    return Invalid(f"facets: {cause} {example}", code="bad-facets", field="facets")


def _has_empty_container(value: object) -> bool:
    if not isinstance(value, dict | list):
        return False
    return not value or any(map(_has_empty_container, value.values() if isinstance(value, dict) else value))
