"""Runs tests and trials.

A test runs a hook once with `context.test` set. Its emails and HTTP calls are real, and it is stored.
A trial replays past writes with `context.test` unset. It sends nothing and stores nothing.
"""

import asyncio
from collections import Counter
from contextlib import suppress

from floorline_contracts.base import JsonObject
from floorline_contracts.exact_json import dumps
from floorline_contracts.hooks import HookTarget, PastAttempt, ReadHistory, Transaction
from floorline_runtime.bus.calls import Calls, NoAnswer
from floorline_runtime.config_cache import ConfigCache
from floorline_runtime.db.database import Database
from floorline_runtime.identity.caller import Caller
from hook_runner.domain.config import HookConfig, When
from hook_runner.domain.hook_results import HookResult
from hook_runner.domain.invocation import HookInvocation
from hook_runner.domain.samples import sample_result, sample_target
from hook_runner.domain.verdict import stop_message
from hook_runner.executions.models import ConsoleLine
from hook_runner.executions.runner import ScriptCode, ScriptRun, ScriptRunner
from hook_runner.executions.store import ExecutionStore
from hook_runner.trials.models import ExplainedResult, HookTest, Trial, TrialRun

MAX_TRIAL_SEC = 40
_HISTORY_TIMEOUT_SEC = 10
_CONCURRENT_RUNS = 4


class HookTester:
    def __init__(
        self,
        db: Database,
        calls: Calls,
        configs: ConfigCache[HookConfig],
        runner: ScriptRunner,
        execution_store: ExecutionStore,
    ) -> None:
        self._db = db
        self._calls = calls
        self._configs = configs
        self._runner = runner
        self._execution_store = execution_store

    async def test(self, by: Caller, code: ScriptCode, when: When, transaction: Transaction) -> HookTest:
        history = await read_history(self._calls, by, transaction, 1)
        past = history[0] if history else PastAttempt(target=sample_target(transaction), result=None)
        result = (past.result or sample_result(transaction)) if when == "after" else None
        invocation = HookInvocation(by.company_id, _target_of(past, when), result, tester=by.name)
        run = await self._runner.run(code, invocation, await self._configs.current(by.company_id))
        async with self._db.transaction() as tx:
            await self._execution_store.add(tx, [run])
        fields = dict(run.execution) | dict(_explain_result(run.hook_result))
        return HookTest(**fields, built_from="latest" if history else "sample")

    async def trial(
        self, by: Caller, code: ScriptCode, when: When, transaction: Transaction, last: int
    ) -> Trial:
        history = await read_history(self._calls, by, transaction, last)
        invocations = [
            HookInvocation(by.company_id, _target_of(past, when), past.result if when == "after" else None)
            for past in history
            if when == "before" or past.result is not None
        ]
        config = await self._configs.current(by.company_id)
        pending = enumerate(invocations)
        done: dict[int, TrialRun] = {}

        async def run_pending() -> None:
            for index, invocation in pending:
                run = await self._runner.run(code, invocation, config, trial=True)
                done[index] = _summarize(run, invocation.target.request)

        tasks = [asyncio.create_task(run_pending()) for _ in range(_CONCURRENT_RUNS)]
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.gather(*tasks), MAX_TRIAL_SEC)
        finally:
            for task in tasks:
                task.cancel()
        runs = [done[index] for index in sorted(done)]
        outcomes = Counter(run.outcome for run in runs)
        return Trial(tried=len(runs), untried=len(invocations) - len(runs), outcomes=outcomes, runs=runs)


async def read_history(calls: Calls, by: Caller, transaction: Transaction, limit: int) -> list[PastAttempt]:
    call = ReadHistory(company_id=by.company_id, transaction=transaction, limit=limit)
    try:
        return (await calls.ask("outbox-sender", call, timeout=_HISTORY_TIMEOUT_SEC)).attempts
    except NoAnswer as cause:
        raise NoAnswer(f"The hook was not run, for want of past writes: {cause.detail} Try again.") from None


def _target_of(past: PastAttempt, when: When) -> HookTarget:
    """A before hook gets the request as it was before any patch, as on a real attempt."""
    if when == "after" or past.base_request is None:
        return past.target
    return past.target.model_copy(update={"request": past.base_request})


def _explain_result(hook_result: HookResult) -> ExplainedResult:
    patch = hook_result.patch or {}
    changes = ", ".join(f"{name} to {dumps(value).decode()}" for name, value in patch.items())
    messages = {
        "go_ahead": "It would go ahead as it is.",
        "changed": f"It would change {changes}.",
        "stopped": stop_message(hook_result),
        "failed": f"The hook failed: {hook_result.reason}",
        "done": "The hook ran to its end.",
    }
    reason = hook_result.reason if hook_result.outcome == "stopped" else None
    return ExplainedResult(
        outcome=hook_result.outcome, result=messages[hook_result.outcome], patch=patch, reason=reason
    )


def _summarize(run: ScriptRun, request: JsonObject) -> TrialRun:
    execution = run.execution
    return TrialRun(
        **dict(_explain_result(run.hook_result)),
        ref=execution.ref,
        request=request,
        error=execution.error,
        console=[ConsoleLine(level=line.level, text=line.text[:500]) for line in execution.console[:10]],
        effects=execution.effects,
    )
