"""Interprets a before hook's return value: go ahead, change the request, or stop it."""

from dataclasses import dataclass
from decimal import Context, Decimal
from typing import Any, Literal

from pydantic import ValidationError

from floorline_contracts.base import JsonObject, explain
from floorline_contracts.exact_json import dumps
from floorline_contracts.hooks import HookTarget
from floorline_contracts.writes import REQUESTS

#: `done` is an after hook that did not fail.
HookOutcome = Literal["go_ahead", "changed", "stopped", "failed", "done"]

_TYPE_NAMES = {str: "text", int: "a number", Decimal: "a number", bool: "true or false", list: "a list"}
_DOUBLE_PRECISION = Context(prec=15)
_MAX_QUANTITY_PLACES = 9


@dataclass(frozen=True)
class HookResult:
    outcome: HookOutcome
    patch: JsonObject | None = None  # only the fields that it changed
    reason: str | None = None  # the veto's reason, or the failure's message


def failed(reason: str) -> HookResult:
    return HookResult("failed", reason=reason)


def read_hook_result(output: Any, target: HookTarget) -> HookResult:
    if output is None:
        return HookResult("go_ahead")
    if not isinstance(output, dict):
        return failed(f"it returned {_TYPE_NAMES[type(output)]}, not an object")
    if output.get("veto") not in (None, False, ""):  # truthy in JavaScript, where [] and {} are too
        reason = output.get("reason") or ""
        return HookResult(
            "stopped", reason=(reason if isinstance(reason, str) else dumps(reason).decode()).strip()
        )
    patch = output.get("patch")
    if patch is None or patch == {}:
        return HookResult("go_ahead")
    if not isinstance(patch, dict):
        return failed(f"its patch is {_TYPE_NAMES[type(patch)]}, not an object")
    return _read_patch(patch, target)


def _read_patch(patch: JsonObject, target: HookTarget) -> HookResult:
    if target.transaction == "shop_floor.master_unit_build":
        return failed("it returned a change, and building a master unit can be stopped but not changed")
    if unknown := [name for name in patch if name not in target.request]:
        return failed(
            f"its patch names {', '.join(unknown)}, which the request does not have."
            f" It has {', '.join(target.request)}"
        )
    changed = {
        name: _round_float_error(new) for name, new in patch.items() if not is_same(new, target.request[name])
    }
    if changed and not target.changeable:
        return failed(
            "it returned a change, and a write that a person approved can be stopped but not changed"
        )
    return HookResult("changed", changed) if changed else HookResult("go_ahead")


def is_same(new: object, old: object) -> bool:
    """Compares numbers as doubles, so that one which a script only passed through keeps its exact digits."""
    if isinstance(new, int | Decimal) and isinstance(old, int | Decimal):
        return not isinstance(new, bool) and float(new) == float(old)
    return new == old


def _round_float_error(value: object) -> object:
    """Rounds away floating-point error: JavaScript makes 3.3000000000000003 of 3 * 1.1."""
    if isinstance(value, Decimal) and int(value.as_tuple().exponent) < -_MAX_QUANTITY_PLACES:
        return Decimal(f"{value.normalize(_DOUBLE_PRECISION):f}")
    return value


def validate_patch(result: HookResult, target: HookTarget) -> HookResult:
    """Turns the result into a failure if its patch would make the request invalid.

    Only tests and trials use this. On a real send, outbox-sender validates the request after all the hooks.
    """
    if result.patch:
        [request_model] = (
            model for kind, model in REQUESTS.items() if target.transaction == f"shop_floor.{kind}"
        )
        try:
            request_model.model_validate(target.request | result.patch, by_name=False)
        except ValidationError as error:
            return failed(f"its change would leave the request invalid: {explain(error)}")
    return result
