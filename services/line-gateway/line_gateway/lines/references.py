"""Answers the bus call for the names that lines refer to."""

from floorline_contracts.setup_references import DeclaredLines, LineReferences, ReadLineReferences
from floorline_runtime.db.database import Database
from line_gateway.lines.store import Lines


async def read_references(db: Database, lines: Lines, call: ReadLineReferences) -> DeclaredLines:
    return DeclaredLines(
        lines=[
            LineReferences(
                site_id=line.site_id,
                line_id=line.line_id,
                roles=sorted(line.file.all_roles),
                workcenters={
                    each.machine_id: each.workcenter for each in line.file.machines if each.workcenter
                },
            )
            for line in await lines.of_company(db, call.company_id)
        ]
    )
