"""Turns other services' events into inputs for the lines that they concern. It runs on any replica."""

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
from floorline_contracts.facets import EscalationType, Facet
from floorline_contracts.facts import UnitRejectChanged
from floorline_contracts.keys import LineKey, WriteKey, route_id_in
from floorline_contracts.writes import WriteEvent
from floorline_runtime.bus.events import Events
from floorline_runtime.db.database import Tx
from line_gateway.domain import inputs, units
from line_gateway.domain.inputs import AddressedInput
from line_gateway.domain.machine_alerts import AlertSubject
from line_gateway.domain.routes.bookings import UNSENT
from line_gateway.domain.routes.user_handoffs import refusal_resolution
from line_gateway.input_queue import InputQueue
from line_gateway.lines.store import Lines
from line_gateway.units import store as unit_store

#: The types of escalation with which a user's workflow can give a machine work.
_USER_REQUEST_TYPES = (EscalationType.HANDOFF, EscalationType.MACHINE_COMMAND)


def _is_user_request(escalation: Escalation) -> bool:
    return escalation.type in _USER_REQUEST_TYPES and escalation.parked_by != SYSTEM


def _is_own_resolution(escalation: Escalation) -> bool:
    """Whether the gateway itself resolved a route's handoff. A user's answer has an `outcome`."""
    return (
        (escalation.type, escalation.status) == (EscalationType.HANDOFF, "resolved")
        and escalation.parked_by == SYSTEM
        and escalation.outcome is None
        and escalation.resolved_by in (SYSTEM, escalation.metadata.get(Facet.TO_MACHINE))
    )


def _line_of(company_id: str, escalation: Escalation) -> str:
    site_id, line_id = escalation.metadata.get(Facet.SITE_ID), escalation.metadata.get(Facet.LINE_ID)
    return str(LineKey(company_id, str(site_id), str(line_id)))


def _unit_ids(metadata: JsonObject) -> list[str]:
    units = metadata.get(Facet.UNITS)
    named = (
        [unit.get("unitId") for unit in units if isinstance(unit, dict)] if isinstance(units, list) else []
    )
    return [name for name in named if isinstance(name, str)]


def _ended_input(escalation: Escalation) -> inputs.EscalationEnded:
    return inputs.EscalationEnded(
        escalation.key,
        escalation.type,
        escalation.status,
        escalation.resolved_by,
        escalation.resolution or {},
        _unit_ids(escalation.metadata),
        awaits_outcome=escalation.outcome == "saved",
    )


def _scrap_answer(escalation: Escalation) -> inputs.EscalationEnded:
    """An input finds its route by its key, and the first release's keys for unsent scrap did not name one."""
    ended = _ended_input(escalation)
    if not route_id_in(ended.key):
        ended.key = f"{escalation.metadata.get('routeId')}-{ended.key}"
    return ended


