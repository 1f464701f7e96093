"""Answers outbox-sender's calls to run an ERP script's `book`, `find` and `check`."""

import asyncio
import time

from floorline_contracts.base import now
from floorline_contracts.erp_scripts import (
    BookReply,
    CheckReply,
    FindReply,
    RunBook,
    RunCheck,
    RunFind,
)
from floorline_runtime.config_cache import ConfigCache
from floorline_runtime.db.database import Database
from hook_runner.domain.config import HookConfig
from hook_runner.erp import attempts
from hook_runner.erp.runner import BOOK, CHECK, FIND, ErpScriptRunner
from hook_runner.executions.http import HttpCall
from hook_runner.executions.runner import FinishedRun, ScriptCode
from hook_runner.executions.store import ExecutionStore
from hook_runner.sandbox.process import LimitExceeded, WorkerNotStarted

_POLL_SEC = 0.2
_UNUSABLE = "the connection's script is missing, is not active or has no book function"


class ErpScriptCalls:
    def __init__(
        self,
        db: Database,
        configs: ConfigCache[HookConfig],
        runner: ErpScriptRunner,
        execution_store: ExecutionStore,
    ) -> None:
        self._db = db.queues
        self._configs = configs
        self._runner = runner
        self._execution_store = execution_store

    async def book(self, call: RunBook) -> BookReply:
        config = await self._configs.current(call.company_id)
        script, asked_at = config.erp_script(call.script_id), time.monotonic()
        attempt = await attempts.claim(self._db, call, script.version if script else None)
        if attempt is None:
            return await self._wait_for_stored_reply(call)
        reply, runs = await self._run_book(call, config, deadline=asked_at + attempt.seconds_left)
        async with self._db.transaction() as tx:
            await attempts.finish(tx, call, reply)
            await self._execution_store.add(tx, runs)
        return reply

    async def find(self, call: RunFind) -> FindReply:
        attempt = await attempts.close(self._db, call)
        if attempt.may_be_running:
            return FindReply(outcome="not_reached", reason="the script may still be booking it")
        if (booked := attempt.reply) and booked.outcome == "booked":
            return FindReply(outcome="found", reference=booked.reference, container=booked.container)
        config = await self._configs.current(call.company_id)
        if not (script := config.erp_script(call.script_id)):
            return FindReply(outcome="not_reached", reason=_UNUSABLE)
        if "find" not in script.functions:
            return FindReply(outcome="cannot_tell", reason="the script has no find function")
        reply, run = await self._runner.run(
            FIND, ScriptCode.saved(script, call.timeout_sec, None), config, call
        )
        await self._store(run)
        if reply.outcome != "not_found":
            return reply
        if not attempt.call_ids and call.submitted_at < now() - attempts.KEEP_ATTEMPTS:
            reason = "it is too old to tell whether the script has been changed since the call"
            return FindReply(outcome="cannot_tell", reason=reason)
        if attempt.script_version not in (None, script.version):
            reason = "the script has been changed since the call, and may look in another place"
            return FindReply(outcome="cannot_tell", reason=reason)
        return reply

    async def check(self, call: RunCheck) -> CheckReply:
        config = await self._configs.current(call.company_id)
        if not (script := config.erp_script(call.script_id)):
            return CheckReply(outcome="unusable", reason=_UNUSABLE)
        reply = CheckReply(outcome="ok")
        if call.probe and "check" in script.functions:
            reply, run = await self._runner.run(
                CHECK, ScriptCode.saved(script, call.timeout_sec, None), config
            )
            await self._store(run)
        reply.script_name = script.name
        reply.has_find, reply.has_check = "find" in script.functions, "check" in script.functions
        return reply

    async def _run_book(
        self, call: RunBook, config: HookConfig, deadline: float
    ) -> tuple[BookReply, list[FinishedRun]]:
        if not (script := config.erp_script(call.script_id)):
            return BookReply(outcome="not_reached", reason=_UNUSABLE), []
        limit_sec = min(call.timeout_sec, deadline - time.monotonic())
        if limit_sec <= 0:
            return BookReply(
                outcome="not_reached", reason="hook-runner got the call too late to start it"
            ), []

        async def check_is_open(_request: HttpCall) -> None:
            # This replica may have been frozen while `find` ran on another.
            if (await attempts.read(self._db, call)).closed or time.monotonic() >= deadline:
                raise LimitExceeded("its attempt ended before it had finished")

        code = ScriptCode.saved(script, limit_sec, None)
        try:
            reply, run = await self._runner.run(BOOK, code, config, call, before_request=check_is_open)
        except WorkerNotStarted as cause:
            return BookReply(outcome="not_reached", reason=cause.detail), []
        return reply, [run]

    async def _wait_for_stored_reply(self, call: RunBook) -> BookReply:
        """For a call that must not run `book`, since another has, or is doing so, or `find` came first."""
        attempt = await attempts.read(self._db, call)
        while attempt.may_be_running:  # perhaps on another replica
            await asyncio.sleep(_POLL_SEC)
            attempt = await attempts.read(self._db, call)
        reply = attempt.reply
        if call.call_id in attempt.call_ids[:-1]:
            return BookReply(outcome="not_reached", reason="this call had ended without reaching the ERP")
        if reply and (call.call_id in attempt.call_ids or reply.outcome != "not_reached"):
            return reply
        if attempt.closed:
            return BookReply(outcome="unconfirmed", reason="the attempt ended before the script had answered")
        if reply:
            return await self.book(call)  # the call that it waited for has left the attempt free
        return BookReply(outcome="unconfirmed", reason="hook-runner was interrupted while the script ran")

    async def _store(self, run: FinishedRun) -> None:
        async with self._db.transaction() as tx:
            await self._execution_store.add(tx, [run])
