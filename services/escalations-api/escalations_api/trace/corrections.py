"""Quality's corrections. Each is a new fact, so what it replaces stays visible."""

from dataclasses import replace

from escalations_api.domain.facts import FactKind, LoggedFact, step_id_in
from escalations_api.domain.holds import awaiting_rework
from escalations_api.domain.work import work_steps
from escalations_api.log import rejects, store
from escalations_api.log.writer import ProductionLog
from escalations_api.trace import locations
from escalations_api.trace.completeness import Completeness, refuse_unless_whole
from escalations_api.trace.models import CorrectBody, RejectStatus, WithdrawBody, WorkStep
from escalations_api.trace.steps import work_step
from escalations_api.trace.units import find_unit_id, unknown_unit
from floorline_contracts.base import JsonObject, now
from floorline_contracts.phrases import phrase
from floorline_runtime import access
from floorline_runtime.db.database import Database
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict, NotFound

_LOCK_STEP = "SELECT unit_id FROM work_steps WHERE id = $1 AND company_id = $2 FOR UPDATE"


def _fact_about(origin: LoggedFact, kind: FactKind, caller: Caller, body: JsonObject) -> LoggedFact:
    at = now()
    return replace(
        origin, kind=kind, by=caller.name, occurred_at=at, recorded_at=at, clock_wrong=False, body=body
    )


class Corrections:
    """Each waits for the log first. Otherwise it could clear a reject that is on its way and unseen."""

    def __init__(self, db: Database, log: ProductionLog, completeness: Completeness) -> None:
        self._db = db
        self._log = log
        self._completeness = completeness

    async def revise(self, caller: Caller, fact_id: str, request: WithdrawBody) -> WorkStep:
        """Corrects the step if the request is a `CorrectBody`, and otherwise withdraws it."""
        scope = access.to_correct_trace(caller).require_anywhere()
        refuse_unless_whole(await self._completeness.catch_up())
        step_id = step_id_in(fact_id)
        async with self._db.transaction() as tx:
            await rejects.lock(tx, caller.company_id)
            unit_id = await tx.value(_LOCK_STEP, step_id, caller.company_id)
            if step_id is None or unit_id is None:
                raise NotFound(
                    f"There is no fact {fact_id}. Take the factId of a work step in a unit's report."
                )
            step = work_steps(await store.facts_of_units(tx, caller.company_id, [unit_id]))[step_id]
            scope.require(step.origin.site_id, step.origin.line_id)
            before = work_step(step)
            if request.revision not in (None, step.revision):
                raise Conflict(
                    phrase("This step has changed since you loaded it. Look at it again."),
                    code="fact-changed",
                    field="revision",
                )
            kind = FactKind.CORRECTED if isinstance(request, CorrectBody) else FactKind.WITHDRAWN
            body = request.model_dump(exclude={"revision"}, exclude_none=True)
            fact, values = _fact_about(step.origin, kind, caller, body), step.values()
            step.apply(fact)
            if (step.values(), step.withdrawn) == (values, before.withdrawn):
                return before  # a repeat
            await self._log.append(tx, [fact], may_reject=[fact])
            return work_step(step)

    async def clear_reject(self, caller: Caller, id_or_name: str, note: str) -> RejectStatus:
        scope = access.to_correct_trace(caller).require_anywhere()
        refuse_unless_whole(await self._completeness.catch_up())
        unit_id = await find_unit_id(self._db, caller.company_id, id_or_name)
        if unit_id is None:
            raise unknown_unit(id_or_name)
        async with self._db.transaction() as tx:
            await rejects.lock(tx, caller.company_id)
            logged = await store.facts_of_units(tx, caller.company_id, [unit_id])
            origins = [step.origin for step in work_steps(logged).values() if step.rejects]
            if release := awaiting_rework(logged).get(unit_id):
                place = (await locations.last_places(tx, caller.company_id, [unit_id]))[unit_id]
                origins.append(replace(release, site_id=place.site_id, line_id=place.line_id))
            if origins:
                for origin in origins:
                    scope.require(origin.site_id, origin.line_id)
                about_unit = replace(origins[-1], step_id=None)
                fact = _fact_about(about_unit, FactKind.REJECT_CLEARED, caller, {"reason": note})
                await self._log.append(tx, [fact], may_reject=[fact])
        return RejectStatus(unit_id=unit_id, rejected=False)