class InputRouter:
    def __init__(self, lines: Lines, input_queue: InputQueue, events: Events) -> None:
        self._lines = lines
        self._input_queue = input_queue
        self._events = events

    async def on_escalations(self, tx: Tx, events: list[EscalationEvent]) -> None:
        requests = [event for event in events if _is_user_request(event.data)]
        # Ended ones are marked first, so that one created and cancelled within this batch is not accepted.
        await _mark_seen(tx, [event.data for event in requests if event.data.status != "pending"])
        offered = [event for event in requests if isinstance(event, EscalationCreated | EscalationReassigned)]
        addressed: list[AddressedInput] = []
        for company_id in {event.company_id for event in offered}:
            escalations = [event.data for event in offered if event.company_id == company_id]
            addressed += await self._accept(tx, company_id, escalations)
        for event in events:
            if line_input := self._input_for(event):
                addressed.append((_line_of(event.company_id, event.data), line_input))
        await self._input_queue.add(tx, *addressed)

    def _input_for(self, event: EscalationEvent) -> inputs.LineInput | None:
        escalation, ended = event.data, event.data.status != "pending"
        if escalation.type == EscalationType.SCRAP_NOT_BOOKED and escalation.parked_by == SYSTEM:
            return _scrap_answer(escalation) if ended and escalation.resolved_by != SYSTEM else None
        if _is_user_request(escalation) or (escalation.parked_by == SYSTEM and route_id_in(escalation.key)):
            if isinstance(event, EscalationReassigned):
                return inputs.RoleChanged(escalation.key, escalation.role)
            return _ended_input(escalation) if ended and not _is_own_resolution(escalation) else None
        return None

    async def on_machine_alert_ended(self, tx: Tx, subject: str, ending: AlertEnded) -> None:
        site_id, line_id, machine_id, cause = AlertSubject.parse(subject)
        answer_key = ending.key if ending.awaits_outcome else None
        ended = inputs.MachineAlertEnded(
            machine_id, cause, ending.resolved_by, ending.at, answer_key, ending.ladder_unfinished
        )
        await self._input_queue.add(tx, (str(LineKey(ending.company_id, site_id, line_id)), ended))

    async def on_open_escalations(self, tx: Tx, company_id: str, escalations: list[Escalation]) -> None:
        """Accepts the user-created escalations in a leader's snapshot, which may predate their line."""
        await self._input_queue.add(
            tx, *await self._accept(tx, company_id, list(filter(_is_user_request, escalations)))
        )

    async def on_writes(self, tx: Tx, events: list[WriteEvent]) -> None:
        """Passes on every state of a scrap write, and the failure of any other write except a status.

        The outcome of a unit's production goes to its record first.
        """
        outcomes = [
            (event.company_id, event.data.unit_id, event.data)
            for event in events
            if event.data.unit_id and units.ends_production(event.data)
        ]
        async with unit_store.locked(tx, [outcome[:2] for outcome in outcomes]) as records:
            queued = [
                each
                for company_id, unit_id, outcome in outcomes
                for each in units.on_production_ended(records[company_id][unit_id], outcome)
            ]
        await self._input_queue.add(
            tx,
            *queued,
            *(
                (
                    str(LineKey(event.company_id, key.site_id, key.line_id)),
                    inputs.WriteChanged(write.model_dump()),
                )
                for event in events
                if (write := event.data).surface in ("escalation", "plc")
                and (key := WriteKey.parse(write.key))
                and (write.surface == "escalation" or (write.state in UNSENT and write.kind != "status"))
            ),
        )

    async def on_rejects(self, tx: Tx, events: list[UnitRejectChanged]) -> None:
        async with unit_store.locked(tx, [(event.company_id, event.unit_id) for event in events]) as records:
            queued = [
                each
                for event in events
                for each in units.on_reject_changed(records[event.company_id][event.unit_id], event)
            ]
        await self._input_queue.add(tx, *queued)

    async def _accept(
        self, tx: Tx, company_id: str, escalations: Sequence[Escalation]
    ) -> list[AddressedInput]:
        """Returns an input for each new user-created escalation.

        One that is for a machine's role and names no declared line is refused.
        """
        lines = {line.id: line.file for line in await self._lines.of_company(tx, company_id)}
        machine_roles = {spec.role for file in lines.values() for spec in file.machines}
        for escalation in escalations:
            if _line_of(company_id, escalation) not in lines and escalation.role in machine_roles:
                reason = (
                    "metadata: siteId and lineId must name a declared line, so that its machine can be found."
                )
                refusal = ResolveEscalation(
                    company_id=company_id,
                    correlation_id=escalation.correlation_id,
                    key=escalation.key,
                    resolution=refusal_resolution(escalation.type, reason),
                )
                await self._events.add(tx, refusal)
        new = await _mark_seen(
            tx, [escalation for escalation in escalations if _line_of(company_id, escalation) in lines]
        )
        listed = {escalation.id: _unit_ids(escalation.metadata) for escalation in new}
        scrapped = await unit_store.scrapped(tx, company_id, set[str]().union(*listed.values()))
        return [
            (
                _line_of(company_id, each),
                inputs.UserEscalationCreated(
                    each.model_dump(), sorted(scrapped.intersection(listed[each.id]))
                ),
            )
            for each in new
        ]


async def _mark_seen(tx: Tx, escalations: list[Escalation]) -> list[Escalation]:
    """Records escalations in `seen_rows`, and returns those that were not there yet."""
    if not escalations:
        return []
    new = set(
        await tx.values(
            "INSERT INTO seen_rows (id) SELECT unnest($1::text[]) ON CONFLICT DO NOTHING RETURNING id",
            [escalation.id for escalation in escalations],
        )
    )
    return list({escalation.id: escalation for escalation in escalations if escalation.id in new}.values())
