"""Keeps the tables that are derived from work steps: their lots, spellings, doubts and parts."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from escalations_api.domain import spelling
from escalations_api.domain.facts import LoggedFact
from escalations_api.domain.unknown_lots import JobKey
from escalations_api.domain.work import WorkState, work_steps
from escalations_api.log import parts, store
from floorline_contracts.base import JsonObject
from floorline_runtime.db.database import Tx

_LOCK_STEPS = """
INSERT INTO work_steps AS step SELECT * FROM json_populate_recordset(NULL::work_steps, $1) ORDER BY id
ON CONFLICT (id) DO UPDATE SET revision = step.revision + excluded.revision
RETURNING id, revision
"""

# Returns the jobs whose doubts have changed.
_PROJECT = """
WITH used AS (
    INSERT INTO lot_uses SELECT * FROM json_populate_recordset(NULL::lot_uses, $1)
    ON CONFLICT (company_id, lot, unit_id, step_id) DO UPDATE SET materials = excluded.materials
), spelled AS (
    INSERT INTO lots SELECT * FROM json_populate_recordset(NULL::lots, $2) ORDER BY 1, 2, 3
    ON CONFLICT DO NOTHING
), raised AS (
    INSERT INTO doubts SELECT * FROM json_populate_recordset(NULL::doubts, $3)
    ON CONFLICT DO NOTHING RETURNING company_id, job
), lifted AS (
    DELETE FROM doubts WHERE step_id = ANY ($4) RETURNING company_id, job
)
SELECT * FROM raised UNION SELECT * FROM lifted
"""

_REMOVE_USE = "DELETE FROM lot_uses WHERE (company_id, lot, unit_id, step_id) = ($1, $2, $3, $4)"


async def lock_steps(tx: Tx, facts: Sequence[LoggedFact]) -> set[int]:
    """Counts the facts into their steps, which locks those. Returns the steps that had facts before."""
    if not facts:
        return set()
    added = Counter(fact.step_id for fact in facts)
    steps = [
        {"id": step_id, "company_id": fact.company_id, "unit_id": fact.unit_id, "revision": added[step_id]}
        for step_id, fact in {fact.step_id: fact for fact in facts}.items()
    ]
    return {step_id for step_id, revision in await tx.rows(_LOCK_STEPS, steps) if revision > added[step_id]}


async def project(tx: Tx, facts: Sequence[LoggedFact], revised_ids: set[int]) -> list[tuple[str, str]]:
    """Call it once the facts are logged. Returns the company and `JobKey` of each job whose doubts changed.

    Most steps have one fact, so only those that were revised are read back.
    """
    revised = [fact for fact in facts if fact.step_id in revised_ids]
    history = await store.facts_of_same_steps(tx, revised) if revised else []
    steps = work_steps([*history, *(fact for fact in facts if fact.step_id not in revised_ids)]).values()
    await parts.count_steps(tx, work_steps(_without_latest(history, revised)).values(), steps)
    for step in steps:
        for lot in step.lots_ever - {used.lot for used in step.consumed}:
            await tx.execute(_REMOVE_USE, step.origin.company_id, lot, step.origin.unit_id, step.id)
    uses = [use for step in steps for use in _uses(step)]
    spellings = [
        {"company_id": company_id, "normalized": key, "lot": lot}
        for company_id, lot in {(use["company_id"], use["lot"]) for use in uses}
        for key in spelling.stored_keys(lot)
    ]
    doubts = [_doubt(step) for step in steps if step.in_doubt]
    certain = [step.id for step in steps if step.operator_role and not step.in_doubt]
    if not (uses or doubts or certain):
        return []
    return [
        (company_id, job) for company_id, job in await tx.rows(_PROJECT, uses, spellings, doubts, certain)
    ]


def _without_latest(history: Sequence[LoggedFact], added: Sequence[LoggedFact]) -> list[LoggedFact]:
    """The steps' facts before `added`, which are the last of each."""
    newer, earlier = Counter(fact.step_id for fact in added), []
    for fact in reversed(history):
        newer[fact.step_id] -= 1
        if newer[fact.step_id] < 0:
            earlier.append(fact)
    return earlier[::-1]


def _about(step: WorkState, fact: LoggedFact) -> JsonObject:
    return {
        "company_id": fact.company_id,
        "unit_id": fact.unit_id,
        "step_id": step.id,
        "site_id": fact.site_id,
        "line_id": fact.line_id,
        "station": fact.station,
        "occurred_at": fact.occurred_at,
    }


def _uses(step: WorkState) -> Iterator[JsonObject]:
    by_lot = defaultdict(list)
    for used in step.consumed:
        by_lot[used.lot].append(used)
    for lot, materials in by_lot.items():
        first = step.consumed[materials[0]]
        yield _about(step, first) | {
            "lot": lot,
            "materials": sorted(used.material for used in materials),
            "recorded_at": first.recorded_at,
            "clock_wrong": first.clock_wrong,
        }


def _doubt(step: WorkState) -> JsonObject:
    fact = step.origin
    job = JobKey(fact.site_id or "", fact.line_id or "", fact.station or "", step.details.get("jobId", ""))
    return _about(step, fact) | {
        "job": str(job),
        "operator_role": step.operator_role,
        "correlation_id": fact.correlation_id,
    }
