"""Which changes to escalations are emailed, and the wording of those emails."""

from datetime import tzinfo

from escalations_api.domain.commands import EscalationChange
from escalations_api.domain.escalation import StoredEscalation
from floorline_contracts.base import with_times_in
from floorline_contracts.escalations import SYSTEM
from floorline_contracts.facets import EscalationType
from floorline_contracts.mail import SendEmail
from floorline_runtime.i18n import Catalog
from floorline_runtime.identity.caller import ADMIN

#: An email about undeliverable mail could fail too, and raise the next such alert.
_ABOUT_MAIL = (EscalationType.MAIL_STUCK, EscalationType.MAIL_REFUSED)
_MAX_SUBJECT_LENGTH = 150


def role_to_email(change: EscalationChange) -> str | None:
    """The role that a ladder's step has reached, or `admin` for a new alert of theirs."""
    escalation = change.escalation
    if change.action == "escalated":
        return str(change.detail["to"])
    is_new_alert = change.action == "parked" and escalation.role == ADMIN and escalation.parked_by == SYSTEM
    return ADMIN if is_new_alert and escalation.type not in _ABOUT_MAIL else None


def compose(change: EscalationChange, role: str, address: str, catalog: Catalog, zone: tzinfo) -> SendEmail:
    escalation = change.escalation
    what = escalation.description or escalation.type
    if escalation.parked_by == SYSTEM:
        what = catalog.translated(what)
    what = with_times_in(zone, what)
    place = "/".join(filter(None, (escalation.site_id, escalation.line_id)))
    lines = [
        place and catalog.gettext("Where: {place}", place=place),
        *(_progress(escalation, change.detail["waitedSec"], catalog) if change.action == "escalated" else ()),
        catalog.gettext("To answer, open My work in Floorline."),
        catalog.gettext("You get this email because you have the role {role}.", role=role),
    ]
    return SendEmail(
        company_id=escalation.company_id,
        correlation_id=escalation.correlation_id,
        to=address,
        subject_line=_subject(f"[{place or 'Floorline'}] {what}"),
        text=f"{what}\n\n" + "".join(f"{line}\n" for line in lines if line),
    )


def _progress(escalation: StoredEscalation, waited_sec: int, catalog: Catalog) -> list[str]:
    if waited_sec < 60:
        lines = [catalog.gettext("It has waited {seconds} s.", seconds=waited_sec)]
    else:
        lines = [catalog.gettext("It has waited {minutes} min.", minutes=waited_sec // 60)]
    if escalation.claimed_by:
        lines.append(
            catalog.gettext("{name} has taken it, and it is not done yet.", name=escalation.claimed_by)
        )
    return lines


def _subject(text: str) -> str:
    """A header is one line of printable text, which a machine's or a user's words need not be."""
    line = "".join(each if each.isprintable() else " " for each in text)
    return line if len(line) <= _MAX_SUBJECT_LENGTH else f"{line[: _MAX_SUBJECT_LENGTH - 1]}…"
