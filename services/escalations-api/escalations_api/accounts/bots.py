"""Every machine of a line has a bot account, with its role on that line and nowhere else."""

from floorline_contracts.base import new_id
from floorline_contracts.lines import LineDeclared
from floorline_runtime.db.database import Tx
from floorline_runtime.identity.caller import BUILT_IN, Grant

_OPEN = """
INSERT INTO users (id, company_id, machine_of, name, roles)
SELECT DISTINCT ON (lower(name)) id, $1, $2, name, roles
FROM json_to_recordset($3) AS bot (id text, name text, roles jsonb)
ON CONFLICT (lower(name), company_id, machine_of)
DO UPDATE SET name = excluded.name, roles = excluded.roles, disabled = false
RETURNING id
"""

# Its tokens go too, or they would come back to life for a new machine of the same name.
_CLOSE_OTHERS = """
WITH closed AS (
    UPDATE users SET disabled = true
    WHERE company_id = $1 AND machine_of = $2 AND id <> ALL ($3) AND NOT disabled
    RETURNING id
)
DELETE FROM tokens WHERE user_id IN (SELECT id FROM closed)
"""


async def declare(tx: Tx, lines: list[LineDeclared]) -> None:
    for line in lines:
        place = f"{line.site_id}/{line.line_id}"
        bots = [
            {"id": new_id("user"), "name": machine.machine_id, "roles": _grants(machine.role, line)}
            for machine in line.machines
        ]
        opened = await tx.values(_OPEN, line.company_id, place, bots)
        await tx.execute(_CLOSE_OTHERS, line.company_id, place, opened)


def _grants(role: str, line: LineDeclared) -> list[Grant]:
    """An inspection cell whose role is named `quality` must not get to read every row."""
    return [] if role in BUILT_IN else [Grant(role=role, site_id=line.site_id, line_id=line.line_id)]
