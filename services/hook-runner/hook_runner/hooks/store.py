"""Adds, changes and reorders hooks, inside a `config_transaction`."""

from sqlalchemy import insert, select, update

from floorline_contracts.base import JsonObject, new_id
from floorline_runtime.db.database import Tx
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict
from hook_runner.domain.config import Hook
from hook_runner.hooks.models import HookChanges, HookMove, NewHook
from hook_runner.records import CompanyRecords
from hook_runner.scripts import store as scripts
from hook_runner.tables import hooks

records = CompanyRecords("hook", hooks, Hook, lambda hook: f"Hook {hook.number}")

_NEXT_NUMBER = """
INSERT INTO hook_numbers AS old (company_id, last_number) VALUES ($1, 1)
ON CONFLICT (company_id) DO UPDATE SET last_number = old.last_number + 1
RETURNING last_number
"""


async def add(tx: Tx, by: Caller, new: NewHook) -> Hook:
    await _check_script(tx, by, new.script_id)
    number = await tx.value(_NEXT_NUMBER, by.company_id)
    values = {"id": new_id("hook"), "company_id": by.company_id, "number": number, **dict(new)}
    position = await _next_position(tx, by.company_id)
    hook = await tx.one(Hook, insert(hooks).values(position=position, **values).returning(hooks))
    await records.check_count(tx, by.company_id)
    await records.audit(tx, by, "added", hook, {"number": number, **new.model_dump()})
    return hook


async def change(tx: Tx, by: Caller, hook_id: str, changes: HookChanges) -> Hook:
    old = await records.read(tx, by.company_id, hook_id)
    new = old.model_copy(update=changes.given())
    if new.enabled or new.script_id != old.script_id:
        await _check_script(tx, by, new.script_id)
    same_list = (new.transaction, new.when) == (old.transaction, old.when)
    position = old.position if same_list else await _next_position(tx, by.company_id)
    await records.audit(tx, by, "changed", old, changes.model_dump(exclude_unset=True))
    return await _update(tx, old, {**changes.given(), "position": position})


async def reorder(tx: Tx, by: Caller, hook_id: str, request: HookMove) -> Hook:
    hook = await records.read(tx, by.company_id, hook_id)
    others = select(hooks).where(
        records.owned_by(by.company_id), hooks.c.transaction == hook.transaction, hooks.c.when == hook.when
    )
    if request.direction == "up":
        others = others.where(hooks.c.position < hook.position).order_by(hooks.c.position.desc())
    else:
        others = others.where(hooks.c.position > hook.position).order_by(hooks.c.position)
    neighbour = await tx.first(Hook, others.limit(1))
    if neighbour is None:
        return hook
    await _update(tx, neighbour, {"position": hook.position})
    await records.audit(tx, by, "displaced", neighbour, {"byHook": hook.number})
    await records.audit(tx, by, "moved", hook, {"direction": request.direction, "past": neighbour.number})
    return await _update(tx, hook, {"position": neighbour.position})


async def _update(tx: Tx, hook: Hook, values: JsonObject) -> Hook:
    return await tx.one(Hook, update(hooks).where(hooks.c.id == hook.id).values(values).returning(hooks))


async def _next_position(tx: Tx, company_id: str) -> int:
    return int(
        await tx.value("SELECT coalesce(max(position), 0) + 1 FROM hooks WHERE company_id = $1", company_id)
    )


async def _check_script(tx: Tx, by: Caller, script_id: str) -> None:
    script = await scripts.read_referenced(tx, by.company_id, script_id)
    scripts.require_function(script.functions, "main", field="scriptId")
    if not script.active:
        raise Conflict(
            f"{script.name} is not active. Make it active, or pick another script.",
            code="script-not-active",
            field="scriptId",
        )
