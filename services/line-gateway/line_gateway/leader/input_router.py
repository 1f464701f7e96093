"""Turns what the other services say into inputs for the lines that it concerns."""

from collections.abc import Sequence

from floorline_contracts.base import JsonObject
from floorline_contracts.escalations import (
    SYSTEM,
    AlertEnded,
    Escalation,
    EscalationCreated,
    EscalationEvent,
    EscalationReassigned,
    ResolveEscalation,
)
from floorline_contracts.writes import WriteEvent
from floorline_runtime.bus.events import Events
from floorline_runtime.db.database import Tx
from line_gateway.domain import inputs
from line_gateway.domain.routes.bookings import UNSENT, WriteKey
from line_gateway.domain.routes.user_handoffs import refusal
from line_gateway.domain.state.route import route_id_in
from line_gateway.input_queue import Mailbox
from line_gateway.lines.models import line_key
from line_gateway.lines.store import Lines

#: The types of row that a user's workflow can give a machine.
_WORK = ("handoff", "machine-command")

Addressed = tuple[str, inputs.Input]


def is_users_work(row: Escalation) -> bool:
    return row.type in _WORK and row.parked_by != SYSTEM


def _line_of(company_id: str, row: Escalation) -> str:
    return line_key(company_id, row.metadata.get("siteId"), row.metadata.get("lineId"))


def _unit_ids(metadata: JsonObject) -> list[str]:
    units = metadata.get("units")
    named = (
        [unit.get("unitId") for unit in units if isinstance(unit, dict)] if isinstance(units, list) else []
    )
    return [name for name in named if isinstance(name, str)]


def _ending(row: Escalation) -> inputs.RowEnded:
    return inputs.RowEnded(
        row.key, row.type, row.status, row.resolved_by, row.resolution or {}, _unit_ids(row.metadata)
    )


class Intake:
    def __init__(self, lines: Lines, mailbox: Mailbox, events: Events) -> None:
        self._lines = lines
        self._mailbox = mailbox
        self._events = events

    async def on_rows(self, tx: Tx, events: list[EscalationEvent]) -> None:
        work = [event for event in events if is_users_work(event.data)]
        # Endings first, so that a row which was cancelled while we were behind is never taken on.
        await _first_seen(tx, [event.data for event in work if event.data.status != "pending"])
        offered = [event for event in work if isinstance(event, EscalationCreated | EscalationReassigned)]
        addressed: list[Addressed] = []
        for company_id in {event.company_id for event in offered}:
            rows = [event.data for event in offered if event.company_id == company_id]
            addressed += await self._take_on(tx, company_id, rows)
        for event in events:
            if given := self._input_for(event):
                addressed.append((_line_of(event.company_id, event.data), given))
        await self._mailbox.leave(tx, *addressed)

    def _input_for(self, event: EscalationEvent) -> inputs.Input | None:
        row, ended = event.data, event.data.status != "pending"
        if is_users_work(row) or (row.parked_by == SYSTEM and route_id_in(row.key)):
            if isinstance(event, EscalationReassigned):
                return inputs.RowMoved(row.key, row.role)
            return _ending(row) if ended else None
        return None

    async def on_machine_alert_ended(self, tx: Tx, subject: str, ending: AlertEnded) -> None:
        site_id, line_id, machine_id, trouble = subject.split("/", 3)
        ended = inputs.TroubleEnded(machine_id, trouble, ending.resolved_by)
        await self._mailbox.leave(tx, (line_key(ending.company_id, site_id, line_id), ended))

    async def on_read_back(self, tx: Tx, company_id: str, rows: list[Escalation]) -> None:
        """Finds the rows that were parked before their line was declared."""
        await self._mailbox.leave(tx, *await self._take_on(tx, company_id, list(filter(is_users_work, rows))))

    async def on_writes(self, tx: Tx, events: list[WriteEvent]) -> None:
        await self._mailbox.leave(
            tx,
            *(
                (
                    line_key(event.company_id, key.site_id, key.line_id),
                    inputs.WriteChanged(write.model_dump()),
                )
                for event in events
                if (write := event.data).surface in ("escalation", "plc")
                and (key := WriteKey.parse(write.key))
                and (write.surface == "escalation" or (write.state in UNSENT and write.kind != "status"))
            ),
        )

    async def _take_on(self, tx: Tx, company_id: str, rows: Sequence[Escalation]) -> list[Addressed]:
        lines = {line.id: line.file for line in await self._lines.of_company(tx, company_id)}
        machine_roles = {spec.role for file in lines.values() for spec in file.machines}
        for row in rows:
            if _line_of(company_id, row) not in lines and row.role in machine_roles:
                reason = (
                    "metadata: siteId and lineId must name a declared line, so that its machine can be found."
                )
                answer = ResolveEscalation(
                    company_id=company_id,
                    correlation_id=row.correlation_id,
                    key=row.key,
                    resolution=refusal(row.type, reason),
                )
                await self._events.add(tx, answer)
        new = await _first_seen(tx, [row for row in rows if _line_of(company_id, row) in lines])
        return [(_line_of(company_id, row), inputs.RowParked(row.model_dump())) for row in new]


async def _first_seen(tx: Tx, rows: list[Escalation]) -> list[Escalation]:
    if not rows:
        return []
    new = set(
        await tx.values(
            "INSERT INTO seen_rows (id) SELECT unnest($1::text[]) ON CONFLICT DO NOTHING RETURNING id",
            [row.id for row in rows],
        )
    )
    return list({row.id: row for row in rows if row.id in new}.values())
