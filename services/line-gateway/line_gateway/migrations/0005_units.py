"""Adds the table of units, and fills it from the stored routes."""

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0005"
down_revision = "0004"

_PAGE = 500

# Routes come oldest first. A unit that was on several belongs to the last, unless an earlier one still has it
# or has scrapped it. A user-created route is never a unit's own, but its results count.
_TAKES_OVER = """(
    excluded.status = 'running'
    OR (excluded.status IS NOT NULL AND coalesce(unit.status, '') NOT IN ('running', 'scrapped'))
)"""
_MERGE = f"""
INSERT INTO units AS unit
SELECT * FROM json_populate_recordset(NULL::units, CAST(CAST(:records AS text) AS json))
ON CONFLICT (company_id, unit_id) DO UPDATE
SET line = CASE WHEN {_TAKES_OVER} THEN excluded.line ELSE unit.line END,
    route_id = CASE WHEN {_TAKES_OVER} THEN excluded.route_id ELSE unit.route_id END,
    status = CASE WHEN {_TAKES_OVER} THEN excluded.status ELSE unit.status END,
    quantity = CASE WHEN {_TAKES_OVER} THEN excluded.quantity ELSE unit.quantity END,
    container = CASE WHEN {_TAKES_OVER} THEN coalesce(excluded.container, unit.container)
        ELSE unit.container END,
    rejected = unit.rejected OR excluded.rejected,
    last_machine = coalesce(excluded.last_machine, unit.last_machine),
    last_workcenter = coalesce(excluded.last_workcenter, unit.last_workcenter),
    booked = ARRAY(SELECT DISTINCT unnest(unit.booked || excluded.booked))
"""


def upgrade() -> None:
    names = postgresql.ARRAY(sa.Text())
    op.create_table(
        "units",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("unit_id", sa.Text(collation="C"), nullable=False),
        sa.Column("line", sa.Text(collation="C")),
        sa.Column("route_id", sa.Text(collation="C")),
        sa.Column("status", sa.Text()),
        sa.Column("rejected", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("quantity", sa.Numeric()),
        sa.Column("container", sa.Text()),
        sa.Column("named_by", sa.Text(collation="C")),
        sa.Column("last_machine", sa.Text()),
        sa.Column("last_workcenter", sa.Text()),
        sa.Column("booked", names, server_default="{}", nullable=False),
        sa.Column("in_flight", names, server_default="{}", nullable=False),
        sa.Column("scrap_waits", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.PrimaryKeyConstraint("company_id", "unit_id", name=op.f("units_pkey")),
    )
    connection = op.get_bind()
    machines = {
        (line, machine_id): json.loads(state)
        for line, machine_id, state in connection.execute(
            sa.text("SELECT line, machine_id, state::text FROM machines")
        )
    }
    page = sa.text(
        "SELECT id, company_id, line, user_created, state::text AS state FROM routes"
        " WHERE id > :after ORDER BY id LIMIT :size"
    )
    after = ""
    while routes := connection.execute(page, {"after": after, "size": _PAGE}).all():
        for records in _without_repeats([record for row in routes for record in _records(row, machines)]):
            connection.execute(sa.text(_MERGE), {"records": json.dumps(records, default=str)})
        after = routes[-1].id


def _records(row: sa.Row[Any], machines: dict[tuple[str, str], dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """What one route says about each of its units. It reads documents of versions 1 and 2."""
    route = json.loads(row.state, parse_float=Decimal)
    records: dict[str, dict[str, Any]] = {}
    for unit_id, unit in route["units"].items():
        records[unit_id] = {"company_id": row.company_id, "unit_id": unit_id, "rejected": False}
        records[unit_id] |= {"booked": [], "in_flight": [], "scrap_waits": False}
        if not row.user_created:
            status = unit.get("status", "moving")
            records[unit_id] |= {
                "line": row.line,
                "route_id": row.id,
                "status": "running" if status in ("moving", "waiting") else status,
                "quantity": unit.get("quantity", 1),
                "container": unit.get("container"),
            }
    for hop in route.get("hops", ()):
        machine = {} if hop.get("by_hand") else machines.get((row.line, hop["station"]), {})
        for unit_id, hop_unit in hop.get("parts", hop.get("units", {})).items():
            if not (trace := hop_unit.get("trace")):
                continue
            record = records[unit_id]
            record["rejected"] |= trace["result"] == "reject"
            if workcenter := machine.get("workcenter"):
                record |= {"last_machine": hop["station"], "last_workcenter": workcenter}
                was_booked = machine.get("books_production") and trace["result"] == "ok"
                if was_booked and workcenter not in record["booked"]:
                    record["booked"].append(workcenter)
    yield from records.values()


def _without_repeats(records: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    """Splits records into runs in which no unit comes twice, since a statement updates a row only once."""
    run: dict[tuple[str, str], dict[str, Any]] = {}
    for record in records:
        key = record["company_id"], record["unit_id"]
        if key in run:
            yield list(run.values())
            run = {}
        run[key] = record
    if run:
        yield list(run.values())
