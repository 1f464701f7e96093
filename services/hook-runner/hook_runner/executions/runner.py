"""Runs one script once in the sandbox, and returns its result and its execution. It stores nothing."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from prometheus_client import CollectorRegistry, Histogram

from floorline_contracts.base import new_id, now
from floorline_runtime.logs import log
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.vault import Vault
from hook_runner.domain.config import Hook, HookConfig, Script
from hook_runner.domain.email import RenderedEmail
from hook_runner.domain.hook_results import HookResult, failed, read_hook_result, validate_patch
from hook_runner.domain.invocation import HookInvocation
from hook_runner.domain.masking import SecretMask
from hook_runner.executions.host import ScriptHost
from hook_runner.executions.models import TAG, Execution
from hook_runner.sandbox.pool import SandboxPool
from hook_runner.sandbox.process import SandboxJob, WorkerDied
from hook_runner.sandbox.quotas import QuotaKey
from hook_runner.sandbox.results import SandboxResult

#: A reason or an error is cut to this many characters.
MAX_REASON_CHARACTERS = 1000


@dataclass(frozen=True)
class ScriptCode:
    """JavaScript source and its time limit, with the saved script and hook that it comes from."""

    source: str
    limit_sec: float
    script: Script | None = None  # None for a draft's source
    hook: Hook | None = None  # None for a hook that is not saved

    @classmethod
    def saved(cls, script: Script, limit_sec: float, hook: Hook | None) -> Self:
        return cls(script.source, limit_sec, script, hook)


@dataclass(frozen=True)
class FinishedRun:
    """A run whose execution and emails are not stored yet."""

    company_id: str
    execution: Execution
    emails_to_send: list[RenderedEmail]


@dataclass(frozen=True)
class ScriptRun(FinishedRun):
    """A hook's finished run."""

    hook_result: HookResult
    seconds: float


class ScriptRunner:
    def __init__(
        self, pool: SandboxPool, vault: Vault, outbound: Outbound, registry: CollectorRegistry
    ) -> None:
        self._pool = pool
        self._vault = vault
        self._outbound = outbound
        self._seconds = Histogram(
            "floorline_hook_run_seconds",
            "How long hooks ran on real writes and moves",
            ["when", "outcome"],
            buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2, 10, 30),
            registry=registry,
        )

    async def run(
        self, code: ScriptCode, invocation: HookInvocation, config: HookConfig, *, trial: bool = False
    ) -> ScriptRun:
        script, hook, context, started = code.script, code.hook, invocation.context(), now()
        is_real, is_before = not (trial or invocation.tester), invocation.result is None
        job = SandboxJob(code.source, context, code.limit_sec)
        quota_key = QuotaKey(
            config.company_id, script.id if script else None, background=not (is_real and is_before)
        )
        # If the worker process dies, retry once in a new one. The script may not be at fault, and a
        # required hook's failure stops the write.
        for fresh in (False, True):
            host = ScriptHost(
                config, self._vault, self._outbound, trial=trial, site_id=invocation.target.site_id
            )
            try:
                sandbox_result = await self._pool.run(job, quota_key, host, fresh=fresh)
                break
            except WorkerDied as cause:
                sandbox_result = SandboxResult(error=str(cause))
        hook_result = await host.masked(partial(_mask_secrets, _interpret(sandbox_result, invocation)))
        if not is_real:
            hook_result = validate_patch(hook_result, invocation.target)
        execution = Execution(
            id=new_id("exec"),
            tag=TAG,
            event=context["event"],
            ref=invocation.target.ref,
            attempt=invocation.target.attempt,
            test=not is_real,
            hook_id=hook.id if hook else None,
            hook_number=hook.number if hook else None,
            script_id=script.id if script else None,
            script_name=script.name if script else "(draft)",
            script_version=script.version if script else None,
            outcome=hook_result.outcome,
            input=context,
            console=host.console,
            output=await host.masked(lambda mask: mask.value(sandbox_result.output)),
            error=hook_result.reason if hook_result.outcome == "failed" else None,
            effects=host.effects,
            duration_ms=round(sandbox_result.seconds * 1000),
            correlation_id=invocation.correlation_id,
            created_at=started,
        )
        if is_real:
            self._observe(execution, "before" if is_before else "after", sandbox_result.seconds)
        return ScriptRun(
            config.company_id, execution, host.emails_to_send, hook_result, sandbox_result.seconds
        )

    def _observe(self, execution: Execution, when: str, seconds: float) -> None:
        self._seconds.labels(when, execution.outcome).observe(seconds)
        if execution.error:
            log.info(
                "hook failed",
                hook=execution.hook_number,
                ref=execution.ref,
                execution=execution.id,
                correlationId=execution.correlation_id,
            )


def _interpret(sandbox_result: SandboxResult, invocation: HookInvocation) -> HookResult:
    if sandbox_result.error:
        return failed(sandbox_result.error)
    if invocation.result is not None:
        return HookResult("done")
    if sandbox_result.unreadable:
        return failed(f"it returned {sandbox_result.unreadable}")
    return read_hook_result(sandbox_result.output, invocation.target)


def _mask_secrets(hook_result: HookResult, mask: SecretMask) -> HookResult:
    if hook_result.patch and mask.value(hook_result.patch) != hook_result.patch:
        return failed("its patch holds a secret, which everybody who reads the write would see")
    if not hook_result.reason:
        return hook_result
    return replace(hook_result, reason=mask.line(hook_result.reason, MAX_REASON_CHARACTERS))
