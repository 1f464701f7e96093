"""Finds the people who have a role, and writes the emails that changes to escalations send them."""

from collections.abc import Sequence
from datetime import UTC, timedelta, tzinfo
from zoneinfo import ZoneInfo

from escalations_api.domain import emails, ladder
from escalations_api.domain.commands import EscalationChange
from escalations_api.domain.escalation import StoredEscalation
from escalations_api.sites import store as sites
from floorline_contracts.base import Model
from floorline_contracts.mail import SendEmail
from floorline_runtime import access
from floorline_runtime.db.database import Queries
from floorline_runtime.i18n import catalog
from floorline_runtime.identity.caller import Grant

#: An outage can raise hundreds of alerts of one type, and the email about the first stands for them all.
_ALERT_BURST = timedelta(hours=1)

_WITH_ROLE = """
SELECT email, language, roles FROM users
WHERE company_id = $1 AND machine_of = '' AND NOT disabled
    AND (roles ? $2 OR roles @> jsonb_build_array(jsonb_build_object('role', $2::text)))
ORDER BY id
"""
_FOLLOWS_PENDING_ALERT = """
SELECT true FROM escalations
WHERE company_id = $1 AND type = $2 AND id < $3 AND created_at > $4
    AND status = 'pending' AND role = 'admin' AND creator_id IS NULL
LIMIT 1
"""


class RoleHolder(Model):
    email: str | None
    language: str
    roles: list[Grant]


async def with_role(
    db: Queries, company_id: str, role: str, site_id: str | None, line_id: str | None
) -> list[RoleHolder]:
    people = await db.all(RoleHolder, _WITH_ROLE, company_id, role)
    return [person for person in people if access.is_granted(person.roles, role, site_id, line_id)]


async def emails_for(db: Queries, changes: Sequence[EscalationChange]) -> list[SendEmail]:
    """One email for each address, even if several accounts share it."""
    found = []
    for change in changes:
        if (role := emails.role_to_email(change)) and not await _is_part_of_burst(db, change):
            escalation = change.escalation
            people = await with_role(db, escalation.company_id, role, escalation.site_id, escalation.line_id)
            languages = {person.email: person.language for person in people if person.email}
            zone = await _zone_of(db, escalation)
            found += [emails.compose(change, role, to, catalog(each), zone) for to, each in languages.items()]
    return found


async def _zone_of(db: Queries, escalation: StoredEscalation) -> tzinfo:
    site = await sites.read(db, escalation.company_id, escalation.site_id) if escalation.site_id else None
    return ZoneInfo(site.time_zone) if site else UTC


async def _is_part_of_burst(db: Queries, change: EscalationChange) -> bool:
    alert = change.escalation
    if change.action != "parked" or ladder.is_help(alert):
        return False
    since = alert.created_at - _ALERT_BURST
    return bool(await db.value(_FOLLOWS_PENDING_ALERT, alert.company_id, alert.type, alert.id, since))
