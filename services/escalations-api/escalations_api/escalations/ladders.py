"""Stores each line's ladder, and finds the escalations that a ladder concerns."""

from collections.abc import Sequence

from escalations_api.domain import ladder
from escalations_api.domain.escalation import StoredEscalation
from floorline_contracts.lines import LadderRules, LineDeclared
from floorline_runtime.db.database import Queries, Tx

# An escalation that is created while its line's ladder changes would otherwise be seen by neither.
_LOCK_TO_READ = "SELECT pg_advisory_xact_lock_shared(hashtext('ladders'), 0)"
_LOCK_TO_CHANGE = "SELECT pg_advisory_xact_lock(hashtext('ladders'), 0)"

_READ = "SELECT rules FROM line_ladders WHERE (company_id, site_id, line_id) = ($1, $2, $3)"
_SAVE = """
INSERT INTO line_ladders (company_id, site_id, line_id, rules) VALUES ($1, $2, $3, $4)
ON CONFLICT (company_id, site_id, line_id) DO UPDATE SET rules = excluded.rules
"""
_MAY_CLIMB = """
SELECT id FROM escalations
WHERE (company_id, site_id, line_id) = ($1, $2, $3) AND status = 'pending'
    AND (priority = 1 OR trouble IS NOT NULL)
"""
# A prefix ends in a tab, so the range holds exactly the values that begin with it.
_PREDECESSORS = """
SELECT id FROM escalations
WHERE company_id = $1 AND trouble >= $2 AND trouble < left($2, -1) || chr(10)
    AND ladder IS NOT NULL AND (ended_at < $3) IS NOT TRUE
"""


async def of_line(db: Queries, company_id: str, site_id: str | None, line_id: str | None) -> LadderRules:
    return LadderRules.model_validate(await db.value(_READ, company_id, site_id, line_id) or {})


async def for_new(tx: Tx, escalations: Sequence[StoredEscalation]) -> dict[str, LadderRules]:
    """The rules of each escalation's line, by the id of those that have a ladder to climb."""
    places = {e.id: (e.company_id, e.site_id, e.line_id) for e in escalations if ladder.may_climb(e)}
    if places:
        await tx.execute(_LOCK_TO_READ)
    rules = {place: await of_line(tx, *place) for place in set(places.values())}
    return {escalation_id: rules[place] for escalation_id, place in places.items() if rules[place].steps}


async def predecessor_ids(tx: Tx, escalations: Sequence[StoredEscalation]) -> set[str]:
    lineages = {(each.company_id, *lineage) for each in escalations for lineage in ladder.lineages_of(each)}
    return {found for lineage in lineages for found in await tx.values(_PREDECESSORS, *lineage)}


async def save(tx: Tx, line: LineDeclared) -> list[str]:
    """Returns the ids of the pending escalations that its steps may change."""
    place = (line.company_id, line.site_id, line.line_id)
    await tx.execute(_LOCK_TO_CHANGE)
    before = await of_line(tx, *place)
    await tx.execute(_SAVE, *place, line.ladder.model_dump())
    return [] if before.steps == line.ladder.steps else await tx.values(_MAY_CLIMB, *place)
