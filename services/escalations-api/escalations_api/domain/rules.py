"""The state changes of an escalation: what each action does to it. permissions.py is checked first."""

from datetime import datetime

from escalations_api.domain import facets, ladder
from escalations_api.domain.commands import (
    AddItem,
    Amend,
    ApplyDeadlines,
    Cancel,
    ChangeLadder,
    Claim,
    Create,
    EscalationChange,
    EscalationCommand,
    Reassign,
    RecordOutcome,
    Release,
    Resolve,
    TakeOver,
)
from escalations_api.domain.escalation import HistoryAction, StoredEscalation
from floorline_contracts.base import JsonObject, duration, new_id
from floorline_contracts.escalations import SYSTEM, NewEscalation, NewItem
from floorline_contracts.exact_json import dumps
from floorline_contracts.facets import EscalationType, Facet
from floorline_contracts.keys import is_alert_key, route_id_in
from floorline_contracts.lines import TraceEntry
from floorline_contracts.phrases import phrase
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import TooLarge

MAX_ITEMS = 10_000
MAX_ITEM_BYTES = 16 * 1024 * 1024

#: Alerts whose answer takes effect in the transaction that saves it.
_ANSWERED_HERE = (EscalationType.STOP_REASON, EscalationType.UNKNOWN_LOTS)

_UNCLAIMED = {"claimed_by": None, "claimant_id": None, "claimed_until": None}


def create_command(
    new: NewEscalation,
    company_id: str,
    by: str,
    *,
    at: datetime,
    now: datetime,
    correlation_id: str | None,
    caller: Caller | None = None,
) -> EscalationCommand:
    """Deadlines count from `now`, not `at`, so that a request delayed by an outage gets its full timeout."""
    escalation_id = new_id("row")
    lots = facets.lots_facet(facets.trace_in(new.metadata))
    escalation = StoredEscalation(
        id=escalation_id,
        company_id=company_id,
        key=new.key or escalation_id,
        role=new.role,
        type=new.type,
        subtype=new.subtype,
        description=new.description,
        priority=new.priority,
        metadata=facets.merged(new.metadata, lots) if lots else new.metadata,
        creator_facets=list(new.metadata),
        site_id=facets.text_of(new.metadata, Facet.SITE_ID),
        line_id=facets.text_of(new.metadata, Facet.LINE_ID),
        timeout=new.timeout,
        accumulate=new.accumulate,
        form_schema=new.form_schema,
        escalate=new.escalate,
        status="pending",
        claimed_by=None,
        claimant_id=None,
        claimed_until=None,
        resolved_by=None,
        resolution=None,
        parked_by=by,
        creator_id=caller.user_id if caller else None,
        item_count=0,
        item_bytes=0,
        correlation_id=correlation_id or escalation_id,
        created_at=at,
        expires_at=now + duration(new.timeout) if new.timeout else None,
        escalates_at=now + duration(new.escalate.after) if new.escalate else None,
        ended_at=None,
    )
    if caller is None:
        escalation.trouble = ladder.trouble_of(escalation)
    return EscalationCommand(Create(escalation), company_id, by, at, caller, key=escalation.key)


def creation(
    escalation: StoredEscalation, command: EscalationCommand, trace: list[TraceEntry]
) -> EscalationChange:
    return _traced_change(escalation, "parked", command, {"role": escalation.role}, trace)


def due_at(escalation: StoredEscalation) -> datetime | None:
    """Its next deadline, as in the column `due_at`. A claim postpones automatic reassignment."""
    reassignment = escalation.claimed_until or escalation.escalates_at
    times = filter(None, (escalation.expires_at, escalation.next_step_at, reassignment))
    return min(times, default=None) if escalation.status == "pending" else None


