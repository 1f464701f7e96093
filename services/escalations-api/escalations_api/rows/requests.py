"""What other services ask of rows, over the bus."""

from sqlalchemy import select

from escalations_api.rows import rules
from escalations_api.rows.actions import Action, AddItem, Amend, Cancel, Claim, Command, Resolve
from escalations_api.rows.desk import Desk
from escalations_api.rows.search import PENDING
from escalations_api.tables import rows
from floorline_contracts.base import duration, now
from floorline_contracts.escalations import (
    SYSTEM,
    AddEscalationItem,
    AmendEscalation,
    CancelEscalation,
    ClaimEscalation,
    CreateEscalation,
    Escalation,
    EscalationRequest,
    OpenEscalations,
    ReadOpenEscalations,
    ResolveEscalation,
)
from floorline_contracts.exact_json import dumps
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.logs import log
from floorline_runtime.problems import Problem

#: An answer is one message, and RabbitMQ refuses any above 16 MiB.
PAGE_ROWS = 200
PAGE_BYTES = 1024 * 1024


async def apply(desk: Desk, tx: Tx, requests: list[EscalationRequest]) -> None:
    outcomes = await desk.apply(tx, [_command(request) for request in requests])
    for request, outcome in zip(requests, outcomes, strict=True):
        if isinstance(outcome, Problem):
            if isinstance(request, AddEscalationItem):
                raise outcome  # it may hold what a unit consumed, so it is parked for a person, not dropped
            log.warning(
                "no such row",
                request=request.type,
                cause=outcome.detail,
                correlationId=request.correlation_id,
            )


def _command(request: EscalationRequest) -> Command:
    action: Action
    match request:
        case CreateEscalation():
            return rules.parking(
                request.escalation,
                request.company_id,
                request.by,
                at=request.at,
                now=now(),
                correlation_id=request.correlation_id,
            )
        case ClaimEscalation():
            action = Claim(duration(request.duration), request.role)
        case AddEscalationItem():
            action = AddItem(request.item)
        case AmendEscalation():
            action = Amend(request.description, request.metadata, request.timeout, request.untimed)
        case ResolveEscalation():
            action = Resolve(request.resolution)
        case CancelEscalation():
            action = Cancel(request.reason)
        case _:
            raise TypeError(f"{request.type} is not a request that this release knows")
    return Command(action, request.company_id, request.by, request.at, key=request.key)


async def read_open(db: Database, call: ReadOpenEscalations) -> OpenEscalations:
    query = select(rows).where(
        PENDING,
        rows.c.company_id == call.company_id,
        rows.c.site_id == call.site_id,
        rows.c.line_id == call.line_id,
        rows.c.id > (call.cursor or ""),
    )
    found = await db.all(Escalation, query.order_by(rows.c.id).limit(PAGE_ROWS))
    page, size = OpenEscalations(keys=[], user_created=[], next_cursor=None), 0
    for row in found:
        page.keys.append(row.key)
        if row.parked_by != SYSTEM:
            page.user_created.append(row)
            size += len(dumps(row))
        if size >= PAGE_BYTES or len(page.keys) == PAGE_ROWS:
            page.next_cursor = row.id
            break
    return page
