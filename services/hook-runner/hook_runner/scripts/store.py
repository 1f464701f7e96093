"""Adds, changes and removes scripts, and keeps every version of their source."""

from sqlalchemy import ColumnElement, func, insert, select, update

from floorline_contracts.base import new_id
from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict, Invalid, NotFound
from hook_runner.domain.config import Script
from hook_runner.records import CompanyRecords
from hook_runner.scripts.models import NewScript, ScriptChanges
from hook_runner.tables import hooks, script_versions, scripts

records = CompanyRecords("script", scripts, Script)


async def add(tx: Tx, by: Caller, new: NewScript) -> Script:
    values = {"id": new_id("script"), "company_id": by.company_id, "version": 1, **dict(new)}
    script = await tx.one(Script, insert(scripts).values(values).returning(scripts))
    await _add_version(tx, by, script)
    await records.audit(tx, by, "added", script.id, new.model_dump(exclude={"source"}))
    return script


async def change(tx: Tx, by: Caller, script_id: str, changes: ScriptChanges) -> Script:
    old = await records.read(tx, by.company_id, script_id)
    if changes.active is False:
        await _refuse_if_used(tx, old, "Turn {it} off, or give {it} another script, first.", hooks.c.enabled)
    version = old.version + (changes.source not in (None, old.source))
    values = {**changes.given(), "version": version, "updated_at": func.now()}
    script = await tx.one(
        Script, update(scripts).where(scripts.c.id == old.id).values(values).returning(scripts)
    )
    if version != old.version:
        await _add_version(tx, by, script)
    audited = {**changes.model_dump(exclude_unset=True, exclude={"source"}), "version": version}
    await records.audit(tx, by, "changed", script.id, audited)
    return script


async def remove(tx: Tx, by: Caller, script_id: str) -> Script:
    script = await records.read(tx, by.company_id, script_id)
    await _refuse_if_used(tx, script, "Remove {it}, or give {it} another script, first.")
    return await records.remove(tx, by, script_id)


async def read_referenced(db: Queries, company_id: str, script_id: str) -> Script:
    """Reads the script that a request body names. A missing one is a 422 on `scriptId`, not a 404."""
    try:
        return await records.read(db, company_id, script_id)
    except NotFound as missing:
        raise Invalid(f"{missing.detail} Save it first.", code="unknown-script", field="scriptId") from None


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


async def _refuse_if_used(tx: Tx, script: Script, advice: str, *hook_conditions: ColumnElement[bool]) -> None:
    """Raises `Conflict` if a matching hook uses the script, so that an enabled hook can always run."""
    query = (
        select(hooks.c.number)
        .where(hooks.c.script_id == script.id, *hook_conditions)
        .order_by(hooks.c.number)
    )
    if numbers := await tx.values(query):
        users, it = ("hook", "it") if len(numbers) == 1 else ("hooks", "them")
        raise Conflict(
            f"{script.name} is used by {users} {', '.join(map(str, numbers))}. {advice.format(it=it)}",
            code="script-in-use",
        )
