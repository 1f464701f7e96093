"""Adds, changes and removes scripts, and keeps every version of their source."""

from sqlalchemy import func, insert, update

from floorline_contracts.base import new_id
from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict, Invalid, NotFound
from hook_runner.domain.config import Script, ScriptFunction
from hook_runner.records import CompanyRecords
from hook_runner.scripts.models import NewScript, ScriptChanges
from hook_runner.tables import hooks, script_versions, scripts
from hook_runner.usage import ScriptUsers, users_of

records = CompanyRecords("script", scripts, Script, lambda script: script.name)


async def add(tx: Tx, by: Caller, new: NewScript, functions: list[ScriptFunction]) -> Script:
    values = {"id": new_id("script"), "company_id": by.company_id, "version": 1, **dict(new)}
    script = await tx.one(Script, insert(scripts).values(functions=functions, **values).returning(scripts))
    await _add_version(tx, by, script)
    await records.audit(tx, by, "added", script, new.model_dump(exclude={"source"}))
    return script


async def change(
    tx: Tx, by: Caller, script_id: str, changes: ScriptChanges, functions: list[ScriptFunction] | None
) -> Script:
    """`functions` are those of the new source, if there is one."""
    old = await records.read(tx, by.company_id, script_id)
    if changes.active is False:
        users = await users_of(tx, [old.id], hooks.c.enabled)
        _refuse_if_used(old, users, "Turn {it} off, or give {it} another script, first.")
    if functions:
        await _check_keeps_functions(tx, old, functions)
    version = old.version + (changes.source not in (None, old.source))
    values = {
        **changes.given(),
        "functions": functions or old.functions,
        "version": version,
        "updated_at": func.now(),
    }
    script = await tx.one(
        Script, update(scripts).where(scripts.c.id == old.id).values(values).returning(scripts)
    )
    if version != old.version:
        await _add_version(tx, by, script)
    audited = {**changes.model_dump(exclude_unset=True, exclude={"source"}), "version": version}
    await records.audit(tx, by, "changed", script, audited)
    return script


async def remove(tx: Tx, by: Caller, script_id: str) -> Script:
    script = await records.read(tx, by.company_id, script_id)
    _refuse_if_used(
        script, await users_of(tx, [script.id]), "Remove {it}, or give {it} another script, first."
    )
    return await records.remove(tx, by, script_id)


async def read_referenced(db: Queries, company_id: str, script_id: str) -> Script:
    """Reads the script that a request body names. A missing one is a 422 on `scriptId`, not a 404."""
    try:
        return await records.read(db, company_id, script_id)
    except NotFound as missing:
        raise Invalid(f"{missing.detail} Save it first.", code="unknown-script", field="scriptId") from None


def require_function(declared: list[ScriptFunction], name: ScriptFunction, *, field: str) -> None:
    if name not in declared:
        raise Invalid(
            f"The script has no {name}. Declare it at the top level: function {name}(context) {{ … }}",
            code="bad-script",
            field=field,
        )


async def _add_version(tx: Tx, by: Caller, script: Script) -> None:
    await tx.execute(
        insert(script_versions).values(
            script_id=script.id,
            version=script.version,
            company_id=by.company_id,
            source=script.source,
            saved_by=by.name,
        )
    )


def _refuse_if_used(script: Script, users: ScriptUsers, hook_advice: str) -> None:
    """Raises `Conflict` if the script has users, so that a hook and the connection can always run."""
    if users:
        advice = hook_advice.format(it="it" if len(users.hook_numbers) == 1 else "them")
        if users.connection:
            advice = "Give the connection another script first."
        raise Conflict(f"{script.name} is used by {users}. {advice}", code="script-in-use")


async def _check_keeps_functions(tx: Tx, script: Script, functions: list[ScriptFunction]) -> None:
    users = await users_of(tx, [script.id])
    needs = {"main": ScriptUsers(users.hook_numbers), "book": ScriptUsers(connection=users.connection)}
    for name, needed_by in needs.items():
        if needed_by and name not in functions:
            raise Invalid(
                f"The script has no {name}, and is used by {needed_by}.", code="bad-script", field="source"
            )
