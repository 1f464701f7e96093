"""Passes each change of a hold to every line of its company, and reports when all have committed it."""

from collections import defaultdict
from collections.abc import Collection

from floorline_contracts.escalations import CreateEscalation, NewEscalation
from floorline_contracts.facets import EscalationType, Facet
from floorline_contracts.holds import BY_SEVERITY, HoldApplied, HoldChange, UnitsHeld, UnitsReleased
from floorline_contracts.phrases import phrase
from floorline_runtime.bus.events import Events
from floorline_runtime.db.database import Record, Tx
from floorline_runtime.erp_names import read_erp_name
from floorline_runtime.identity.caller import QUALITY
from line_gateway.domain import units
from line_gateway.domain.forms import NOTE_FORM
from line_gateway.domain.inputs import HoldChanged, HoldDecided, HoldDecision
from line_gateway.domain.routes.escalations import unit_list
from line_gateway.domain.state.holds import HeldNames
from line_gateway.domain.state.line import LineState, TurnChanges
from line_gateway.holds import store
from line_gateway.input_queue import InputQueue
from line_gateway.units import store as unit_store

_SAVE_HOLD = """
INSERT INTO holds AS hold (id, company_id, revision, missing, lot, reason)
VALUES ($1, $2, $3, ARRAY(SELECT generate_series(1, $3::int - 1)), $4, $5)
ON CONFLICT (id) DO UPDATE
SET revision = greatest(hold.revision, $3),
    missing = array_remove(hold.missing, $3) || ARRAY(SELECT generate_series(hold.revision + 1, $3 - 1)),
    lot = coalesce(hold.lot, $4), reason = coalesce(nullif($5, ''), hold.reason)
RETURNING *
"""

_END_HOLD = "UPDATE holds SET decision = $2, note = $3, ended_by = $4 WHERE id = $1"

# Leaves out a unit that a later revision has released, as it may have if this one was a dead letter.
_SAVE_UNITS = """
INSERT INTO held_units AS old (hold_id, company_id, unit_id, containers, packages, names)
SELECT $1, $2, unit_id, containers, packages, ARRAY[unit_id] || containers || packages
FROM json_to_recordset($3) AS new (unit_id text, containers text[], packages text[])
ON CONFLICT (hold_id, unit_id) DO UPDATE
SET containers = excluded.containers, packages = excluded.packages, names = excluded.names,
    decision = NULL, released_in = NULL, carried_out = false
WHERE old.released_in IS NULL OR old.released_in < $4
RETURNING unit_id
"""

_ADD_UNITS = """
INSERT INTO held_units (hold_id, company_id, unit_id, names)
SELECT $1, $2, unit_id, ARRAY[unit_id] FROM unnest($3::text[]) AS unit_id ON CONFLICT DO NOTHING
"""

_HOLD_AGAIN = """
UPDATE held_units SET decision = NULL, released_in = NULL, carried_out = false
WHERE hold_id = $1 AND unit_id = ANY($2) AND decision <> 'scrap'
"""

_RELEASE = """
UPDATE held_units SET decision = $4, released_in = $5
WHERE hold_id = $1 AND released_in IS NULL AND (unit_id = ANY($2) OR $3) RETURNING unit_id
"""

_UNSETTLED = """
SELECT unit_id, array_agg(decision) AS decisions FROM held_units
WHERE company_id = $1 AND unit_id = ANY($2) AND NOT carried_out
GROUP BY unit_id HAVING bool_and(released_in IS NOT NULL) ORDER BY unit_id
"""

_CARRY_OUT = """
UPDATE held_units SET carried_out = true, decision = final.decision
FROM unnest($2::text[], $3::text[]) AS final (unit_id, decision)
WHERE company_id = $1 AND held_units.unit_id = final.unit_id AND NOT carried_out
"""

_AWAIT_LINES = """
WITH led AS (SELECT id FROM lines WHERE company_id = $1 AND (state <> 'removed' OR id = ANY($4))),
added AS (
    INSERT INTO pending_holds (hold_id, revision, line) SELECT $2, $3, id FROM led ON CONFLICT DO NOTHING
)
SELECT id FROM led
"""

