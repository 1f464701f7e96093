"""A test runs once, for real, marked as a test. A trial replays history unmarked, and does nothing."""

import asyncio
from collections import Counter
from contextlib import suppress

from floorline_contracts.base import JsonObject
from floorline_contracts.exact_json import dumps
from floorline_contracts.hooks import PastAttempt, ReadHistory, Transaction
from floorline_runtime.bus.calls import Calls, NoAnswer
from floorline_runtime.db.database import Database
from floorline_runtime.identity.caller import Caller
from hook_runner.executions.models import ConsoleLine
from hook_runner.executions.runner import Code, Run, Runner
from hook_runner.executions.store import Journal
from hook_runner.hooks.answers import Answer
from hook_runner.hooks.context import Occasion
from hook_runner.hooks.models import When
from hook_runner.hooks.verdict import stop_message
from hook_runner.setups import Setups
from hook_runner.trials.models import Answered, HookTest, Trial, TrialRun
from hook_runner.trials.samples import sample, sample_result

TRIAL_SEC = 40
_HISTORY_SEC = 10
_RUNS_AT_ONCE = 4


class Trying:
    def __init__(self, db: Database, calls: Calls, setups: Setups, runner: Runner, journal: Journal) -> None:
        self._db = db
        self._calls = calls
        self._setups = setups
        self._runner = runner
        self._journal = journal

    async def test(self, by: Caller, code: Code, when: When, transaction: Transaction) -> HookTest:
        history = await self._history(by, transaction, 1)
        past = history[0] if history else PastAttempt(target=sample(transaction), result=None)
        result = (past.result or sample_result(transaction)) if when == "after" else None
        occasion = Occasion(by.company_id, past.target, result, tester=by.name)
        run = await self._runner.run(code, occasion, await self._setups.current(by.company_id))
        async with self._db.transaction() as tx:
            await self._journal.add(tx, [run])
        fields = dict(run.execution) | dict(_answered(run.answer))
        return HookTest(**fields, built_from="latest" if history else "sample")

    async def trial(self, by: Caller, code: Code, when: When, transaction: Transaction, last: int) -> Trial:
        history = await self._history(by, transaction, last)
        occasions = [
            Occasion(by.company_id, past.target, past.result if when == "after" else None)
            for past in history
            if when == "before" or past.result is not None
        ]
        setup = await self._setups.current(by.company_id)
        waiting = enumerate(occasions)
        done: dict[int, TrialRun] = {}

        async def take_turns() -> None:
            for place, occasion in waiting:
                run = await self._runner.run(code, occasion, setup, trial=True)
                done[place] = _in_brief(run, occasion.target.request)

        tasks = [asyncio.create_task(take_turns()) for _ in range(_RUNS_AT_ONCE)]
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.gather(*tasks), TRIAL_SEC)
        finally:
            for task in tasks:
                task.cancel()
        runs = [done[place] for place in sorted(done)]
        outcomes = Counter(run.outcome for run in runs)
        return Trial(tried=len(runs), untried=len(occasions) - len(runs), outcomes=outcomes, runs=runs)

    async def _history(self, by: Caller, transaction: Transaction, limit: int) -> list[PastAttempt]:
        call = ReadHistory(company_id=by.company_id, transaction=transaction, limit=limit)
        try:
            return (await self._calls.ask("outbox-sender", call, timeout=_HISTORY_SEC)).attempts
        except NoAnswer as cause:
            raise NoAnswer(
                f"The hook was not run, for want of past writes: {cause.detail} Try again."
            ) from None


def _answered(answer: Answer) -> Answered:
    patch = answer.patch or {}
    changes = ", ".join(f"{name} to {dumps(value).decode()}" for name, value in patch.items())
    results = {
        "go_ahead": "It would go ahead as it is.",
        "changed": f"It would change {changes}.",
        "stopped": stop_message(answer),
        "failed": f"The hook failed: {answer.why}",
        "done": "The hook ran to its end.",
    }
    reason = answer.why if answer.outcome == "stopped" else None
    return Answered(outcome=answer.outcome, result=results[answer.outcome], patch=patch, reason=reason)


def _in_brief(run: Run, request: JsonObject) -> TrialRun:
    execution = run.execution
    return TrialRun(
        **dict(_answered(run.answer)),
        ref=execution.ref,
        request=request,
        error=execution.error,
        console=[ConsoleLine(level=line.level, text=line.text[:500]) for line in execution.console[:10]],
        effects=execution.effects,
    )
