"""Bus handlers for other services' requests to change or list escalations."""

import asyncio

from sqlalchemy import select

from escalations_api.domain import rules
from escalations_api.domain.commands import (
    AddItem,
    Amend,
    Cancel,
    ChangeLadder,
    Claim,
    EscalationAction,
    EscalationCommand,
    RecordOutcome,
    Resolve,
)
from escalations_api.domain.escalation import StoredEscalation
from escalations_api.escalations import ladders
from escalations_api.escalations.executor import CommandExecutor
from escalations_api.escalations.search import PENDING
from escalations_api.tables import escalations
from floorline_contracts.base import Model, duration, now
from floorline_contracts.escalations import (
    SYSTEM,
    AddEscalationItem,
    AmendEscalation,
    CancelEscalation,
    ClaimEscalation,
    CreateAhead,
    CreateEscalation,
    Escalation,
    EscalationRequest,
    OpenEscalations,
    ReadOpenEscalations,
    ReportOutcome,
    ResolveEscalation,
)
from floorline_contracts.exact_json import dumps
from floorline_contracts.lines import LineDeclared
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.db.group_commit import GroupCommit
from floorline_runtime.logs import log
from floorline_runtime.problems import Problem

#: A page is sent as one message, and RabbitMQ refuses any above 16 MiB.
MAX_PAGE_LENGTH = 200
MAX_PAGE_BYTES = 1024 * 1024


async def apply_requests(executor: CommandExecutor, tx: Tx, requests: list[EscalationRequest]) -> None:
    results = await executor.execute(tx, [_command_for(request) for request in requests])
    for request, result in zip(requests, results, strict=True):
        if isinstance(result, Problem):
            if isinstance(request, AddEscalationItem) and not request.trace_logged:
                # An item may record what a unit consumed, so it becomes a dead letter instead of being lost.
                raise result
            log.warning(
                "no such row",
                request=request.type,
                cause=result.detail,
                correlationId=request.correlation_id,
            )


async def create_ahead(commits: GroupCommit[EscalationCommand, StoredEscalation], call: CreateAhead) -> Model:
    await asyncio.gather(*(commits.submit(_command_for(request)) for request in call.requests))
    return Model()


async def apply_ladders(executor: CommandExecutor, tx: Tx, lines: list[LineDeclared]) -> None:
    """A changed ladder applies to the escalations that are already waiting, too."""
    commands = [
        EscalationCommand(ChangeLadder(line.ladder), line.company_id, SYSTEM, line.at, id=escalation_id)
        for line in lines
        for escalation_id in await ladders.save(tx, line)
    ]
    if commands:
        await executor.execute(tx, commands)


def _command_for(request: EscalationRequest) -> EscalationCommand:
    action: EscalationAction
    match request:
        case CreateEscalation():
            return rules.create_command(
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
            action = AddItem(request.item, request.trace_logged)
        case AmendEscalation():
            action = Amend(request.description, request.metadata, request.timeout, request.untimed)
        case ResolveEscalation():
            action = Resolve(request.resolution, supersedes=request.supersedes)
        case ReportOutcome():
            action = RecordOutcome(request.carried_out)
        case CancelEscalation():
            action = Cancel(request.reason)
        case _:
            raise TypeError(f"{request.type} is not a request that this release knows")
    return EscalationCommand(action, request.company_id, request.by, request.at, key=request.key)


async def read_open(db: Database, call: ReadOpenEscalations) -> OpenEscalations:
    query = select(escalations).where(
        PENDING,
        escalations.c.company_id == call.company_id,
        escalations.c.site_id == call.site_id,
        escalations.c.line_id == call.line_id,
        escalations.c.id > (call.cursor or ""),
    )
    found = await db.all(Escalation, query.order_by(escalations.c.id).limit(MAX_PAGE_LENGTH))
    page, size = OpenEscalations(keys=[], user_created=[], next_cursor=None), 0
    for escalation in found:
        page.keys.append(escalation.key)
        if escalation.parked_by != SYSTEM:
            page.user_created.append(escalation)
            size += len(dumps(escalation))
        if size >= MAX_PAGE_BYTES or len(page.keys) == MAX_PAGE_LENGTH:
            page.next_cursor = escalation.id
            break
    return page
