"""Combines the results of one attempt's before hooks, taken in order, into its verdict."""

from collections.abc import Awaitable, Callable

from floorline_contracts.base import JsonObject
from floorline_contracts.hooks import SHARED_LIMIT_SEC, HookTarget, Verdict
from hook_runner.domain.config import Hook
from hook_runner.domain.hook_results import HookResult, failed, is_same

#: Runs a hook within a number of seconds, and returns its result and the seconds that it took.
RunHook = Callable[[Hook, HookTarget, float], Awaitable[tuple[HookResult, float]]]

_SHARED_LIMIT_NOTE = f"the before hooks of one write share {SHARED_LIMIT_SEC} s"


async def reach_verdict(hooks: list[Hook], target: HookTarget, run_hook: RunHook) -> Verdict:
    patch: JsonObject = {}
    failures: list[str] = []
    seconds_left = float(SHARED_LIMIT_SEC)
    for hook in hooks:
        result, seconds = failed("it had no time left"), 0.0
        if seconds_left > 0:
            patched = target.model_copy(update={"request": target.request | patch})
            result, seconds = await run_hook(hook, patched, min(hook.time_limit_sec, seconds_left))
        was_cut_short = seconds >= seconds_left and seconds_left < hook.time_limit_sec
        seconds_left -= seconds
        if result.outcome == "stopped":
            return _stop_verdict(stop_message(result), failures)
        if result.outcome == "failed":
            reason = f"{result.reason}; {_SHARED_LIMIT_NOTE}" if was_cut_short else result.reason
            if hook.required:
                failure = f"hook {hook.number} failed, and it is required: {reason}"
                return _stop_verdict(f"Not sent to {target.erp_name}: {failure}", failures)
            failures.append(f"Hook {hook.number} failed ({reason}); it is advisory")
        patch |= result.patch or {}
    patch = {name: value for name, value in patch.items() if not is_same(value, target.request[name])}
    changes = [f"A hook changed {', '.join(patch)}."] if patch else []
    return Verdict(patch=patch, notes=changes + [f"{failure}, so this went ahead." for failure in failures])


def stop_message(veto: HookResult) -> str:
    return f"Stopped by a hook: {veto.reason or 'the hook gave no reason.'}"


def _stop_verdict(message: str, failures: list[str]) -> Verdict:
    return Verdict(stopped=message, notes=[f"{failure}." for failure in failures])
