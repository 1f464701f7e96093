"""Runs after hooks in the background: one write's hooks in order, and several writes concurrently.

Each company's transaction is a lane. A hook's execution, its mail and its removal from the queue commit
together, so a hook that a crash interrupts runs again, and its mail is queued only once.
"""

import asyncio
from dataclasses import dataclass

from pydantic import Field

from floorline_contracts.base import JsonObject, Model, new_id
from floorline_contracts.hooks import AfterHookFailed, AfterHooksNotQueued, HookTarget, RunAfterHooks
from floorline_runtime.config_cache import ConfigCache
from floorline_runtime.db.database import Tx
from floorline_runtime.db.group_commit import FencedCommit
from floorline_runtime.lanes import POLL_SEC, Lane
from floorline_runtime.runtime import Runtime
from hook_runner.domain.config import HookConfig
from hook_runner.domain.invocation import HookInvocation
from hook_runner.executions.runner import ScriptCode, ScriptRun, ScriptRunner
from hook_runner.executions.store import ExecutionStore

MAX_CONCURRENT_JOBS = 8


def _from_after_hooks(company_id: str, transaction: str) -> str:
    """The FROM and WHERE clauses that choose the hooks to run after a write or a move."""
    return f"""FROM hooks
    WHERE (company_id, transaction, "when") = ({company_id}, {transaction}, 'after') AND enabled"""


_ENQUEUE = f"""
INSERT INTO after_jobs (id, company_id, lane, hook_ids, hooked, result, correlation_id)
SELECT id, company_id, lane, hook_ids, hooked, result, correlation_id
FROM unnest($1::text[], $2::text[], $3::text[], $4::json[], $5::json[], $6::text[])
    AS sent (id, company_id, transaction, hooked, result, correlation_id),
LATERAL (
    SELECT sent.company_id || '/' || sent.transaction AS lane, array_agg(id ORDER BY position) AS hook_ids
    {_from_after_hooks("sent.company_id", "sent.transaction")}
) AS its_hooks
WHERE hook_ids IS NOT NULL
RETURNING lane
"""

_HOOK_NUMBERS = f"SELECT number {_from_after_hooks('$1', '$2')} ORDER BY position"

# A loose index scan: it costs one index lookup for each lane, however long the lane's backlog is.
_LANES_WITH_JOBS = """
WITH RECURSIVE found (lane) AS (
    SELECT min(lane) FROM after_jobs
    UNION ALL
    SELECT (SELECT min(lane) FROM after_jobs WHERE lane > found.lane) FROM found WHERE lane IS NOT NULL
)
SELECT lane FROM found WHERE lane IS NOT NULL
"""

_NEXT_JOBS = "SELECT * FROM after_jobs WHERE lane = $1 AND id <> ALL ($2) ORDER BY id LIMIT $3"

_POP_FIRST_HOOK = """
WITH finished AS (DELETE FROM after_jobs WHERE id = ANY ($1) AND cardinality(hook_ids) = 1)
UPDATE after_jobs SET hook_ids = hook_ids[2:] WHERE id = ANY ($1) AND cardinality(hook_ids) > 1
"""


class AfterJob(Model):
    """A sent write or move, and the after hooks that have yet to run on it."""

    id: str
    company_id: str
    hook_ids: list[str]
    target: HookTarget = Field(alias="hooked")
    result: JsonObject
    correlation_id: str | None


@dataclass(frozen=True)
class AfterJobProgress:
    """The first of a job's remaining hooks is finished."""

    job_id: str
    run: ScriptRun | None  # None if the hook was turned off or removed after the job was queued


class AfterHooks:
    def __init__(
        self,
        runtime: Runtime,
        configs: ConfigCache[HookConfig],
        runner: ScriptRunner,
        execution_store: ExecutionStore,
    ) -> None:
        self._db = runtime.db.queues
        self._events = runtime.events
        self._configs = configs
        self._runner = runner
        self._execution_store = execution_store
        self._commit = FencedCommit[AfterJobProgress, None](runtime.db, self._store_progress)
        self._lanes = runtime.lanes("after-hooks", self._work_lane, lambda: self._db.values(_LANES_WITH_JOBS))

    async def enqueue(self, tx: Tx, events: list[RunAfterHooks]) -> None:
        jobs = [
            (
                new_id("job"),
                event.company_id,
                event.target.transaction,
                event.target,
                event.result,
                event.correlation_id,
            )
            for event in events
        ]
        if lanes := set(await tx.values(_ENQUEUE, *zip(*jobs, strict=True))):
            tx.on_commit(lambda: self._lanes.wake(*lanes))

    async def report_not_queued(self, tx: Tx, event: RunAfterHooks) -> None:
        """Tells outbox-sender which hooks are waiting because their event became a dead letter."""
        if numbers := await tx.values(_HOOK_NUMBERS, event.company_id, event.target.transaction):
            report = AfterHooksNotQueued(
                company_id=event.company_id,
                correlation_id=event.correlation_id,
                ref=event.target.ref,
                numbers=numbers,
            )
            await self._events.add(tx, report)

    async def _work_lane(self, lane: Lane) -> None:
        running: dict[str, asyncio.Task[None]] = {}
        try:
            while lane.active:
                for job_id in [job_id for job_id, task in running.items() if task.done()]:
                    running.pop(job_id).result()
                free_slots = MAX_CONCURRENT_JOBS - len(running)
                for job in await self._db.all(AfterJob, _NEXT_JOBS, lane.key, list(running), free_slots):
                    running[job.id] = asyncio.create_task(self._run_job(job, lane))
                    running[job.id].add_done_callback(lambda _: lane.wakeup.set())
                if not running:
                    return
                await lane.pause(POLL_SEC)
            await asyncio.gather(*running.values())
        finally:
            for task in running.values():
                task.cancel()
            await asyncio.gather(*running.values(), return_exceptions=True)

    async def _run_job(self, job: AfterJob, lane: Lane) -> None:
        invocation = HookInvocation(job.company_id, job.target, job.result, job.correlation_id)
        for hook_id in job.hook_ids:
            if not lane.active:
                return
            config = await self._configs.current(job.company_id)
            run = None
            for hook in config.hooks_on("after", job.target.transaction):
                if hook.id == hook_id:
                    script = config.scripts[hook.script_id]
                    run = await self._runner.run(
                        ScriptCode.saved(script, script.time_limit_sec, hook), invocation, config
                    )
            await self._commit.submit(lane.lease, AfterJobProgress(job.id, run))

    async def _store_progress(self, tx: Tx, batch: list[AfterJobProgress]) -> None:
        await tx.execute(_POP_FIRST_HOOK, [progress.job_id for progress in batch])
        await self._execution_store.add(tx, [progress.run for progress in batch if progress.run])
        await self._events.add(tx, *(failure for progress in batch if (failure := _failure_of(progress.run))))


def _failure_of(run: ScriptRun | None) -> AfterHookFailed | None:
    """The event by which outbox-sender tells the admins that an after hook failed."""
    if not run or run.execution.outcome != "failed":
        return None
    execution = run.execution
    return AfterHookFailed(
        company_id=run.company_id,
        correlation_id=execution.correlation_id,
        ref=execution.ref,
        number=execution.hook_number,
        reason=execution.error,
    )