def apply_deadlines(escalation: StoredEscalation, now: datetime) -> list[EscalationChange]:
    """The changes for every deadline up to `now`, in order: it may be reassigned and then expire."""
    changes: list[EscalationChange] = []
    while (due := due_at(escalation)) and due <= now:
        if due == escalation.next_step_at:
            climbed, step = ladder.take_step(escalation, now)
            change = EscalationChange(climbed, "escalated", SYSTEM, now, step)
        elif due == escalation.expires_at:
            change = EscalationChange(
                _updated(escalation, status="expired", ended_at=now), "expired", SYSTEM, now
            )
        elif escalation.claimed_by:
            detail = {"claimedBy": escalation.claimed_by, "reason": phrase("The claim ran out.")}
            change = EscalationChange(_updated(escalation, **_UNCLAIMED), "released", SYSTEM, now, detail)
        else:
            assert escalation.escalate
            detail = {
                "from": escalation.role,
                "to": escalation.escalate.role,
                "reason": phrase("Nobody answered in time."),
            }
            reassigned = _updated(escalation, role=escalation.escalate.role, escalates_at=None)
            change = EscalationChange(reassigned, "reassigned", SYSTEM, now, detail)
        changes.append(change)
        escalation = change.escalation
    return changes


def decide(escalation: StoredEscalation, command: EscalationCommand, now: datetime) -> list[EscalationChange]:
    """The changes that the command makes, which may be none."""

    def one_change(action: HistoryAction, detail: JsonObject, **fields: object) -> list[EscalationChange]:
        return [EscalationChange(_updated(escalation, **fields), action, command.by, command.at, detail)]

    match command.action:
        case Create():
            return [creation(escalation, command, facets.trace_in(escalation.metadata))]
        case AddItem(item, trace_logged):
            return _add_item(escalation, item, command, trace_logged=trace_logged)
        case RecordOutcome(carried_out=True) if escalation.outcome == "saved":
            return one_change("carried-out", {}, outcome="carried-out")
        case RecordOutcome() | Resolve(supersedes=True) if escalation.outcome == "saved":
            return one_change("not-carried-out", {}, outcome="not-carried-out")
        case RecordOutcome():
            return []
        case Resolve(resolution):
            return _resolve(escalation, resolution, command)
        case _ if escalation.status != "pending":
            return []
        case Claim(only_on_role=role) if role not in (None, escalation.role):
            return []
        case Claim(claim_duration) | TakeOver(duration=claim_duration):
            claimant_id = command.caller.user_id if command.caller else None
            until = now + claim_duration
            is_taken = escalation.claimant_id not in (None, claimant_id)
            return one_change(
                "claimed",
                {"until": until} | ({"takenFrom": escalation.claimed_by} if is_taken else {}),
                claimed_by=command.by,
                claimant_id=claimant_id,
                claimed_until=until,
            )
        case Release() as release:
            return _release(escalation, release, command)
        case Reassign(role):
            escalates_at = (
                None if escalation.escalate and escalation.escalate.role == role else escalation.escalates_at
            )
            detail = {"from": escalation.role, "to": role}
            return one_change("reassigned", detail, role=role, escalates_at=escalates_at, **_UNCLAIMED)
        case Cancel(reason):
            return one_change("cancelled", {"reason": reason}, status="cancelled", ended_at=command.at)
        case Amend(description, metadata, timeout, remove_timeout):
            timing = {"timeout": timeout, "expires_at": now + duration(timeout) if timeout else None}
            return one_change(
                "amended",
                {"facets": list(metadata), "timeout": timeout},
                description=description or escalation.description,
                metadata=facets.replaced(escalation.metadata, metadata),
                creator_facets=list(dict.fromkeys([*escalation.creator_facets, *metadata])),
                **(timing if timeout or remove_timeout else {}),
            )
        case ChangeLadder(ladder_rules):
            if (replanned := ladder.replan(escalation, ladder_rules)) is escalation:
                return []
            why = {"reason": phrase("The line's ladder was changed.")}
            return [EscalationChange(replanned, "amended", command.by, command.at, why)]
        case ApplyDeadlines():
            return apply_deadlines(escalation, now)


def _updated(escalation: StoredEscalation, **fields: object) -> StoredEscalation:
    return escalation.model_copy(update=fields)


