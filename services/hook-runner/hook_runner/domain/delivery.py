"""The outcomes of one attempt to send an email, and the status that each leaves the email in."""

from dataclasses import dataclass, field

from hook_runner.domain.email import Email, EmailState


@dataclass(frozen=True)
class SmtpRefusal:
    reason: str
    permanent: bool


@dataclass(frozen=True)
class SmtpReplied:
    """The mail server accepted the email for every recipient that is not in `refused`."""

    refused: dict[str, SmtpRefusal] = field(default_factory=dict)


@dataclass(frozen=True)
class SmtpUnavailable:
    """The mail server is not configured, cannot be reached, or failed for all mail alike."""

    reason: str


@dataclass(frozen=True)
class EmailStatus:
    state: EmailState
    undelivered: list[str]
    result: str


def status_after_attempt(email: Email, outcome: SmtpReplied | SmtpUnavailable) -> EmailStatus:
    if isinstance(outcome, SmtpUnavailable):
        return EmailStatus("queued", email.undelivered, f"Waiting: {outcome.reason}.")
    if not outcome.refused:
        return EmailStatus("sent", [], "The mail server accepted it.")
    reasons = "; ".join(f"{address}: {refusal.reason}" for address, refusal in outcome.refused.items())
    if all(refusal.permanent for refusal in outcome.refused.values()):
        return EmailStatus("failed", list(outcome.refused), f"The mail server refused it for {reasons}.")
    return EmailStatus("queued", list(outcome.refused), f"Waiting: the mail server put it off for {reasons}.")
