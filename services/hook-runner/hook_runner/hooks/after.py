"""Runs after hooks in the background: one write's in order, and several writes' side by side.

A run's execution, its mail and its leaving the queue commit together. So a run that a crash cut short
is made again, and its mail is queued once.
"""

import asyncio
from dataclasses import dataclass

from pydantic import Field

from floorline_contracts.base import JsonObject, Model, new_id
from floorline_contracts.hooks import AfterHooksNotQueued, HookTarget, RunAfterHooks
from floorline_runtime.db.database import Tx
from floorline_runtime.db.group_commit import GroupCommit
from floorline_runtime.db.leases import Lease, LeaseLost, still_held
from floorline_runtime.lanes import POLL_SEC, Lane
from floorline_runtime.runtime import Runtime
from hook_runner.executions.runner import Code, Run, Runner
from hook_runner.executions.store import Journal
from hook_runner.hooks.context import Occasion
from hook_runner.setups import Setups

WRITES_AT_ONCE = 8

_QUEUE = """
INSERT INTO after_jobs (id, company_id, lane, hook_ids, hooked, result, correlation_id)
SELECT id, company_id, lane, hook_ids, hooked, result, correlation_id
FROM unnest($1::text[], $2::text[], $3::text[], $4::json[], $5::json[], $6::text[])
    AS sent (id, company_id, transaction, hooked, result, correlation_id),
LATERAL (
    SELECT sent.company_id || '/' || sent.transaction AS lane, array_agg(id ORDER BY position) AS hook_ids
    FROM hooks
    WHERE (company_id, transaction, "when") = (sent.company_id, sent.transaction, 'after') AND enabled
) AS its_hooks
WHERE hook_ids IS NOT NULL
RETURNING lane
"""

_NUMBERS = """
SELECT number FROM hooks
WHERE (company_id, transaction, "when") = ($1, $2, 'after') AND enabled ORDER BY position
"""

# One step of the index for each lane, however long its backlog is.
_LANES = """
WITH RECURSIVE found (lane) AS (
    SELECT min(lane) FROM after_jobs
    UNION ALL
    SELECT (SELECT min(lane) FROM after_jobs WHERE lane > found.lane) FROM found WHERE lane IS NOT NULL
)
SELECT lane FROM found WHERE lane IS NOT NULL
"""

_NEXT = "SELECT * FROM after_jobs WHERE lane = $1 AND id <> ALL ($2) ORDER BY id LIMIT $3"

_ADVANCE = """
WITH finished AS (DELETE FROM after_jobs WHERE id = ANY ($1) AND cardinality(hook_ids) = 1)
UPDATE after_jobs SET hook_ids = hook_ids[2:] WHERE id = ANY ($1) AND cardinality(hook_ids) > 1
"""


class AfterJob(Model):
    id: str
    company_id: str
    hook_ids: list[str]
    target: HookTarget = Field(alias="hooked")
    result: JsonObject
    correlation_id: str | None


@dataclass(frozen=True)
class Step:
    lease: Lease
    job_id: str
    run: Run | None  # none if the hook has since been turned off or removed


class AfterHooks:
    def __init__(self, runtime: Runtime, setups: Setups, runner: Runner, journal: Journal) -> None:
        self._db = runtime.db
        self._events = runtime.events
        self._setups = setups
        self._runner = runner
        self._journal = journal
        self._commit = GroupCommit(runtime.db, self._record)
        self._lanes = runtime.lanes("after-hooks", self._work, lambda: runtime.db.values(_LANES))

    async def queue(self, tx: Tx, events: list[RunAfterHooks]) -> None:
        jobs = [
            (new_id("job"), e.company_id, e.target.transaction, e.target, e.result, e.correlation_id)
            for e in events
        ]
        if lanes := set(await tx.values(_QUEUE, *zip(*jobs, strict=True))):
            tx.on_commit(lambda: self._lanes.wake(*lanes))

    async def not_queued(self, tx: Tx, event: RunAfterHooks) -> None:
        if numbers := await tx.values(_NUMBERS, event.company_id, event.target.transaction):
            thread = {"company_id": event.company_id, "correlation_id": event.correlation_id}
            await self._events.add(tx, AfterHooksNotQueued(ref=event.target.ref, numbers=numbers, **thread))

    async def _work(self, lane: Lane) -> None:
        running: dict[str, asyncio.Task[None]] = {}
        try:
            while lane.active:
                for job_id in [job_id for job_id, task in running.items() if task.done()]:
                    running.pop(job_id).result()
                room = WRITES_AT_ONCE - len(running)
                for job in await self._db.all(AfterJob, _NEXT, lane.key, list(running), room):
                    running[job.id] = asyncio.create_task(self._run(job, lane))
                    running[job.id].add_done_callback(lambda _: lane.wakeup.set())
                if not running:
                    return
                await lane.pause(POLL_SEC)
            await asyncio.gather(*running.values())
        finally:
            for task in running.values():
                task.cancel()
            await asyncio.gather(*running.values(), return_exceptions=True)

    async def _run(self, job: AfterJob, lane: Lane) -> None:
        occasion = Occasion(job.company_id, job.target, job.result, job.correlation_id)
        for hook_id in job.hook_ids:
            if not lane.active:
                return
            setup, run = await self._setups.current(job.company_id), None
            for hook in setup.hooks_on("after", job.target.transaction):
                if hook.id == hook_id:
                    script = setup.scripts[hook.script_id]
                    run = await self._runner.run(
                        Code.saved(script, script.time_limit_sec, hook), occasion, setup
                    )
            await self._commit.submit(Step(lane.lease, job.id, run))

    async def _record(self, tx: Tx, steps: list[Step]) -> list[Exception | None]:
        held = await still_held(tx, {step.lease for step in steps})
        ours = [step for step in steps if step.lease in held]
        await tx.execute(_ADVANCE, [step.job_id for step in ours])
        await self._journal.add(tx, [step.run for step in ours if step.run])
        return [None if step.lease in held else LeaseLost(step.lease.name) for step in steps]
