"""Sends facts to the production log, in the commit of the turn that learned of them."""

from typing import Any

from floorline_contracts.facts import Fact, MachineFact, UnitWorked, Work
from line_gateway.domain.state.line import LineState


def emit_fact(
    line: LineState, kind: type[Fact], unit_id: str, by: str, correlation_id: str | None, **fields: Any
) -> None:
    line.emit(
        kind,
        correlation_id,
        unit_id=unit_id,
        site_id=line.file.site_id,
        line_id=line.file.line_id,
        by=by,
        occurred_at=line.occurred.at,
        clock_wrong=line.occurred.clock_wrong,
        **fields,
    )


def emit_work(line: LineState, unit_id: str, by: str, correlation_id: str | None, work: Work) -> None:
    emit_fact(
        line, UnitWorked, unit_id, by, correlation_id, work=work, operator_role=line.file.roles.operator
    )


def emit_machine_fact(line: LineState, kind: type[MachineFact], machine_id: str, **fields: Any) -> None:
    """It happened at `line.occurred`, unless `fields` gives another time."""
    when = {"occurred_at": line.occurred.at, "clock_wrong": line.occurred.clock_wrong}
    place = {"site_id": line.file.site_id, "line_id": line.file.line_id, "machine_id": machine_id}
    line.emit(kind, **place, **(when | fields))
