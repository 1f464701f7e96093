"""What a before hook's return value means."""

from dataclasses import dataclass
from decimal import Context, Decimal
from typing import Any, Literal

from pydantic import ValidationError

from floorline_contracts.base import JsonObject, explain
from floorline_contracts.exact_json import dumps
from floorline_contracts.hooks import HookTarget
from floorline_contracts.writes import REQUESTS

#: `done` is an after hook that did not fail.
Outcome = Literal["go_ahead", "changed", "stopped", "failed", "done"]

_KINDS = {str: "text", int: "a number", Decimal: "a number", bool: "true or false", list: "a list"}
_DIGITS_OF_A_DOUBLE = Context(prec=15)
_PLACES_OF_A_QUANTITY = 9


@dataclass(frozen=True)
class Answer:
    outcome: Outcome
    patch: JsonObject | None = None  # only the fields that it changed
    why: str | None = None  # the veto's reason, or the failure


def failed(why: str) -> Answer:
    return Answer("failed", why=why)


def read_answer(output: Any, target: HookTarget) -> Answer:
    if output is None:
        return Answer("go_ahead")
    if not isinstance(output, dict):
        return failed(f"it returned {_KINDS[type(output)]}, not an object")
    if output.get("veto") not in (None, False, ""):  # as JavaScript would judge it
        reason = output.get("reason") or ""
        return Answer("stopped", why=(reason if isinstance(reason, str) else dumps(reason).decode()).strip())
    patch = output.get("patch")
    if patch is None or patch == {}:
        return Answer("go_ahead")
    if not isinstance(patch, dict):
        return failed(f"its patch is {_KINDS[type(patch)]}, not an object")
    return _read_patch(patch, target)


def _read_patch(patch: JsonObject, target: HookTarget) -> Answer:
    if target.transaction == "shop_floor.master_unit_build":
        return failed("it returned a change, and building a master unit can be stopped but not changed")
    if not target.changeable:
        return failed(
            "it returned a change, and a write that a person approved can be stopped but not changed"
        )
    if unknown := [name for name in patch if name not in target.request]:
        return failed(
            f"its patch names {', '.join(unknown)}, which the request does not have."
            f" It has {', '.join(target.request)}"
        )
    changed = {name: _tidy(new) for name, new in patch.items() if not is_same(new, target.request[name])}
    return Answer("changed", changed) if changed else Answer("go_ahead")


def is_same(new: object, old: object) -> bool:
    """A number that only went through a double and back is unchanged, and keeps its exact digits."""
    if isinstance(new, int | Decimal) and isinstance(old, int | Decimal):
        return not isinstance(new, bool) and float(new) == float(old)
    return new == old


def _tidy(value: object) -> object:
    """3 * 1.1 is 3.3000000000000003 in JavaScript, and 3.3 to whoever wrote it."""
    if isinstance(value, Decimal) and int(value.as_tuple().exponent) < -_PLACES_OF_A_QUANTITY:
        return Decimal(f"{value.normalize(_DIGITS_OF_A_DOUBLE):f}")
    return value


def checked(answer: Answer, target: HookTarget) -> Answer:
    """For a test or a trial. On a real send, outbox-sender checks the request after all the hooks."""
    if answer.patch:
        [valid] = (model for kind, model in REQUESTS.items() if target.transaction == f"shop_floor.{kind}")
        try:
            valid.model_validate(target.request | answer.patch, by_name=False)
        except ValidationError as error:
            return failed(f"its change would leave the request invalid: {explain(error)}")
    return answer
