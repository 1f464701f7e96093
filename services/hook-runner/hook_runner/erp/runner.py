"""Runs one function of an ERP script once in the sandbox. It stores nothing."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from floorline_contracts.base import JsonObject, new_id, now
from floorline_contracts.erp_scripts import BookReply, CheckReply, ErpEntryCall, FindReply
from floorline_contracts.keys import EntryRef
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.vault import Vault
from hook_runner.domain.config import HookConfig
from hook_runner.domain.erp_results import ErpScriptEnding, read_book, read_check, read_find
from hook_runner.executions.host import ScriptHost
from hook_runner.executions.http import BeforeRequest, HttpCall
from hook_runner.executions.models import ERP_TAG, Execution
from hook_runner.executions.runner import MAX_REASON_CHARACTERS, FinishedRun, ScriptCode
from hook_runner.sandbox.pool import SandboxPool
from hook_runner.sandbox.process import SandboxJob, WorkerDied
from hook_runner.sandbox.quotas import QuotaKey
from hook_runner.sandbox.results import SandboxResult

ReplyT = TypeVar("ReplyT", BookReply, FindReply, CheckReply)


@dataclass(frozen=True)
class ErpFunction(Generic[ReplyT]):
    name: Literal["book", "find", "check"]
    read: Callable[[ErpScriptEnding], tuple[ReplyT, str | None]]


BOOK = ErpFunction("book", read_book)
FIND = ErpFunction("find", read_find)
CHECK = ErpFunction("check", read_check)


async def refuse_changes(request: HttpCall) -> None:
    """The rule for `find` and `check`, which run any number of times and from the editor."""
    if request.method not in ("get", "head") and not request.read_only:
        raise ValueError(
            f"only book may change anything. If this {request.method.upper()} only reads,"
            " give it the option readOnly: true"
        )


class ErpScriptRunner:
    def __init__(self, pool: SandboxPool, vault: Vault, outbound: Outbound) -> None:
        self._pool = pool
        self._vault = vault
        self._outbound = outbound

    async def run(
        self,
        function: ErpFunction[ReplyT],
        code: ScriptCode,
        config: HookConfig,
        entry: ErpEntryCall | None = None,
        *,
        before_request: BeforeRequest = refuse_changes,
        test: bool = False,
    ) -> tuple[ReplyT, FinishedRun]:
        """The time limit includes any wait for a worker. A run whose worker dies is not made again."""
        script, started = code.script, now()
        context = {"companyId": config.company_id, **(_entry_context(entry) if entry else {}), "test": test}
        host = ScriptHost(
            config,
            self._vault,
            self._outbound,
            trial=False,
            site_id=entry.target.site_id if entry else None,
            before_request=before_request,
        )
        job = SandboxJob(code.source, context, code.limit_sec, functions=(function.name,))
        quota_key = QuotaKey(config.company_id, script.id if script else None, background=test)
        try:
            async with asyncio.timeout(code.limit_sec):
                result = await self._pool.run(job, quota_key, host)
        except TimeoutError:
            result = SandboxResult.out_of_time(code.limit_sec, code.limit_sec)
        except WorkerDied as cause:
            result = SandboxResult(error=str(cause))
        error = result.error or (result.unreadable and f"it returned {result.unreadable}")
        output = await host.masked(lambda mask: mask.value(result.output))
        shown_error = error and await host.masked(lambda mask: mask.line(error, MAX_REASON_CHARACTERS))
        reply, fault = function.read(ErpScriptEnding(output, shown_error, host.requests))
        reply.reason = await host.masked(lambda mask: mask.line(reply.reason, MAX_REASON_CHARACTERS))
        execution = Execution(
            id=new_id("exec"),
            tag=ERP_TAG,
            event=f"{function.name}.{entry.target.transaction if entry else 'connection'}",
            ref=entry.target.ref if entry else "",
            attempt=entry.target.attempt if entry else 1,
            test=test,
            hook_id=None,
            hook_number=None,
            script_id=script.id if script else None,
            script_name=script.name if script else "(draft)",
            script_version=script.version if script else None,
            outcome="failed" if fault else reply.outcome,
            input=context,
            console=host.console,
            output=output,
            error=fault or (reply.reason if output["outcome"] != reply.outcome else None),
            effects=host.effects,
            duration_ms=round(result.seconds * 1000),
            correlation_id=entry.correlation_id if entry else None,
            created_at=started,
        )
        return reply, FinishedRun(config.company_id, execution, host.emails_to_send)


def _entry_context(call: ErpEntryCall) -> JsonObject:
    target = call.target
    return {
        "id": EntryRef.parse(target.ref).entry_id,
        "kind": target.transaction.removeprefix("shop_floor."),
        "request": target.request,
        "details": target.details,
        "unitId": call.unit_id,
        "siteId": target.site_id or "",
        "user": target.user,
        "surface": target.surface,
    }
