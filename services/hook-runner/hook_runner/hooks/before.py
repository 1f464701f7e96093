"""Answers outbox-sender's `RunBeforeHooks` call with a verdict: send, send with changes, or do not send.

A write waits for the answer, so a call costs only one read and one commit, each batched with other calls'.
"""

import asyncio
from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from floorline_contracts.hooks import HookTarget, RunBeforeHooks, Verdict
from floorline_runtime.config_cache import ConfigCache, revision_sql
from floorline_runtime.db.database import Database, Queries, Record, unsized
from floorline_runtime.db.group_commit import Batcher
from floorline_runtime.problems import Unavailable
from hook_runner.domain.config import Hook, HookConfig
from hook_runner.domain.hook_results import HookResult
from hook_runner.domain.invocation import HookInvocation
from hook_runner.domain.verdict import reach_verdict
from hook_runner.executions.runner import ScriptCode, ScriptRun, ScriptRunner
from hook_runner.executions.store import INSERT_EXECUTIONS, ExecutionStore, execution_rows

# RabbitMQ gives a replica 256 unanswered calls at a time. One company's hung hooks must not use them all.
MAX_CALLS_PER_COMPANY = 200

_LOOK_UP = f"""
SELECT {revision_sql("attempts.company_id")} AS revision, (
    SELECT verdict FROM verdicts
    WHERE (company_id, ref, attempt) = (attempts.company_id, attempts.ref, attempts.attempt)
)
FROM unnest({unsized("$1::text[]")}, {unsized("$2::text[]")}, {unsized("$3::int[]")})
    WITH ORDINALITY AS attempts (company_id, ref, attempt, n)
ORDER BY n
"""

_INSERT = f"""
WITH ran AS ({INSERT_EXECUTIONS})
INSERT INTO verdicts (company_id, ref, attempt, verdict)
SELECT * FROM unnest($2::text[], $3::text[], $4::int[], $5::json[]) ORDER BY 1, 2, 3
ON CONFLICT DO NOTHING RETURNING company_id, ref, attempt
"""


class AttemptKey(NamedTuple):
    """One attempt to send a write or a move. It has at most one stored verdict."""

    company_id: str
    ref: str
    attempt: int


@dataclass(frozen=True)
class NewVerdict:
    """A verdict that is not stored yet, and the runs that led to it."""

    key: AttemptKey
    verdict: Verdict
    runs: list[ScriptRun]


class BeforeHooks:
    def __init__(
        self,
        db: Database,
        configs: ConfigCache[HookConfig],
        runner: ScriptRunner,
        execution_store: ExecutionStore,
    ) -> None:
        self._db = db.queues
        self._configs = configs
        self._runner = runner
        self._execution_store = execution_store
        self._lookups = Batcher(partial(_look_up, self._db))
        self._commit = Batcher(self._store_verdicts)
        self._in_flight: dict[AttemptKey, asyncio.Task[Verdict]] = {}
        self._calls_by_company: Counter[str] = Counter()

    async def get_verdict(self, call: RunBeforeHooks) -> Verdict:
        """Concurrent calls for the same attempt share one run of its hooks."""
        if self._calls_by_company[call.company_id] >= MAX_CALLS_PER_COMPANY:
            raise Unavailable(f"{MAX_CALLS_PER_COMPANY} of the company's writes are already in their hooks.")
        key = AttemptKey(call.company_id, call.target.ref, call.target.attempt)
        if key not in self._in_flight:
            self._in_flight[key] = asyncio.create_task(self._decide(key, call))
            self._in_flight[key].add_done_callback(lambda _: self._in_flight.pop(key))
        self._calls_by_company[call.company_id] += 1
        try:
            return await self._in_flight[key]
        finally:
            self._calls_by_company[call.company_id] -= 1

    async def _decide(self, key: AttemptKey, call: RunBeforeHooks) -> Verdict:
        row = await self._lookups.submit(key)
        if row["verdict"] is not None:
            return Verdict.model_validate(row["verdict"])
        config = await self._configs.at(call.company_id, row["revision"])
        hooks = config.hooks_on("before", call.target.transaction)
        if not hooks:
            return Verdict()
        runs: list[ScriptRun] = []

        async def run_hook(hook: Hook, target: HookTarget, limit_sec: float) -> tuple[HookResult, float]:
            code = ScriptCode.saved(config.scripts[hook.script_id], limit_sec, hook)
            invocation = HookInvocation(call.company_id, target, correlation_id=call.correlation_id)
            runs.append(await self._runner.run(code, invocation, config))
            return runs[-1].hook_result, runs[-1].seconds

        verdict = await reach_verdict(hooks, call.target, run_hook)
        return await self._commit.submit(NewVerdict(key, verdict, runs))

    async def _store_verdicts(self, batch: list[NewVerdict]) -> list[Verdict]:
        """Stores every run's execution, and returns the verdict that counts for each attempt.

        If another replica stored a verdict first, that one is returned, and this replica's mail is dropped.
        """
        if any(run.emails_to_send for new in batch for run in new.runs):
            async with self._db.transaction() as tx:
                inserted = await _insert(tx, batch)
                runs = [run for new in batch if new.key in inserted for run in new.runs]
                await self._execution_store.queue_mail(tx, runs)
        else:
            # One statement needs no transaction, which would cost the waiting writes two more round trips.
            inserted = await _insert(self._db, batch)
        return [
            new.verdict if new.key in inserted else await _read_verdict(self._db, new.key) for new in batch
        ]


async def _insert(db: Queries, batch: list[NewVerdict]) -> set[AttemptKey]:
    """Returns the attempts that had no verdict yet."""
    executions = execution_rows([run for new in batch for run in new.runs])
    columns = zip(*((*new.key, new.verdict) for new in batch), strict=True)
    return {AttemptKey(*row) for row in await db.rows(_INSERT, executions, *columns)}


async def _look_up(db: Queries, keys: list[AttemptKey]) -> list[Record]:
    """For each attempt, its company's configuration revision and its stored verdict, if it has one."""
    return await db.rows(_LOOK_UP, *zip(*keys, strict=True))


async def _read_verdict(db: Queries, key: AttemptKey) -> Verdict:
    [row] = await _look_up(db, [key])
    return Verdict.model_validate(row["verdict"])
