"""Lists check access in SQL, and single reads, actions and streams in memory. The two must agree."""

import itertools
import random

import pytest
from sqlalchemy import select

from escalations_api.domain import rules
from escalations_api.domain.permissions import EscalationAccess
from escalations_api.escalations import store
from escalations_api.escalations.search import has_role_sql, may_read_sql
from escalations_api.tables import escalations
from floorline_contracts.base import now
from floorline_contracts.escalations import NewEscalation
from floorline_runtime import access
from floorline_runtime.identity.caller import ADMIN, BUILT_IN, INTEGRATOR, Caller, Grant

ROLES = ("packer", "bonder", *BUILT_IN)
PLACES = list(itertools.product((None, "site-1", "site-2"), (None, "line-1", "line-2")))
VARIANTS = ({}, {}, {"type": "help"}, {"escalated_to": ["bonder"]}, {"escalated_to": ["lead", "quality"]})


def random_grant(draw):
    role, kind = draw.choice(ROLES), draw.choice(("work", "park"))
    site_id, line_id = draw.choice(PLACES)
    if site_id is None or (kind == "work" and role in (ADMIN, INTEGRATOR)):
        return Grant(role=role, access=kind)
    return Grant(role=role, access=kind, site_id=site_id, line_id=line_id)


def new_escalation(company_id, role, place, creator_id, draw):
    metadata = {name: value for name, value in zip(("siteId", "lineId"), place, strict=True) if value}
    new = NewEscalation(role=role, type="check", metadata=metadata)
    command = rules.create_command(new, company_id, "somebody", at=now(), now=now(), correlation_id=None)
    return command.action.escalation.model_copy(update={"creator_id": creator_id, **draw.choice(VARIANTS)})


@pytest.mark.parametrize("seed", range(3))
async def test_sql_and_memory_agree_for_any_grants(admin, seed):
    draw, db = random.Random(seed), await admin.site.database("escalations-api")
    companies = (admin.company_id, (await admin.site.company()).company_id)
    stored = [
        new_escalation(*each, draw)
        for each in itertools.product(companies, ROLES, PLACES, (None, "me", "other"))
    ]
    async with db.transaction() as tx:
        await store.insert(tx, stored)

    async def selected(condition):
        query = select(escalations.c.id).where(escalations.c.company_id.in_(companies), condition)
        return set(await db.values(query))

    readable_counts = set()
    for _ in range(50):
        grants = tuple(random_grant(draw) for _ in range(draw.randrange(5)))
        caller = Caller(admin.company_id, "me", "me", "Me", grants)
        rights, scope = EscalationAccess(caller), access.to_see_work(caller)
        readable = {each.id for each in stored if rights.may_read(each)}
        assert await selected(may_read_sql(caller)) == readable, grants
        assert await selected(has_role_sql(caller)) == {e.id for e in stored if rights.has_role(e)}, grants
        in_scope = await selected(scope.covers_sql(escalations.c.site_id, escalations.c.line_id))
        assert in_scope == {each.id for each in stored if scope.covers(each.site_id, each.line_id)}, grants
        readable_counts.add(len(readable))
    assert len(readable_counts) > 10