_LINES_APPLIED = """
DELETE FROM pending_holds
WHERE (hold_id, revision, line) IN (SELECT * FROM unnest($1::text[], $2::int[], $3::text[]))
"""

_APPLIED_REVISIONS = """
SELECT id, company_id, least(
    revision,
    (SELECT min(skipped) - 1 FROM unnest(missing) AS skipped),
    (SELECT min(revision) - 1 FROM pending_holds WHERE hold_id = holds.id)
) AS revision
FROM holds WHERE id = ANY($1)
"""

#: By line's key: what its routes must do with released units.
_Decisions = dict[str, list[HoldDecision]]


class HoldEnforcer:
    def __init__(self, events: Events, input_queue: InputQueue) -> None:
        self._events = events
        self._input_queue = input_queue

    async def on_changes(self, tx: Tx, changes: list[HoldChange]) -> None:
        await store.lock(tx, (change.company_id for change in changes))
        for change in changes:
            if isinstance(change, UnitsHeld):
                await self._on_held(tx, change)
            elif isinstance(change, UnitsReleased):
                await self._on_released(tx, change)
        await self._report(tx, {change.hold_id for change in changes})

    async def commit_turns(self, tx: Tx, turns: list[tuple[str, LineState, TurnChanges]]) -> None:
        """Stores what turns have done about holds. Each turn is given with its line's key."""
        turns = [turn for turn in turns if turn[2].hold_revisions or turn[2].inherited_holds]
        await store.lock(tx, (line.company_id for _, line, _ in turns))
        inherited = defaultdict(list)
        for hold_id, unit_id in (each for _, _, changes in turns for each in changes.inherited_holds):
            inherited[hold_id].append(unit_id)
        for hold_id, unit_ids in inherited.items():
            await self._add_inherited(tx, hold_id, unit_ids)
        if applied := [(*each, key) for key, _, changes in turns for each in changes.hold_revisions]:
            await tx.execute(_LINES_APPLIED, *zip(*applied, strict=True))
            await self._report(tx, {hold_id for hold_id, _, _ in applied})

    async def _on_held(self, tx: Tx, held: UnitsHeld) -> None:
        hold = await _save_hold(tx, held, held.lot, held.reason)
        if hold["decision"]:  # a dead letter that was retried after the hold had ended
            return
        rows = [vars(unit) for unit in held.units]
        saved = set(await tx.values(_SAVE_UNITS, held.hold_id, held.company_id, rows, held.revision))
        names = {
            unit.unit_id: HeldNames(unit.containers, unit.packages)
            for unit in held.units
            if unit.unit_id in saved
        }
        for line_key in await tx.values(_AWAIT_LINES, held.company_id, held.hold_id, held.revision, []):
            change = HoldChanged(held.hold_id, held.revision, held.lot, held.reason, held=names)
            await self._input_queue.add(tx, (line_key, change))

    async def _on_released(self, tx: Tx, release: UnitsReleased) -> None:
        hold_id, company_id, revision = release.hold_id, release.company_id, release.revision
        hold = await _save_hold(tx, release, None, "")
        await tx.execute(_ADD_UNITS, hold_id, company_id, release.unit_ids)
        if release.ends_hold:
            await tx.execute(_END_HOLD, hold_id, release.decision, release.note, release.by)
        released = await tx.values(
            _RELEASE, hold_id, release.unit_ids, release.ends_hold, release.decision, revision
        )
        decisions = await self._decide(tx, hold, released, release.note, release.by)
        for line_key in await tx.values(_AWAIT_LINES, company_id, hold_id, revision, list(decisions)):
            change = HoldChanged(
                hold_id,
                revision,
                hold["lot"],
                hold["reason"],
                released=release.unit_ids,
                ended=release.ends_hold or hold["decision"] is not None,
                decisions=decisions.get(line_key, []),
            )
            await self._input_queue.add(tx, (line_key, change))

    async def _add_inherited(self, tx: Tx, hold_id: str, unit_ids: list[str]) -> None:
        """If the hold has ended while the turn ran, its decision applies to these units too."""
        [hold] = await tx.rows("SELECT * FROM holds WHERE id = $1", hold_id)
        await tx.execute(_ADD_UNITS, hold_id, hold["company_id"], unit_ids)
        if hold["decision"]:
            released = await tx.values(_RELEASE, hold_id, unit_ids, False, hold["decision"], hold["revision"])
            decisions = await self._decide(tx, hold, released, hold["note"], hold["ended_by"])
            await self._input_queue.add(tx, *((key, HoldDecided(each)) for key, each in decisions.items()))
        else:
            await tx.execute(_HOLD_AGAIN, hold_id, unit_ids)

    async def _decide(self, tx: Tx, hold: Record, released: list[str], note: str, by: str) -> _Decisions:
        """Finds the units whose last hold has gone, and gives each the severest decision of its holds."""
        company_id = hold["company_id"]
        final = {
            row["unit_id"]: max(row["decisions"], key=BY_SEVERITY.index)
            for row in await tx.rows(_UNSETTLED, company_id, released)
        }
        await tx.execute(_CARRY_OUT, company_id, list(final), list(final.values()))
        by_route, without_route = defaultdict(list), defaultdict(list)
        keys = [(company_id, unit_id) for unit_id, decision in final.items() if decision != "use"]
        async with unit_store.locked(tx, keys) as records:
            for unit_id, record in records[company_id].items():
                if record.status == "scrapped":
                    continue
                units.on_hold_decided(record, final[unit_id])
                if record.line and record.route_id:
                    by_route[record.line, record.route_id, final[unit_id]].append(unit_id)
                else:
                    without_route[final[unit_id]].append(unit_id)
        for decision, unit_ids in without_route.items():
            escalation = _left_to_a_person(unit_ids, decision, await read_erp_name(tx, company_id))
            await self._events.add(
                tx, CreateEscalation(company_id=company_id, correlation_id=hold["id"], escalation=escalation)
            )
        decisions: _Decisions = defaultdict(list)
        for (line_key, route_id, decision), unit_ids in by_route.items():
            decisions[line_key].append(HoldDecision(route_id, unit_ids, decision, note, by))
        return decisions

    async def _report(self, tx: Tx, hold_ids: Collection[str]) -> None:
        """Reports each hold's latest revision up to which no line has one left to apply."""
        applied = [
            HoldApplied(
                company_id=company_id,
                correlation_id=hold_id,
                hold_id=hold_id,
                revision=revision,
                service="line-gateway",
            )
            for hold_id, company_id, revision in await tx.rows(_APPLIED_REVISIONS, list(hold_ids))
            if revision
        ]
        await self._events.add(tx, *applied)


async def _save_hold(tx: Tx, change: HoldChange, lot: str | None, reason: str) -> Record:
    [hold] = await tx.rows(_SAVE_HOLD, change.hold_id, change.company_id, change.revision, lot, reason)
    return hold


def _left_to_a_person(unit_ids: list[str], decision: str, erp_name: str) -> NewEscalation:
    """Asks quality to see to units that have been on no route, so that no line can."""
    if decision == "scrap":
        text = phrase(
            "{units_list}: released for scrap, but on no route. Book the scrap in {erp} yourself.",
            units_list=unit_list(unit_ids),
            erp=erp_name,
        )
    else:
        text = phrase(
            "{units_list}: released for rework, but on no route. Arrange the rework yourself.",
            units_list=unit_list(unit_ids),
        )
    return NewEscalation(
        role=QUALITY,
        type=EscalationType.SCRAP_NOT_BOOKED if decision == "scrap" else EscalationType.OFF_ROUTE,
        subtype="no-route",
        description=text,
        metadata={Facet.UNITS.value: [{"unitId": unit_id} for unit_id in unit_ids]},
        form_schema=NOTE_FORM,
    )
