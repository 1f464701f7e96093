"""The approval rule and the plant rules. Each `check_…` returns the refusal, or None if the write passes."""

from decimal import Decimal

from floorline_contracts.phrases import phrase
from floorline_contracts.writes import PlantRule
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.states import StateChange, transition
from outbox_sender.domain.workcenter import Workcenter

AWAITING_APPROVAL = phrase("Awaiting approval.")


def needs_approval(entry: Entry, workcenter: Workcenter) -> bool:
    return entry.kind in workcenter.approve and entry.approved_by is None


def unknown_workcenter_result(entry: Entry) -> str:
    return phrase(
        "Refused: there is no workcenter {workcenter}. Add it, then retry.", workcenter=entry.workcenter
    )


def check_active(write: Entry, workcenter: Workcenter) -> StateChange | None:
    return (
        None
        if workcenter.active
        else _refuse_unless_waived(
            write, "active", phrase("{workcenter} is not active", workcenter=workcenter.id)
        )
    )


def check_quantity(write: Entry, workcenter: Workcenter) -> StateChange | None:
    quantity, limit = Decimal(write.request.get("quantity", 0)), workcenter.max_quantity
    if limit is None or quantity <= limit:
        return None
    return _refuse_unless_waived(
        write,
        "quantity",
        phrase(
            "{quantity} is over {workcenter}'s limit of {limit}",
            quantity=f"{quantity:f}",
            workcenter=workcenter.id,
            limit=f"{limit:f}",
        ),
    )


def needs_operator(write: Entry, workcenter: Workcenter) -> bool:
    return workcenter.require_operator and "operator" not in write.waived


def check_operator(write: Entry, workcenter: Workcenter, clocked_in: bool) -> StateChange | None:
    return (
        None
        if clocked_in
        else _refuse_unless_waived(
            write, "operator", phrase("no operator is clocked in at {workcenter}", workcenter=workcenter.id)
        )
    )


def refuse_overtaken(entry: Entry, newer_id: str) -> StateChange:
    """Refuses an entry that would undo a newer one in the ERP. No retry can waive this."""
    if entry.kind == "container_status":
        return transition(
            entry,
            "refused",
            phrase("Refused: a newer status has replaced it ({newer_id}).", newer_id=newer_id),
        )
    what = phrase("status of this workcenter") if entry.kind == "status" else phrase("move of it")
    return transition(
        entry,
        "refused",
        phrase(
            "Refused: a newer {what_phrase} has been sent ({newer_id}).", what_phrase=what, newer_id=newer_id
        ),
    )


def supersede(status: Entry, newer_id: str) -> StateChange:
    return transition(
        status,
        "superseded",
        phrase("Superseded by the machine's next status ({newer_id}).", newer_id=newer_id),
    )


def _refuse_unless_waived(write: Entry, rule: PlantRule, reason: str) -> StateChange | None:
    if rule in write.waived:
        return None
    return transition(
        write,
        "refused",
        phrase("Refused by a plant rule: {rule_phrase}.", rule_phrase=reason),
        cause="plant-rule",
        broken_rule=rule,
    )
