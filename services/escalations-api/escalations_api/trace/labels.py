"""A container's label, read from the production log so that a reprint has corrections and holds."""

from escalations_api.domain.labels import barcode_of, contents_of
from escalations_api.domain.pruning import pruned_until
from escalations_api.log import container_levels, store
from escalations_api.trace import locations, pruned
from escalations_api.trace.completeness import Completeness
from escalations_api.trace.models import ContainerLabel, TracedUnit
from floorline_contracts.phrases import phrase
from floorline_runtime import access
from floorline_runtime.db.database import Database
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict, NotFound

_FIRST_ORDER = """
SELECT order_ref FROM unit_places WHERE company_id = $1 AND unit_id = $2 ORDER BY started_at LIMIT 1
"""


async def label_of(db: Database, completeness: Completeness, caller: Caller, unit_id: str) -> ContainerLabel:
    scope = access.to_see_work(caller)
    scope.require_anywhere()
    head = await completeness.catch_up()
    level = await container_levels.of_unit(db, caller.company_id, unit_id)
    facts = await store.facts_of_units(db, caller.company_id, [unit_id])
    contents = contents_of(facts)
    if head.doubts and (level or not contents):
        raise Conflict(
            phrase(
                "The latest counts of {container} have not been recorded yet, so its label could be wrong."
                " Try again soon. If this lasts, tell an admin.",
                container=unit_id,
            ),
            code="report-not-whole",
        )
    unit = TracedUnit(**(await locations.of_units(db, caller.company_id, [unit_id]))[unit_id])
    if not contents and (until := pruned_until(facts)) and scope.covers(unit.site_id, unit.line_id):
        raise NotFound(pruned.of_unit(unit_id, until).detail, code="pruned")
    if not contents or not (
        scope.covers(unit.site_id, unit.line_id)
        or scope.covers(contents.filled.origin.site_id, contents.filled.origin.line_id)
    ):
        raise NotFound(
            phrase("{unit} is not a container that a machine has filled on your lines.", unit=unit_id)
        )
    filled = contents.filled
    return ContainerLabel.model_validate(
        {
            "unit_id": unit_id,
            "part": filled.origin.body.get("part"),
            "quantity": level or contents.quantity,
            "order_ref": await db.value(_FIRST_ORDER, caller.company_id, unit_id),
            "materials": [used._asdict() for used in filled.consumed],
            "lots_unknown": filled.in_doubt,
            "machine": filled.origin.station,
            "filled_at": None if level else contents.filled_at,
            "erp_number": unit.container or max(unit.names, default=None),
            "held": unit.status == "held",
            "rejected": contents.rejected,
            "scrapped": unit.status == "scrapped",
            "barcode": barcode_of(unit_id),
        }
    )