def _release(
    escalation: StoredEscalation, release: Release, command: EscalationCommand
) -> list[EscalationChange]:
    if release.only_claimant_id not in (None, escalation.claimant_id):
        return []
    detail = {"claimedBy": escalation.claimed_by} | ({"reason": release.reason} if release.reason else {})
    return [EscalationChange(_updated(escalation, **_UNCLAIMED), "released", command.by, command.at, detail)]


def _trace_from(
    escalation: StoredEscalation, document: JsonObject, command: EscalationCommand
) -> list[TraceEntry]:
    trace = facets.trace_in(document)
    if trace and command.caller:
        station = command.by if command.caller.is_machine else escalation.role
        return facets.with_station_defaults(escalation, station, trace)
    return trace


def _traced_change(
    escalation: StoredEscalation,
    action: HistoryAction,
    command: EscalationCommand,
    detail: JsonObject,
    trace: list[TraceEntry],
) -> EscalationChange:
    return EscalationChange(
        escalation, action, command.by, command.at, detail, trace=trace, by_user=command.caller is not None
    )


def _with_trace(metadata: JsonObject, added: JsonObject, command: EscalationCommand) -> JsonObject:
    """A user's trace is limited by the size of the metadata. A service's cannot be refused, so it is cut."""
    return facets.merged(metadata, added) if command.caller else facets.merged_within_bounds(metadata, added)


def _add_item(
    escalation: StoredEscalation, item: NewItem, command: EscalationCommand, *, trace_logged: bool
) -> list[EscalationChange]:
    trace, before = _trace_from(escalation, item.metadata, command), escalation.metadata
    added = item.metadata | facets.trace_facet(trace) if command.caller else item.metadata
    escalation = _updated(
        escalation,
        metadata=_with_trace(before, facets.merged(added, facets.lots_facet(trace)), command),
        item_count=escalation.item_count + 1,
        item_bytes=escalation.item_bytes + len(dumps(item)),
    )
    if command.caller:
        facets.check_size(escalation.metadata, "metadata")
        if escalation.item_count > MAX_ITEMS or escalation.item_bytes > MAX_ITEM_BYTES:
            raise TooLarge(
                f"A row holds at most {MAX_ITEMS:,} items of {MAX_ITEM_BYTES:,} bytes in all. Park another."
            )
    change = _traced_change(
        escalation, "item-added", command, {"key": item.key}, [] if trace_logged else trace
    )
    change.item, change.visible = item, escalation.metadata is not before
    changes = [change]
    if escalation.accumulate and escalation.accumulate.count == escalation.item_count:
        changes += _resolve(escalation, {"count": escalation.item_count}, command)
    return changes


def _resolve(
    escalation: StoredEscalation, resolution: JsonObject, command: EscalationCommand
) -> list[EscalationChange]:
    if trace := _trace_from(escalation, resolution, command):
        added = facets.trace_facet(trace) | facets.lots_facet(trace)
        escalation = _updated(escalation, metadata=_with_trace(escalation.metadata, added, command))
    if escalation.status != "pending":
        # A late resolution is ignored, except for its trace: the units did consume those lots.
        if not trace:
            return []
        return [_traced_change(escalation, "amended", command, {"facets": [Facet.TRACE]}, trace)]
    escalation = _updated(
        escalation,
        status="resolved",
        resolved_by=command.by,
        resolution=resolution,
        outcome="saved" if command.caller and _is_awaited_by_a_service(escalation) else None,
        ended_at=command.at,
    )
    return [_traced_change(escalation, "resolved", command, {}, trace)]


def _is_awaited_by_a_service(escalation: StoredEscalation) -> bool:
    """Whether a route's line or an alert's owner acts on the answer, and then reports its outcome."""
    if escalation.creator_id is not None or escalation.type in _ANSWERED_HERE:
        return False
    return bool(route_id_in(escalation.key)) or is_alert_key(escalation.key, escalation.type)
