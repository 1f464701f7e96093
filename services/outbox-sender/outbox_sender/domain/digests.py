"""Digests: escalations that each gather all the entries with one cause, so that a backlog raises one."""

from textwrap import shorten
from typing import NamedTuple

from floorline_contracts.escalations import NewEscalation
from floorline_contracts.facets import DigestFacets, EscalationType
from floorline_contracts.keys import AlertKey
from floorline_runtime.identity.caller import ADMIN, APPROVER
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.escalations import describe
from outbox_sender.domain.states import RETRYABLE, UnsentCause
from outbox_sender.domain.text import join_sentences

APPROVALS = EscalationType.WRITES_AWAITING_APPROVAL
AFTER_HOOK = EscalationType.AFTER_HOOK_FAILED
_UNSENT = {"write": EscalationType.WRITES_UNSENT, "move": EscalationType.MOVES_UNSENT}
#: Each is the kind of a digest's alert, and the type of its escalation.
DIGEST_KINDS = (*_UNSENT.values(), APPROVALS, AFTER_HOOK)
#: An entry is in a digest for as long as it stays in one of these states.
DIGESTED_STATES = ("awaiting_approval", "stopped", "declined", *RETRYABLE)

_RETRY = "retry in the Write Outbox whatever nobody has booked by hand."
#: By cause: why the entries were not sent, and what to do.
_WORDING: dict[UnsentCause | str, tuple[str, str]] = {
    "stopped": (
        "stopped by a hook",
        "That is final. Tell whoever submitted it, so that it can be booked anew.",
    ),
    "declined": ("declined by an approver", "That is final. Tell whoever submitted it."),
    "refused": ("refused", f"Fix the cause, then {_RETRY}"),
    "plant-rule": ("refused by a plant rule", f"Fix the cause or waive the rule, and {_RETRY}"),
    "not_sent": ("not sent", f"Fix the cause, then {_RETRY}"),
    "hooks-unreadable": ("not sent, because hook-runner failed", f"Look in its log, then {_RETRY}"),
    "not-booked": ("settled as not booked", f"To book it, {_RETRY}"),
    "failed": ("turned down by {erp}", f"Fix the cause, then {_RETRY}"),
}


class DigestItem(NamedTuple):
    """An entry's place in a digest."""

    entry_id: str
    digest: AlertKey
    detail: str | None = None  # said in place of the entry's result


def unsent_item(entry: Entry, cause: UnsentCause | None) -> DigestItem | None:
    """None for what a hold's `status-not-set` or a line's `scrap-not-booked` reports already."""
    if entry.kind == "container_status" or entry.surface == "escalation":
        return None
    return DigestItem(entry.id, AlertKey(_UNSENT[entry.noun], cause or entry.state))


def approval_items(write: Entry, line_ids: list[str]) -> list[DigestItem]:
    """One for each line of its workcenter, or else one for its site: just the places that may approve it."""
    return [DigestItem(write.id, AlertKey(APPROVALS, f"{write.site_id}/{line}")) for line in line_ids or [""]]


def after_hook_item(entry_id: str, hook_number: int, reason: str) -> DigestItem:
    return DigestItem(entry_id, AlertKey(AFTER_HOOK, str(hook_number)), reason)


def digest_escalation(
    digest: AlertKey, count: int, latest: Entry, detail: str | None, revision: int
) -> NewEscalation:
    facets = DigestFacets(count=count, latestId=latest.id, state=latest.state, revision=revision)
    counted = f"{count:,} {latest.noun}{'' if count == 1 else 's'}"
    example = describe(latest) + (f" by {latest.submitted_by}" if latest.submitted_by else "")
    example = f"It is {example}" if count == 1 else f"The latest is {example}"
    role, subtype = ADMIN, None
    if digest.kind == APPROVALS:
        role = APPROVER
        facets["siteId"], _, line_id = digest.subject.partition("/")
        if line_id:
            facets["lineId"] = line_id
        sentences = [f"{counted} {'awaits' if count == 1 else 'await'} approval", f"{example}."]
    elif digest.kind == AFTER_HOOK:
        advice = "The booking stands, and the hook does not run again. Do its work by hand, and fix it."
        sentences = [f"After hook {digest.subject} failed on {counted}", example, detail or "", advice]
    else:
        subtype, (why, advice) = digest.subject, _WORDING[digest.subject]
        headline = f"{counted} {'was' if count == 1 else 'were'} {why.format(erp=latest.erp_name)}"
        sentences = [headline, example, shorten(latest.result, 1000), advice]
    return NewEscalation(
        role=role,
        type=digest.kind,
        subtype=subtype,
        description=join_sentences(*sentences),
        metadata=dict(facets),
    )
