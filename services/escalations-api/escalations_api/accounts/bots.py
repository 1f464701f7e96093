"""Every machine of a line has a bot account, with its role on that line and nowhere else."""

from floorline_contracts.base import new_id
from floorline_contracts.lines import LineDeclared
from floorline_runtime.db.database import Tx
from floorline_runtime.identity.caller import BUILT_IN, Grant

_UPSERT = """
INSERT INTO users (id, company_id, machine_of, name, roles)
SELECT DISTINCT ON (lower(name)) id, $1, $2, name, roles
FROM json_to_recordset($3) AS bot (id text, name text, roles jsonb)
ON CONFLICT (lower(name), company_id, machine_of)
DO UPDATE SET name = excluded.name, roles = excluded.roles, disabled = false
RETURNING id
"""

# Tokens are deleted too, or they would work again for a new machine of the same name.
_DISABLE_OTHERS = """
WITH closed AS (
    UPDATE users SET disabled = true
    WHERE company_id = $1 AND machine_of = $2 AND id <> ALL ($3) AND NOT disabled
    RETURNING id
)
DELETE FROM tokens WHERE user_id IN (SELECT id FROM closed)
"""


async def sync_with_lines(tx: Tx, lines: list[LineDeclared]) -> None:
    for line in lines:
        machine_of = f"{line.site_id}/{line.line_id}"
        bots = [
            {"id": new_id("user"), "name": machine.machine_id, "roles": _grants(machine.role, line)}
            for machine in line.machines
        ]
        bot_ids = await tx.values(_UPSERT, line.company_id, machine_of, bots)
        await tx.execute(_DISABLE_OTHERS, line.company_id, machine_of, bot_ids)


def _grants(role: str, line: LineDeclared) -> list[Grant]:
    """A bot gets no built-in role: a machine whose role is named `quality` must not read everything."""
    return [] if role in BUILT_IN else [Grant(role=role, site_id=line.site_id, line_id=line.line_id)]
