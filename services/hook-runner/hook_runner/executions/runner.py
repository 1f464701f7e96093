"""Runs one script on one occasion, and gives its answer and its record. It stores nothing."""

from dataclasses import dataclass, replace
from typing import Self

from prometheus_client import CollectorRegistry, Histogram

from floorline_contracts.base import new_id, now
from floorline_runtime.logs import log
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.vault import Vault
from hook_runner.executions.host import ScriptHost
from hook_runner.executions.masking import Mask
from hook_runner.executions.models import TAG, Execution
from hook_runner.hooks.answers import Answer, checked, failed, read_answer
from hook_runner.hooks.context import Occasion
from hook_runner.hooks.models import Hook
from hook_runner.mail.models import Letter
from hook_runner.sandbox.endings import Ending
from hook_runner.sandbox.pool import Pool
from hook_runner.sandbox.process import Interrupted, Job
from hook_runner.sandbox.shares import Claim
from hook_runner.scripts.models import Script
from hook_runner.setups import Setup

#: A reason or an error is cut to this many characters.
LONGEST_WHY = 1000


@dataclass(frozen=True)
class Code:
    source: str
    limit_sec: float
    script: Script | None = None  # none for a draft
    hook: Hook | None = None  # none for a hook that is not saved

    @classmethod
    def saved(cls, script: Script, limit_sec: float, hook: Hook | None) -> Self:
        return cls(script.source, limit_sec, script, hook)


@dataclass(frozen=True)
class Run:
    company_id: str
    answer: Answer
    seconds: float
    execution: Execution
    letters: list[Letter]


class Runner:
    def __init__(self, pool: Pool, vault: Vault, outbound: Outbound, registry: CollectorRegistry) -> None:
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

    async def run(self, code: Code, occasion: Occasion, setup: Setup, *, trial: bool = False) -> Run:
        script, hook, context, started = code.script, code.hook, occasion.context(), now()
        is_real, is_before = not (trial or occasion.tester), occasion.result is None
        job = Job(code.source, context, code.limit_sec)
        claim = Claim(setup.company_id, script.id if script else None, background=not (is_real and is_before))
        # A required hook's failure is final, so one that may not be the script's gets a second run.
        for fresh in (False, True):
            host = ScriptHost(setup, self._vault, self._outbound, trial=trial)
            try:
                ending = await self._pool.run(job, claim, host, fresh=fresh)
                break
            except Interrupted as cause:
                ending = Ending(error=str(cause))
        answer = _without_secrets(_judge(ending, occasion), host.mask)
        if not is_real:
            answer = checked(answer, occasion.target)
        execution = Execution(
            id=new_id("exec"),
            tag=TAG,
            event=context["event"],
            ref=occasion.target.ref,
            attempt=occasion.target.attempt,
            test=not is_real,
            hook_id=hook.id if hook else None,
            hook_number=hook.number if hook else None,
            script_id=script.id if script else None,
            script_name=script.name if script else "(draft)",
            script_version=script.version if script else None,
            outcome=answer.outcome,
            input=context,
            console=host.console,
            output=host.mask.value(ending.output),
            error=answer.why if answer.outcome == "failed" else None,
            effects=host.effects,
            duration_ms=round(ending.seconds * 1000),
            correlation_id=occasion.correlation_id,
            created_at=started,
        )
        if is_real:
            self._observe(execution, "before" if is_before else "after", ending.seconds)
        return Run(setup.company_id, answer, ending.seconds, execution, host.letters)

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


def _judge(ending: Ending, occasion: Occasion) -> Answer:
    if ending.error:
        return failed(ending.error)
    if occasion.result is not None:
        return Answer("done")
    if ending.unreadable:
        return failed(f"it returned {ending.unreadable}")
    return read_answer(ending.output, occasion.target)


def _without_secrets(answer: Answer, mask: Mask) -> Answer:
    if answer.patch and mask.value(answer.patch) != answer.patch:
        return failed("its patch holds a secret, which everybody who reads the write would see")
    return replace(answer, why=mask.line(answer.why, LONGEST_WHY)) if answer.why else answer
