"""Finds what depends on a script, a secret or a template, and refuses a change that would break it."""

import re
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, select

from floorline_runtime.db.database import Tx
from floorline_runtime.problems import Conflict
from hook_runner.tables import erp_connections, hooks, scripts


@dataclass(frozen=True)
class ScriptUsers:
    hook_numbers: list[int] = field(default_factory=list)
    connection: bool = False

    def __bool__(self) -> bool:
        return bool(self.hook_numbers) or self.connection

    def __str__(self) -> str:
        numbers = self.hook_numbers
        users = [f"hook{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"] if numbers else []
        return " and ".join(users + ["the ERP connection"] * self.connection)


async def users_of(tx: Tx, script_ids: list[str], *hook_conditions: ColumnElement[bool]) -> ScriptUsers:
    numbers = select(hooks.c.number).where(hooks.c.script_id.in_(script_ids), *hook_conditions)
    connections = select(erp_connections.c.company_id).where(erp_connections.c.script_id.in_(script_ids))
    return ScriptUsers(await tx.values(numbers.order_by(hooks.c.number)), bool(await tx.values(connections)))


async def refuse_if_named(tx: Tx, company_id: str, noun: str, name: str, *, read_by: str) -> None:
    """Raises `Conflict` if a script in use has both the call `read_by`, and `name` in quotes."""
    query = select(scripts.c.id, scripts.c.source).where(
        scripts.c.company_id == company_id,
        scripts.c.source.contains(read_by),
        scripts.c.source.contains(name, autoescape=True),
    )
    quoted = re.compile(rf"""(["'`]){re.escape(name)}\1""")
    script_ids = [row["id"] for row in await tx.rows(query) if quoted.search(row["source"])]
    if users := await users_of(tx, script_ids, hooks.c.enabled):
        advice = "" if users.connection else ", or turn the hook off,"
        raise Conflict(
            f"The {noun} {name} is used by {users}. Take it out of the script{advice} first.",
            code=f"{noun}-in-use",
        )
