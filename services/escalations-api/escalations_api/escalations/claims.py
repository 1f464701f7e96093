"""Ends the claims of people who have left, and finds who may take a claim over."""

from sqlalchemy import select

from escalations_api.domain.commands import EscalationCommand, Release
from escalations_api.escalations.executor import CommandExecutor
from escalations_api.escalations.search import PENDING, has_role_sql
from escalations_api.tables import escalations
from floorline_contracts.base import now
from floorline_contracts.escalations import SYSTEM
from floorline_contracts.line_file import DowntimeSpec
from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.identity.caller import Caller

DEFAULT_SUPERVISOR = DowntimeSpec().supervisor

_SUPERVISOR_OF_ESCALATION = """
SELECT supervisor_role FROM escalations JOIN downtime_rules USING (company_id, site_id, line_id) WHERE id = $1
"""


async def release(
    tx: Tx, executor: CommandExecutor, claimant: Caller, reason: str, *, keep_workable: bool = False
) -> None:
    """Releases the person's claims. `keep_workable` spares those that their roles still let them answer."""
    claimed = select(escalations.c.id).where(
        escalations.c.company_id == claimant.company_id,
        PENDING,
        escalations.c.claimant_id == claimant.user_id,
    )
    if keep_workable:
        claimed = claimed.where(has_role_sql(claimant).is_not(True))
    action = Release(only_claimant_id=claimant.user_id, reason=reason)
    commands = [
        EscalationCommand(action, claimant.company_id, SYSTEM, now(), id=escalation_id)
        for escalation_id in await tx.values(claimed)
    ]
    if commands:
        await executor.execute(tx, commands)


async def supervisor_role_of(db: Queries, escalation_id: str) -> str:
    role: str | None = await db.value(_SUPERVISOR_OF_ESCALATION, escalation_id)
    return role or DEFAULT_SUPERVISOR


async def supervisor_roles(db: Queries, company_id: str) -> dict[str, str]:
    """By `SITE/LINE`. The empty key has the role for any other place."""
    lines = await db.rows(
        "SELECT site_id, line_id, supervisor_role FROM downtime_rules WHERE company_id = $1", company_id
    )
    return {"": DEFAULT_SUPERVISOR} | {f"{site_id}/{line_id}": role for site_id, line_id, role in lines}
