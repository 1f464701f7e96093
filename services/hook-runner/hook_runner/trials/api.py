"""The endpoints under /api/hooks that test a hook or run a trial."""

from fastapi import APIRouter

from floorline_runtime.db.database import Database
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.routing import api_router
from floorline_runtime.identity.caller import Caller
from hook_runner.domain.config import Hook
from hook_runner.executions.runner import ScriptCode
from hook_runner.hooks import store as hooks
from hook_runner.sandbox.pool import SandboxPool
from hook_runner.scripts import store as scripts
from hook_runner.trials.models import Draft, DraftTrial, HookTest, Last, Trial
from hook_runner.trials.tester import HookTester


def routes(db: Database, pool: SandboxPool, tester: HookTester) -> APIRouter:
    api = api_router("Trying a hook")

    async def load_code(caller: Caller, hook: Hook | Draft) -> ScriptCode:
        before = hook.when == "before"
        if isinstance(hook, Draft) and hook.source is not None:
            scripts.require_function(await pool.check(hook.source, caller.company_id), "main", field="source")
            return ScriptCode(hook.source, hook.time_limit_sec if before else hook.script_time_limit_sec)
        script = await scripts.read_referenced(db, caller.company_id, hook.script_id or "")
        scripts.require_function(script.functions, "main", field="scriptId")
        limit_sec = hook.time_limit_sec if before else script.time_limit_sec
        return ScriptCode.saved(script, limit_sec, hook if isinstance(hook, Hook) else None)

    @api.post("/api/hooks/test")
    async def test_draft(caller: Admin, body: Draft) -> HookTest:
        """Tests a hook that is not saved, with the time limit given here."""
        return await tester.test(caller, await load_code(caller, body), body.when, body.transaction)

    @api.post("/api/hooks/{hook_id}/test")
    async def test_hook(caller: Admin, hook_id: str) -> HookTest:
        """Runs the hook once, on or off, on the latest write or move of its kind, or else on a sample.

        Nothing is booked, but the script's own mail and calls are real unless it checks `context.test`.
        """
        hook = await hooks.records.read(db, caller.company_id, hook_id)
        return await tester.test(caller, await load_code(caller, hook), hook.when, hook.transaction)

    @api.post("/api/hooks/trial")
    async def try_draft_on_history(caller: Admin, body: DraftTrial) -> Trial:
        """Reports which of the last real writes a draft would have stopped, changed or failed on.

        Its mail and HTTP calls are recorded and not made. Every call gets a 200 with the body `{}`.
        """
        return await tester.trial(
            caller, await load_code(caller, body), body.when, body.transaction, body.last
        )

    @api.post("/api/hooks/{hook_id}/trial")
    async def try_hook_on_history(caller: Admin, hook_id: str, body: Last) -> Trial:
        """The same trial for a saved hook, on or off."""
        hook = await hooks.records.read(db, caller.company_id, hook_id)
        return await tester.trial(
            caller, await load_code(caller, hook), hook.when, hook.transaction, body.last
        )

    return api
