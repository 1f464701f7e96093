"""When a webhook needs an alert, and what the alert says.

It needs one if a message has been failing for `alertAfter`, if one was given up and not replayed, or if a
410 has paused it. A person who ends the alert acknowledges those failures. So that a queue cannot then grow
unnoticed, a message that has waited for `remindAfter` since also needs an alert, whatever the cause.
"""

from datetime import datetime

from floorline_contracts.base import Model, duration
from floorline_contracts.facets import EscalationType, WebhookFacets

#: The type of a webhook's alert escalation, and the kind in its `AlertKey`.
ALERT_KIND = EscalationType.WEBHOOK_FAILING.value


#: The wording and the remedy for each value of the `trouble` facet.
_WORDING = {
    "gone": ("is paused, because its receiver says that it is gone", "Fix the URL, then resume it."),
    "paused": ("was paused by {paused_by}", "Resume it, or remove it if nobody needs it."),
    "failing": ("is failing", "Fix the receiver or the webhook's settings."),
    "gave-up": ("could not deliver everything", "Fix the cause."),
    "behind": ("is far behind", "Speed up the receiver, or set `orderBy` to send it several at once."),
}


class AlertCandidate(Model):
    """A webhook that has an alert or may need one. A removed one has only its ids and `escalation_key`."""

    id: str
    company_id: str
    escalation_key: str | None
    name: str | None
    alert_after: str | None
    remind_after: str | None
    alert_role: str | None
    gone: bool | None
    failing_since: datetime | None
    gave_up_at: datetime | None
    waiting_since: datetime | None

    def needs_alert(self, at: datetime) -> bool:
        return bool(self.gone or self.gave_up_at or self._keeps_failing(at) or self._is_overdue(at))

    def _keeps_failing(self, at: datetime) -> bool:
        if self.failing_since is None or self.alert_after is None:
            return False
        return self.escalation_key is not None or at - self.failing_since >= duration(self.alert_after)

    def _is_overdue(self, at: datetime) -> bool:
        if self.waiting_since is None or self.remind_after is None:
            return False
        # Hysteresis: an alert stays open until the wait has halved, so a queue near the limit raises one.
        return at - self.waiting_since >= duration(self.remind_after) / (2 if self.escalation_key else 1)


class AlertDetails(Model):
    """What an alert reports. It is loaded only when needed, since it counts the whole backlog."""

    trouble: str
    paused_by: str | None
    backlog: int
    given_up: int
    last_error: str | None


def describe_alert(candidate: AlertCandidate, details: AlertDetails) -> tuple[str, WebhookFacets]:
    """The description and the facets of the alert's escalation."""
    trouble, remedy = _WORDING[details.trouble]
    if details.last_error:
        remedy = f"Last error: {details.last_error}. {remedy}"
    if details.given_up:
        remedy += " Then replay what was given up, or resolve this row to let it go."
    description = (
        f'The webhook "{candidate.name}" {trouble.format(paused_by=details.paused_by)}.'
        f" Waiting: {details.backlog:,}. Given up: {details.given_up:,}. {remedy}"
    )
    return description, WebhookFacets(
        webhookId=candidate.id,
        webhookName=candidate.name,
        trouble=details.trouble,
        pausedBy=details.paused_by,
        backlog=details.backlog,
        givenUp=details.given_up,
        lastError=details.last_error,
    )
