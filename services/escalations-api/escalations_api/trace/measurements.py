"""One measurement of one machine, across the units that it worked."""

from datetime import timedelta

from escalations_api.domain.facts import fact_id_of
from escalations_api.domain.work import work_steps
from escalations_api.log import store
from escalations_api.log.horizons import Horizon
from escalations_api.trace import pruned
from escalations_api.trace.completeness import Completeness
from escalations_api.trace.models import Measurement, MeasurementFilters, MeasurementSeries
from floorline_contracts.base import now
from floorline_runtime import access
from floorline_runtime.db.byte_limit import read_portion
from floorline_runtime.db.database import Database
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Invalid

DEFAULT_PERIOD = timedelta(days=7)
MAX_PERIOD = timedelta(days=366)
#: A value can be any JSON, such as a whole curve.
_MAX_BYTES = 8 * 1024 * 1024

# It walks `work_by_machine` backwards, and takes one value from a body that may hold thousands.
_LATEST = """
SELECT unit_id, step_id, occurred_at, body -> 'measurements' -> $7::text AS value,
    body -> 'limits' -> $7::text AS limits, body ->> 'result' AS result,
    (SELECT revision FROM work_steps WHERE id = step_id) AS revision
FROM facts
WHERE kind = 'worked' AND company_id = $1 AND site_id = $2 AND line_id = $3 AND station = $4
    AND occurred_at >= $5 AND occurred_at < $6
    AND (body -> 'measurements' -> $7::text IS NOT NULL OR body -> 'limits' -> $7::text IS NOT NULL)
ORDER BY occurred_at DESC LIMIT $8
"""


async def series(
    db: Database, completeness: Completeness, caller: Caller, filters: MeasurementFilters
) -> MeasurementSeries:
    """A chart clears no unit, so a log that is behind is a doubt but no cause for refusal."""
    access.to_trace(caller).require(filters.site_id, filters.line_id)
    # A machine's clock may run a little ahead of ours.
    until = filters.until or now() + timedelta(hours=1)
    if not 2000 <= until.year < 3000:
        raise Invalid("until: must be between the years 2000 and 2999.", field="until")
    since = filters.since or until - DEFAULT_PERIOD
    if not timedelta(0) < until - since <= MAX_PERIOD:
        raise Invalid(f"since: must be before `until`, by at most {MAX_PERIOD.days} days.", field="since")
    head = await completeness.catch_up()
    machine = (caller.company_id, filters.site_id, filters.line_id, filters.machine_id)
    rows, total = await read_portion(
        db.queues, _LATEST, *machine, since, until, filters.name, filters.limit + 1, max_bytes=_MAX_BYTES
    )
    rows = rows[: filters.limit]

    revised = {row["unit_id"] for row in rows if row["revision"] != 1}
    steps = work_steps(await store.facts_of_units(db, caller.company_id, revised)) if revised else {}
    items: dict[int, Measurement] = {}
    for row in reversed(rows):
        step_id = row["step_id"]
        item = Measurement(**row, at=row["occurred_at"], fact_id=fact_id_of(step_id))
        if step := steps.get(step_id):
            if step.withdrawn:
                continue
            current = {
                "at": step.origin.occurred_at,
                "value": step.measurements.get(filters.name),
                "limits": step.details.get("limits", {}).get(filters.name),
                "result": step.result,
            }
            item = Measurement.model_validate(dict(item) | current)
        items[step_id] = item
    oldest_first = sorted(items.values(), key=lambda item: (item.at, item.unit_id))
    head.doubts += await pruned.of_range(db, Horizon.FACTS, since)
    return MeasurementSeries(
        **dict(head),
        name=filters.name,
        limits=oldest_first[-1].limits if oldest_first else None,
        items=oldest_first,
        truncated=total > len(rows),
    )
