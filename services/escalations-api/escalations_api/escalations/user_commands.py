"""Turns users' API calls into commands, and runs those of concurrent calls in one group commit.

Checks that need no stored escalation are made here, before any lock is taken.
"""

import asyncio
from collections.abc import Awaitable, Sequence

from escalations_api.domain import facets, forms, permissions, rules
from escalations_api.domain.batch import FormNotChecked
from escalations_api.domain.commands import AddItem, Create, EscalationAction, EscalationCommand, Resolve
from escalations_api.domain.escalation import StoredEscalation
from escalations_api.escalations import store
from escalations_api.escalations.executor import CommandExecutor
from escalations_api.escalations.models import BulkProblem, BulkResult, BulkResults, CreateBody
from floorline_contracts.base import now
from floorline_contracts.escalations import SYSTEM, NewEscalation
from floorline_contracts.exact_json import dumps
from floorline_runtime.db.database import Database
from floorline_runtime.db.group_commit import GroupCommit
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Problem, TooLarge, Unavailable

_MAX_BULK_BYTES = 16 * 1024 * 1024

#: The HTTP status is 201 if the command created the escalation, and otherwise 200.
StatusAndEscalation = tuple[int, StoredEscalation]


class UserCommands:
    def __init__(self, db: Database, executor: CommandExecutor) -> None:
        self._db = db.queues
        self._commits: GroupCommit[EscalationCommand, StoredEscalation] = GroupCommit(db, executor.execute)

    async def create(self, caller: Caller, body: CreateBody) -> StatusAndEscalation:
        return await self._submit(await _checked_create_command(caller, body))

    async def create_on_behalf(self, caller: Caller, new: NewEscalation) -> StatusAndEscalation:
        """Creates it as Floorline's own, which needs no grant to park. Its history names the caller."""
        at = now()
        command = rules.create_command(new, caller.company_id, SYSTEM, at=at, now=at, correlation_id=None)
        command.by = caller.name
        return await self._submit(command)

    async def act(self, caller: Caller, escalation_id: str, action: EscalationAction) -> StoredEscalation:
        _validate(action)
        _, escalation = await self._submit(_command(caller, escalation_id, action))
        return escalation

    async def create_many(self, caller: Caller, bodies: Sequence[CreateBody]) -> BulkResults:
        await self._check_bulk_size(caller, keys=[body.key for body in bodies if body.key])
        commands: list[EscalationCommand | Problem] = []
        for body in bodies:
            try:
                commands.append(await _checked_create_command(caller, body))
            except Problem as problem:
                commands.append(problem)
        return await self._submit_many(commands)

    async def act_on_many(self, caller: Caller, ids: Sequence[str], action: EscalationAction) -> BulkResults:
        _validate(action)
        added = len(ids) * len(dumps(action.resolution)) if isinstance(action, Resolve) else 0
        await self._check_bulk_size(caller, ids=ids, added=added)
        return await self._submit_many([_command(caller, escalation_id, action) for escalation_id in ids])

    async def _check_bulk_size(
        self, caller: Caller, *, ids: Sequence[str] = (), keys: Sequence[str] = (), added: int = 0
    ) -> None:
        """A small request can name large escalations, which would all be loaded and sent back."""
        if added + await store.total_bytes(self._db, caller.company_id, ids, keys) > _MAX_BULK_BYTES:
            raise TooLarge(f"These rows come to more than {_MAX_BULK_BYTES:,} bytes. Send fewer at a time.")

    def _submit(self, command: EscalationCommand) -> Awaitable[StatusAndEscalation]:
        """Queues the command at once, whether or not the result has been awaited yet."""
        return self._complete(command, self._commits.submit(command))

    async def _submit_many(self, commands: list[EscalationCommand | Problem]) -> BulkResults:
        # All are submitted at once, and awaited in turn so that one request checks one form at a time.
        submitted = [each if isinstance(each, Problem) else self._submit(each) for each in commands]
        results = [await _bulk_result(each) for each in submitted]
        if outage := next((r.problem for r in results if r.status == Unavailable.status), None):
            raise Unavailable(f"{outage.detail} Some of the rows may have been changed.", code=outage.code)
        return BulkResults(results=results)

    async def _complete(
        self, command: EscalationCommand, submitted: Awaitable[StoredEscalation]
    ) -> StatusAndEscalation:
        """Waits for the commit. A resolution that has a form to fit is validated and submitted again."""
        action = command.action
        try:
            escalation = await submitted
        except FormNotChecked as form:
            assert isinstance(action, Resolve)
            await asyncio.to_thread(forms.check_resolution, form.schema, action.resolution)
            command.action = Resolve(action.resolution, form_checked=True)
            escalation = await self._commits.submit(command)
        created = isinstance(action, Create) and action.escalation.id == escalation.id
        return 201 if created else 200, escalation


async def _checked_create_command(caller: Caller, body: CreateBody) -> EscalationCommand:
    facets.check_metadata(body.metadata)
    at = now()
    command = rules.create_command(
        body, caller.company_id, caller.name, at=at, now=at, correlation_id=body.correlation_id, caller=caller
    )
    assert isinstance(command.action, Create)
    permissions.check_may_assign(caller, command.action.escalation, body.role)
    if body.escalate:
        permissions.check_may_assign(caller, command.action.escalation, body.escalate.role)
    if body.form_schema:
        await asyncio.to_thread(forms.check_schema, body.form_schema)
    return command


def _command(caller: Caller, escalation_id: str, action: EscalationAction) -> EscalationCommand:
    return EscalationCommand(action, caller.company_id, caller.name, now(), caller, id=escalation_id)


def _validate(action: EscalationAction) -> None:
    if isinstance(action, Resolve):
        facets.check_resolution(action.resolution)
    elif isinstance(action, AddItem):
        facets.check_metadata(action.item.metadata)
        facets.check_size(action.item.payload, "payload")


async def _bulk_result(submitted: Awaitable[StatusAndEscalation] | Problem) -> BulkResult:
    try:
        if isinstance(submitted, Problem):
            raise submitted
        status, escalation = await submitted
    except Problem as error:
        return BulkResult(status=error.status, problem=BulkProblem(code=error.code, detail=error.detail))
    return BulkResult(status=status, row=escalation)
