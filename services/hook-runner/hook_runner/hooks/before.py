"""Answers outbox-sender, which waits with a write: one shared read, the hooks, and one shared commit."""

import asyncio
from collections import Counter
from dataclasses import dataclass
from functools import partial

from floorline_contracts.hooks import HookTarget, RunBeforeHooks, Verdict
from floorline_runtime.db.database import Database, Queries, Record
from floorline_runtime.db.group_commit import Batcher
from floorline_runtime.problems import Unavailable
from hook_runner.executions import store
from hook_runner.executions.runner import Code, Run, Runner
from hook_runner.executions.store import Journal
from hook_runner.hooks.answers import Answer
from hook_runner.hooks.context import Occasion
from hook_runner.hooks.models import Hook
from hook_runner.hooks.verdict import reach_verdict
from hook_runner.setups import Setups

# The broker gives a replica 256 unanswered calls. One company's hung hooks must not hold them all.
MOST_CALLS_OF_A_COMPANY = 200

_KNOWN = """
SELECT (SELECT revision FROM setups WHERE company_id = asked.company_id), (
    SELECT verdict FROM verdicts
    WHERE (company_id, ref, attempt) = (asked.company_id, asked.ref, asked.attempt)
)
FROM unnest($1::text[], $2::text[], $3::int[]) WITH ORDINALITY AS asked (company_id, ref, attempt, place)
ORDER BY place
"""

_STORE = f"""
WITH ran AS ({store.ADD})
INSERT INTO verdicts (company_id, ref, attempt, verdict)
SELECT * FROM unnest($2::text[], $3::text[], $4::int[], $5::json[]) ORDER BY 1, 2, 3
ON CONFLICT DO NOTHING RETURNING company_id, ref, attempt
"""

Attempt = tuple[str, str, int]


@dataclass(frozen=True)
class Decided:
    attempt: Attempt
    verdict: Verdict
    runs: list[Run]


class BeforeHooks:
    def __init__(self, db: Database, setups: Setups, runner: Runner, journal: Journal) -> None:
        self._db = db
        self._setups = setups
        self._runner = runner
        self._journal = journal
        self._known = Batcher(partial(_known, db))
        self._commit = Batcher(self._store)
        self._deciding: dict[Attempt, asyncio.Task[Verdict]] = {}
        self._calls: Counter[str] = Counter()

    async def answer(self, call: RunBeforeHooks) -> Verdict:
        if self._calls[call.company_id] >= MOST_CALLS_OF_A_COMPANY:
            raise Unavailable(
                f"{MOST_CALLS_OF_A_COMPANY} of the company's writes are already in their hooks."
            )
        attempt = (call.company_id, call.target.ref, call.target.attempt)
        if attempt not in self._deciding:
            self._deciding[attempt] = asyncio.create_task(self._decide(attempt, call))
            self._deciding[attempt].add_done_callback(lambda _: self._deciding.pop(attempt))
        self._calls[call.company_id] += 1
        try:
            return await self._deciding[attempt]
        finally:
            self._calls[call.company_id] -= 1

    async def _decide(self, attempt: Attempt, call: RunBeforeHooks) -> Verdict:
        known = await self._known.submit(attempt)
        if known["revision"] is None:
            return Verdict()
        if known["verdict"] is not None:
            return Verdict.model_validate(known["verdict"])
        setup = await self._setups.at(call.company_id, known["revision"])
        hooks = setup.hooks_on("before", call.target.transaction)
        if not hooks:
            return Verdict()
        runs: list[Run] = []

        async def run(hook: Hook, target: HookTarget, limit_sec: float) -> tuple[Answer, float]:
            code = Code.saved(setup.scripts[hook.script_id], limit_sec, hook)
            occasion = Occasion(call.company_id, target, correlation_id=call.correlation_id)
            runs.append(await self._runner.run(code, occasion, setup))
            return runs[-1].answer, runs[-1].seconds

        verdict = await reach_verdict(hooks, call.target, run)
        return await self._commit.submit(Decided(attempt, verdict, runs))

    async def _store(self, decided: list[Decided]) -> list[Verdict]:
        """Where another replica was first, its verdict and its mail stand. Our runs still happened."""
        if any(run.letters for each in decided for run in each.runs):
            async with self._db.transaction() as tx:
                won = await _add(tx, decided)
                await self._journal.queue_mail(tx, [r for d in decided if d.attempt in won for r in d.runs])
        else:
            won = await _add(self._db, decided)  # a write waits, and a transaction is two more round trips
        return [d.verdict if d.attempt in won else await _stored(self._db, d.attempt) for d in decided]


async def _add(db: Queries, decided: list[Decided]) -> set[tuple[object, ...]]:
    executions = store.executions_of([run for each in decided for run in each.runs])
    columns = zip(*((*each.attempt, each.verdict) for each in decided), strict=True)
    return {tuple(row) for row in await db.rows(_STORE, executions, *columns)}


async def _known(db: Queries, attempts: list[Attempt]) -> list[Record]:
    return await db.rows(_KNOWN, *zip(*attempts, strict=True))


async def _stored(db: Queries, attempt: Attempt) -> Verdict:
    [known] = await _known(db, [attempt])
    return Verdict.model_validate(known["verdict"])
