"""What may stand between a queued entry and Plex. Each rule is a pure check."""

from decimal import Decimal

from floorline_contracts.writes import PlantRule
from outbox_sender.entries.models import Entry
from outbox_sender.entries.states import Change, to
from outbox_sender.workcenters.models import Workcenter

AWAITING_APPROVAL = "Awaiting approval."


def needs_approval(entry: Entry, workcenter: Workcenter) -> bool:
    return entry.kind in workcenter.approve and entry.approved_by is None


def no_such_workcenter(entry: Entry) -> str:
    return f"Refused: there is no workcenter {entry.workcenter}. Add it, then retry."


def is_active(write: Entry, workcenter: Workcenter) -> Change | None:
    return None if workcenter.active else _broken(write, "active", f"{workcenter.id} is not active")


def is_within_limit(write: Entry, workcenter: Workcenter) -> Change | None:
    quantity, limit = Decimal(write.request.get("quantity", 0)), workcenter.max_quantity
    if limit is None or quantity <= limit:
        return None
    return _broken(write, "quantity", f"{quantity:f} is over {workcenter.id}'s limit of {limit:f}")


def asks_for_operator(write: Entry, workcenter: Workcenter) -> bool:
    return workcenter.require_operator and "operator" not in write.waived


def has_operator(write: Entry, workcenter: Workcenter, clocked_in: bool) -> Change | None:
    return None if clocked_in else _broken(write, "operator", f"no operator is clocked in at {workcenter.id}")


def overtaken(entry: Entry, newer_id: str) -> Change:
    """No Retry can waive this: Plex would end up showing the older state."""
    what = "status of this workcenter" if entry.kind == "status" else "move of it"
    return to(entry, "refused", f"Refused: a newer {what} has been sent ({newer_id}).")


def _broken(write: Entry, rule: PlantRule, why: str) -> Change | None:
    if rule in write.waived:
        return None
    return to(write, "refused", f"Refused by a plant rule: {why}.", broken_rule=rule)
