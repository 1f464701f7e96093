"""Takes users' requests to the desk: checks what needs no row, then shares a commit with the others."""

import asyncio
from collections.abc import Awaitable, Iterable

from escalations_api.rows import access, facets, forms, rules
from escalations_api.rows.actions import Action, AddItem, Command, Park, Resolve
from escalations_api.rows.batch import FormNotChecked
from escalations_api.rows.desk import Desk
from escalations_api.rows.models import BulkResult, BulkResults, ParkBody, Refusal, StoredRow
from floorline_contracts.base import now
from floorline_runtime.db.database import Database
from floorline_runtime.db.group_commit import GroupCommit
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Problem, Unavailable

#: An HTTP status, and the row.
Answer = tuple[int, StoredRow]


class Intake:
    def __init__(self, db: Database, desk: Desk) -> None:
        self._commits: GroupCommit[Command, StoredRow] = GroupCommit(db, desk.apply)

    async def park(self, caller: Caller, body: ParkBody) -> Answer:
        return await self._submit(await _parking(caller, body))

    async def act(self, caller: Caller, row_id: str, action: Action) -> StoredRow:
        _check(action)
        _, row = await self._submit(_acting(caller, row_id, action))
        return row

    async def park_many(self, caller: Caller, bodies: Iterable[ParkBody]) -> BulkResults:
        commands: list[Command | Problem] = []
        for body in bodies:
            try:
                commands.append(await _parking(caller, body))
            except Problem as problem:
                commands.append(problem)
        return await self._submit_many(commands)

    async def act_on_many(self, caller: Caller, ids: Iterable[str], action: Action) -> BulkResults:
        _check(action)
        return await self._submit_many([_acting(caller, row_id, action) for row_id in ids])

    def _submit(self, command: Command) -> Awaitable[Answer]:
        return self._answer(command, self._commits.submit(command))

    async def _submit_many(self, commands: list[Command | Problem]) -> BulkResults:
        # All are submitted at once, and awaited in turn so that one request checks one form at a time.
        answers = [each if isinstance(each, Problem) else self._submit(each) for each in commands]
        results = [await _result(answer) for answer in answers]
        if outage := next((r.problem for r in results if r.status == Unavailable.status), None):
            raise Unavailable(f"{outage.detail} Some of the rows may have been changed.", code=outage.code)
        return BulkResults(results=results)

    async def _answer(self, command: Command, submitted: Awaitable[StoredRow]) -> Answer:
        action = command.action
        try:
            row = await submitted
        except FormNotChecked as form:
            assert isinstance(action, Resolve)
            await asyncio.to_thread(forms.check_resolution, form.schema, action.resolution)
            command.action = Resolve(action.resolution, fits_form=True)
            row = await self._commits.submit(command)
        return 201 if isinstance(action, Park) and action.row.id == row.id else 200, row


async def _parking(caller: Caller, body: ParkBody) -> Command:
    facets.check_metadata(body.metadata)
    at = now()
    command = rules.parking(
        body, caller.company_id, caller.name, at=at, now=at, correlation_id=body.correlation_id, caller=caller
    )
    assert isinstance(command.action, Park)
    access.check_parking(caller, body.role, command.action.row)
    if body.escalate:
        access.check_parking(caller, body.escalate.role, command.action.row)
    if body.form_schema:
        await asyncio.to_thread(forms.check_schema, body.form_schema)
    return command


def _acting(caller: Caller, row_id: str, action: Action) -> Command:
    return Command(action, caller.company_id, caller.name, now(), caller, id=row_id)


def _check(action: Action) -> None:
    if isinstance(action, Resolve):
        facets.check_resolution(action.resolution)
    elif isinstance(action, AddItem):
        facets.check_metadata(action.item.metadata)
        facets.check_size(action.item.payload, "payload")


async def _result(answer: Awaitable[Answer] | Problem) -> BulkResult:
    try:
        if isinstance(answer, Problem):
            raise answer
        status, row = await answer
    except Problem as problem:
        return BulkResult(status=problem.status, problem=Refusal(code=problem.code, detail=problem.detail))
    return BulkResult(status=status, row=row)
