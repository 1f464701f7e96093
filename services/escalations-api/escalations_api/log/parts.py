"""Keeps each machine's count of parts for each minute, from its counters and from its work on units."""

from collections.abc import Collection, Sequence
from datetime import datetime

from escalations_api.domain.machine_facts import PartCount, worked_parts
from escalations_api.domain.work import WorkState
from escalations_api.log import machines
from floorline_runtime.db.database import Tx

_ADD = """
INSERT INTO part_counts AS old (machine, minute, good, reject, ideal_sec, unrated)
SELECT machine, minute, sum(good), sum(reject), coalesce(sum((good + reject) * cycle), 0),
    coalesce(sum(good + reject) FILTER (WHERE cycle IS NULL), 0)
FROM unnest($1::bigint[], $2::timestamptz[], $3::numeric[], $4::numeric[], $5::float8[])
    AS new (machine, minute, good, reject, cycle)
GROUP BY machine, minute
ON CONFLICT (machine, minute) DO UPDATE SET good = old.good + excluded.good,
    reject = old.reject + excluded.reject, ideal_sec = old.ideal_sec + excluded.ideal_sec,
    unrated = old.unrated + excluded.unrated
"""

_FIRST_REJECTS = """
SELECT machine, unit_id, step_id, at FROM first_rejects
JOIN unnest($1::bigint[], $2::text[]) AS wanted (machine, unit_id) USING (machine, unit_id)
"""
_SAVE_FIRST_REJECT = """
INSERT INTO first_rejects (machine, unit_id, step_id, at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING
"""


async def add(tx: Tx, counts: Sequence[PartCount]) -> None:
    if counts:
        await machines.mark_changed(tx, ((count.machine, count.minute) for count in counts))
        rows = [(c.machine.id, c.minute, c.good, c.reject, c.ideal_cycle_sec) for c in counts]
        await tx.execute(_ADD, *zip(*rows, strict=True))


async def count_steps(tx: Tx, before: Collection[WorkState], after: Collection[WorkState]) -> None:
    """Replaces the parts of the steps as they were with those of the steps as they are.

    A unit that comes back to a machine which has rejected it is not counted there again.
    """
    changes = [(step, parts.undone()) for step in before if (parts := worked_parts(step))]
    changes += [(step, parts) for step in after if (parts := worked_parts(step))]
    if not changes:
        return
    passes = [(parts.machine.id, step.origin.unit_id) for step, parts in changes]
    first_rejects: dict[tuple[int, str], tuple[int, datetime]] = {
        (machine, unit_id): (step_id, at)
        for machine, unit_id, step_id, at in await tx.rows(_FIRST_REJECTS, *zip(*passes, strict=True))
    }
    counts = []
    for unit_pass, (step, parts) in zip(passes, changes, strict=True):
        if step.result == "reject" and unit_pass not in first_rejects:
            first_rejects[unit_pass] = (step.id, parts.at)
            await tx.execute(_SAVE_FIRST_REJECT, *unit_pass, step.id, parts.at)
        rejected_in, rejected_at = first_rejects.get(unit_pass, (step.id, parts.at))
        if rejected_in == step.id or parts.at < rejected_at:
            counts.append(parts)
    await add(tx, counts)
