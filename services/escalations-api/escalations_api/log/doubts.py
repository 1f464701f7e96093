"""Keeps one `unknown-lots` escalation open for each job that has units whose lots are unknown."""

from collections.abc import Iterable

from escalations_api.domain import unknown_lots
from escalations_api.domain.commands import EscalationChange
from escalations_api.domain.escalation_facts import fact_for
from escalations_api.domain.facts import FactKind, LoggedFact, step_id_of
from escalations_api.domain.unknown_lots import JobKey
from floorline_contracts.escalations import AlertEnded
from floorline_contracts.keys import AlertKey
from floorline_contracts.phrases import phrase
from floorline_runtime.alerts import Alerts
from floorline_runtime.db.database import Tx

_ALERT_KIND = "unknown-lots"

# Updates take turns, so that the last one reads every change to the job's doubts.
_LOCK = "SELECT pg_advisory_xact_lock(hashtext('doubts'), hashtext($1))"
_OF_JOB = "SELECT * FROM doubts WHERE company_id = $1 AND job = $2 ORDER BY occurred_at, unit_id"


class LotQuestions:
    def __init__(self, alerts: Alerts) -> None:
        self._alerts = alerts
        alerts.on_ended(_ALERT_KIND, self._ask_again)

    async def update(self, tx: Tx, jobs: Iterable[tuple[str, str]]) -> None:
        """Opens, amends or closes the escalation of each (company id, job), to match its doubts."""
        for company_id, job in sorted(jobs):
            await tx.execute(_LOCK, company_id)
            key, doubts = AlertKey(_ALERT_KIND, job), await tx.rows(_OF_JOB, company_id, job)
            if not doubts:
                await self._alerts.close(tx, company_id, key, phrase("The lots are known."))
                continue
            unit_ids, first = list(dict.fromkeys(doubt["unit_id"] for doubt in doubts)), doubts[0]
            question = unknown_lots.question(JobKey.parse(job), unit_ids, first["operator_role"])
            if not await self._alerts.open(
                tx, company_id, key, question, correlation_id=first["correlation_id"]
            ):
                await self._alerts.amend(tx, company_id, key, question)

    async def _ask_again(self, tx: Tx, job: str, ending: AlertEnded) -> None:
        await self.update(tx, [(ending.company_id, job)])


async def facts_of_answer(tx: Tx, change: EscalationChange) -> list[LoggedFact]:
    escalation = change.escalation
    answer, job = unknown_lots.read_answer(escalation, escalation.resolution or {}), JobKey.of(escalation)
    if job.job_id:
        # Not from `doubts`: the answer counts even if the machine's own report came a moment before it.
        steps = [
            (each, step_id_of(escalation.company_id, each, job.station, job.job_id)) for each in answer.units
        ]
    else:
        doubts, answered = await tx.rows(_OF_JOB, escalation.company_id, str(job)), set(answer.units)
        steps = [(doubt["unit_id"], doubt["step_id"]) for doubt in doubts if doubt["unit_id"] in answered]
    default_reason = (
        phrase("No other lots were used.") if answer.no_lots else phrase("The unknown lots were given.")
    )
    body = {
        "materials": [each.model_dump() for each in answer.materials],
        "reason": answer.note or default_reason,
    }
    return [
        fact_for(change, FactKind.LOTS_GIVEN, unit_id, station=job.station, step_id=step_id, body=body)
        for unit_id, step_id in steps
    ]
