"""Keeps the tables that are derived from facts about machines: their modes, and the notes on their stops.

Each change lowers the machine's `changed_from`, which voids its stored shift totals from that time on.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime

from escalations_api.domain.machine_facts import LoggedMachineFact, MachineFactKind, MachineKey
from escalations_api.domain.shifts import EARLIEST
from floorline_contracts.facts import OBSERVED_EVERY, LineObserved
from floorline_contracts.lines import LineDeclared
from floorline_runtime.db.database import Tx

#: With no word from a line's gateway for this long, its machines' modes are unknown since its last word.
OBSERVATION_LASTS = 3 * OBSERVED_EVERY

# It locks each machine's row, also where it changes nothing.
_MARK_CHANGED = """
INSERT INTO machines AS machine SELECT * FROM json_populate_recordset(NULL::machines, $1) ORDER BY id
ON CONFLICT (id) DO UPDATE SET changed_from = excluded.changed_from
WHERE machine.changed_from IS NULL OR machine.changed_from > excluded.changed_from
"""

_SAVE_MODES = """
INSERT INTO machine_modes AS old SELECT * FROM json_populate_recordset(NULL::machine_modes, $1)
ON CONFLICT (machine, at) DO UPDATE
SET mode = excluded.mode, hint = coalesce(excluded.hint, CASE WHEN old.mode = excluded.mode THEN old.hint END)
"""

# A change can make the stop that it falls in long or small, so totals are void from that stop's start.
# No stop that it begins can be long before `ask_after` has passed. The short wait lets the rest of a
# machine's buffered events arrive first.
_REVIEW_STOPS = """
UPDATE machines AS machine SET
    changed_from = least(changed_from, observed_until, (
        SELECT min(at) FROM machine_modes WHERE machine_modes.machine = machine.id AND at > coalesce((
            SELECT max(at) FROM machine_modes
            WHERE machine_modes.machine = machine.id AND mode = 'running' AND at < change.at
        ), '-infinity')
    )),
    observed_until = greatest(observed_until, change.observed_at),
    review_from = least(review_from, change.at),
    review_at = least(review_at, (
        SELECT greatest(change.at + ask_after, now() + interval '2 seconds') FROM downtime_rules AS rules
        WHERE (rules.company_id, rules.site_id, rules.line_id)
            = (machine.company_id, machine.site_id, machine.line_id) AND cardinality(reasons) > 0
    ))
FROM (
    SELECT id, min(at) AS at, max(observed_at) AS observed_at
    FROM unnest($1::bigint[], $2::timestamptz[], $3::timestamptz[]) AS each (id, at, observed_at) GROUP BY id
) AS change
WHERE machine.id = change.id
"""

# An operator's answer does not replace a reason that a supervisor gave a moment before.
_SAVE_REASON = """
INSERT INTO stop_notes AS note (machine, at, reason, by, given_at) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (machine, at) DO UPDATE SET reason = $3, by = $4, given_at = $5 WHERE note.reason IS NULL OR $6
"""
_SAVE_SPLIT = """
INSERT INTO stop_notes (machine, at, split) VALUES ($1, $2, true)
ON CONFLICT (machine, at) DO UPDATE SET split = true
"""

_OF_LINE = "(company_id, site_id, line_id) = ($1, $2, $3)"
_OBSERVED = f"""
UPDATE machines SET changed_from = least(changed_from, observed_until), observed_until = $4,
    review_from = least(review_from, observed_until),
    review_at = CASE WHEN observed_until < $5 THEN $4 ELSE review_at END
WHERE {_OF_LINE} AND observed_until < $4
"""
_ADD_MACHINES = """
INSERT INTO machines SELECT * FROM json_populate_recordset(NULL::machines, $1) ORDER BY id
ON CONFLICT DO NOTHING
"""
_SET_MEMBERS = f"""
UPDATE machines SET removed_at = CASE WHEN machine_id <> ALL ($4) THEN coalesce(removed_at, $5) END,
    review_from = CASE WHEN review_at IS NULL THEN $5 ELSE review_from END, review_at = $5,
    changed_from = least(changed_from, $6)
WHERE {_OF_LINE}
"""
_DROP_RULES = f"DELETE FROM downtime_rules WHERE {_OF_LINE} RETURNING ask_after"
_ADD_RULES = """
INSERT INTO downtime_rules (company_id, site_id, line_id, ask_after, reasons, operator_role, supervisor_role)
VALUES ($1, $2, $3, $4, $5, $6, $7)
"""
_VOID_SITE = "UPDATE machines SET changed_from = $3 WHERE company_id = $1 AND site_id = $2"


async def mark_changed(tx: Tx, changes: Iterable[tuple[MachineKey, datetime]]) -> None:
    """Call it before changing a machine's derived rows. It adds a machine that is not known yet."""
    earliest: dict[MachineKey, datetime] = {}
    for machine, at in changes:
        earliest[machine] = min(at, earliest.get(machine, at))
    await tx.execute(
        _MARK_CHANGED, [{"id": key.id, **key._asdict(), "changed_from": at} for key, at in earliest.items()]
    )


async def record(tx: Tx, facts: Sequence[LoggedMachineFact]) -> None:
    """For facts of any kind but counts."""
    if not facts:
        return
    await mark_changed(tx, ((fact.machine, fact.occurred_at) for fact in facts))
    ids, modes = [fact.machine.id for fact in facts], {}
    for machine, fact in zip(ids, facts, strict=True):
        at, reason = fact.occurred_at, fact.body.get("reason")
        if fact.kind == MachineFactKind.MODE:
            modes[machine, at] = {"machine": machine, "at": at, "mode": fact.body["mode"], "hint": reason}
        elif fact.kind == MachineFactKind.STOP_SPLIT:
            await tx.execute(_SAVE_SPLIT, machine, at)
        else:
            replaces = "rowId" not in fact.body
            await tx.execute(_SAVE_REASON, machine, at, reason, fact.by, fact.recorded_at, replaces)
    if modes:
        await tx.execute(_SAVE_MODES, list(modes.values()))
    observed = [fact.recorded_at if fact.kind == MachineFactKind.MODE else None for fact in facts]
    await tx.execute(_REVIEW_STOPS, ids, [fact.occurred_at for fact in facts], observed)


async def record_observations(tx: Tx, events: list[LineObserved]) -> None:
    """After a gap, the stops are reviewed too, since one may have gone on through it."""
    for event in events:
        place = (event.company_id, event.site_id, event.line_id)
        await tx.execute(_OBSERVED, *place, event.at, event.at - OBSERVATION_LASTS)


async def sync_with_lines(tx: Tx, lines: list[LineDeclared]) -> None:
    """A new `askAfter` decides which past stops were small too, but nobody is asked about those."""
    for line in lines:
        if (rules := line.downtime) is None:  # an earlier release's event
            continue
        place = (line.company_id, line.site_id, line.line_id)
        keys = [MachineKey(*place, machine_id) for machine_id in rules.machine_ids]
        await tx.execute(_ADD_MACHINES, [{"id": key.id, **key._asdict()} for key in keys])
        void_from = None if await tx.value(_DROP_RULES, *place) == rules.ask_after else EARLIEST
        await tx.execute(
            _ADD_RULES, *place, rules.ask_after, rules.reasons, rules.operator_role, rules.supervisor_role
        )
        await tx.execute(_SET_MEMBERS, *place, rules.machine_ids, line.at, void_from)


async def void_totals(tx: Tx, company_id: str, site_id: str) -> None:
    """For a calendar that applies to the past."""
    await tx.execute(_VOID_SITE, company_id, site_id, EARLIEST)
