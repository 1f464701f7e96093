"""Runs one attempt's before hooks in order, and words what they decided together."""

from collections.abc import Awaitable, Callable

from floorline_contracts.base import JsonObject
from floorline_contracts.hooks import SHARED_LIMIT_SEC, HookTarget, Verdict
from hook_runner.hooks.answers import Answer, failed, is_same
from hook_runner.hooks.models import Hook

#: Runs a hook within a number of seconds, and gives its answer and the seconds that it took.
RunHook = Callable[[Hook, HookTarget, float], Awaitable[tuple[Answer, float]]]

_SHARED = f"the before hooks of one write share {SHARED_LIMIT_SEC} s"


async def reach_verdict(hooks: list[Hook], target: HookTarget, run: RunHook) -> Verdict:
    patch: JsonObject = {}
    failures: list[str] = []
    left = float(SHARED_LIMIT_SEC)
    for hook in hooks:
        answer, seconds = failed("it had no time left"), 0.0
        if left > 0:
            patched = target.model_copy(update={"request": target.request | patch})
            answer, seconds = await run(hook, patched, min(hook.time_limit_sec, left))
        was_cut_short = seconds >= left and left < hook.time_limit_sec
        left -= seconds
        if answer.outcome == "stopped":
            return _stop(stop_message(answer), failures)
        if answer.outcome == "failed":
            why = f"{answer.why}; {_SHARED}" if was_cut_short else answer.why
            if hook.required:
                return _stop(
                    f"Not sent to Plex: hook {hook.number} failed, and it is required: {why}", failures
                )
            failures.append(f"Hook {hook.number} failed ({why}); it is advisory")
        patch |= answer.patch or {}
    patch = {name: value for name, value in patch.items() if not is_same(value, target.request[name])}
    changes = [f"A hook changed {', '.join(patch)}."] if patch else []
    return Verdict(patch=patch, notes=changes + [f"{failure}, so this went ahead." for failure in failures])


def stop_message(veto: Answer) -> str:
    return f"Stopped by a hook: {veto.why or 'the hook gave no reason.'}"


def _stop(message: str, failures: list[str]) -> Verdict:
    return Verdict(stopped=message, notes=[f"{failure}." for failure in failures])
