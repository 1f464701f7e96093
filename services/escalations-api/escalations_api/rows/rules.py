"""What each action does to a row. Nothing here does I/O, and access.py has already had its say."""

from datetime import datetime

from escalations_api.rows import facets
from escalations_api.rows.actions import (
    AddItem,
    Amend,
    Cancel,
    Change,
    CheckTime,
    Claim,
    Command,
    Park,
    Reassign,
    Release,
    Resolve,
)
from escalations_api.rows.models import Happening, StoredRow
from floorline_contracts.base import JsonObject, duration, new_id
from floorline_contracts.escalations import SYSTEM, NewEscalation, NewItem
from floorline_contracts.exact_json import dumps
from floorline_contracts.lines import TraceEntry
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import TooLarge

MAX_ITEMS = 10_000
MAX_ITEM_BYTES = 16 * 1024 * 1024

_UNCLAIMED = {"claimed_by": None, "claimant_id": None, "claimed_until": None}


def parking(
    new: NewEscalation,
    company_id: str,
    by: str,
    *,
    at: datetime,
    now: datetime,
    correlation_id: str | None,
    caller: Caller | None = None,
) -> Command:
    """Its times run from `now`, not `at`: a request that waited out an outage gets them in full."""
    row_id = new_id("row")
    lots = facets.lots_of(facets.trace_in(new.metadata))
    row = StoredRow(
        id=row_id,
        company_id=company_id,
        key=new.key or row_id,
        role=new.role,
        type=new.type,
        subtype=new.subtype,
        description=new.description,
        priority=new.priority,
        metadata=facets.merged(new.metadata, lots) if lots else new.metadata,
        parked_facets=list(new.metadata),
        site_id=facets.text_of(new.metadata, "siteId"),
        line_id=facets.text_of(new.metadata, "lineId"),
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
        parker_id=caller.user_id if caller else None,
        item_count=0,
        item_bytes=0,
        correlation_id=correlation_id or row_id,
        created_at=at,
        expires_at=now + duration(new.timeout) if new.timeout else None,
        escalates_at=now + duration(new.escalate.after) if new.escalate else None,
        ended_at=None,
    )
    return Command(Park(row), company_id, by, at, caller, key=row.key)


def due_at(row: StoredRow) -> datetime | None:
    times = filter(None, (row.expires_at, row.claimed_until or row.escalates_at))
    return min(times, default=None) if row.status == "pending" else None


def with_time(row: StoredRow, now: datetime) -> list[Change]:
    """What has fallen due by now. A row that would have moved and then expired does both."""
    changes: list[Change] = []
    while (due := due_at(row)) and due <= now:
        if due == row.expires_at:
            change = Change(_with(row, status="expired", ended_at=now), "expired", SYSTEM, now)
        elif row.claimed_by:
            detail = {"claimedBy": row.claimed_by, "reason": "The claim ran out."}
            change = Change(_with(row, **_UNCLAIMED), "released", SYSTEM, now, detail)
        else:
            assert row.escalate
            detail = {"from": row.role, "to": row.escalate.role, "reason": "Nobody answered in time."}
            moved = _with(row, role=row.escalate.role, escalates_at=None)
            change = Change(moved, "reassigned", SYSTEM, now, detail)
        changes.append(change)
        row = change.row
    return changes


def decide(row: StoredRow, command: Command, now: datetime) -> list[Change]:
    def only(what: Happening, detail: JsonObject, **fields: object) -> list[Change]:
        return [Change(_with(row, **fields), what, command.by, command.at, detail)]

    match command.action:
        case Park():
            trace = facets.trace_in(row.metadata)
            return [Change(row, "parked", command.by, command.at, {"role": row.role}, trace=trace)]
        case AddItem(item):
            return _add_item(row, item, command)
        case Resolve(resolution):
            return _resolve(row, resolution, command)
        case _ if row.status != "pending":
            return []
        case Claim(role=role) if role not in (None, row.role):
            return []
        case Claim(lasts):
            claimant_id = command.caller.user_id if command.caller else None
            until = now + lasts
            return only(
                "claimed",
                {"until": until},
                claimed_by=command.by,
                claimant_id=claimant_id,
                claimed_until=until,
            )
        case Release():
            return only("released", {"claimedBy": row.claimed_by}, **_UNCLAIMED)
        case Reassign(role):
            escalates_at = None if row.escalate and row.escalate.role == role else row.escalates_at
            detail = {"from": row.role, "to": role}
            return only("reassigned", detail, role=role, escalates_at=escalates_at, **_UNCLAIMED)
        case Cancel(reason):
            return only("cancelled", {"reason": reason}, status="cancelled", ended_at=command.at)
        case Amend(description, metadata, timeout, untimed):
            timing = {"timeout": timeout, "expires_at": now + duration(timeout) if timeout else None}
            return only(
                "amended",
                {"facets": list(metadata), "timeout": timeout},
                description=description or row.description,
                metadata=facets.replaced(row.metadata, metadata),
                parked_facets=list(dict.fromkeys([*row.parked_facets, *metadata])),
                **(timing if timeout or untimed else {}),
            )
        case CheckTime():
            return with_time(row, now)


def _with(row: StoredRow, **fields: object) -> StoredRow:
    return row.model_copy(update=fields)


def _trace(row: StoredRow, document: JsonObject, command: Command) -> list[TraceEntry]:
    trace = facets.trace_in(document)
    if trace and command.caller:
        return facets.done_at(row, command.by if command.caller.is_machine else row.role, trace)
    return trace


def _add_item(row: StoredRow, item: NewItem, command: Command) -> list[Change]:
    trace = _trace(row, item.metadata, command)
    added = item.metadata | facets.as_facet(trace) if command.caller else item.metadata
    row = _with(
        row,
        metadata=facets.merged(facets.merged(row.metadata, added), facets.lots_of(trace)),
        item_count=row.item_count + 1,
        item_bytes=row.item_bytes + len(dumps(item)),
    )
    if command.caller:
        facets.check_size(row.metadata, "metadata")
        if row.item_count > MAX_ITEMS or row.item_bytes > MAX_ITEM_BYTES:
            raise TooLarge(
                f"A row holds at most {MAX_ITEMS:,} items of {MAX_ITEM_BYTES:,} bytes in all. Park another."
            )
    changes = [Change(row, "item-added", command.by, command.at, {"key": item.key}, item, trace)]
    if row.accumulate and row.accumulate.count == row.item_count:
        changes += _resolve(row, {"count": row.item_count}, command)
    return changes


def _resolve(row: StoredRow, resolution: JsonObject, command: Command) -> list[Change]:
    if trace := _trace(row, resolution, command):
        row = _with(row, metadata=facets.merged(row.metadata, facets.as_facet(trace) | facets.lots_of(trace)))
    if row.status != "pending":
        # The answer is too late, but what the units consumed is still true.
        return (
            [Change(row, "amended", command.by, command.at, {"facets": ["trace"]}, trace=trace)]
            if trace
            else []
        )
    row = _with(row, status="resolved", resolved_by=command.by, resolution=resolution, ended_at=command.at)
    return [Change(row, "resolved", command.by, command.at, trace=trace)]
