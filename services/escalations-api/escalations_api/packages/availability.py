"""The one check that units may be packed."""

from collections import defaultdict
from collections.abc import Mapping

from escalations_api.domain.facts import FactKind
from escalations_api.domain.holds import listed
from escalations_api.domain.work import work_steps
from escalations_api.log import genealogy, holds, store
from floorline_contracts.phrases import phrase, plural_phrase
from floorline_runtime.db.database import Tx
from floorline_runtime.problems import Conflict

_MAX_CAUSES = 6

_SCRAPPED = """
SELECT unit_id FROM unit_places WHERE company_id = $1 AND unit_id = ANY ($2) AND status = 'scrapped'
"""


async def require_available(tx: Tx, company_id: str, units: Mapping[str, str | None]) -> None:
    """Raises a 409 that names the units which cannot be packed. `units` has the box that each comes in."""
    causes: dict[str, str] = {}
    for chunk in genealogy.chunks(units):
        facts = await store.facts_of_units(tx, company_id, chunk)
        causes |= {
            step.origin.unit_id: phrase("rejected.") for step in work_steps(facts).values() if step.rejects
        }
        causes |= {fact.unit_id: phrase("scrapped.") for fact in facts if fact.kind == FactKind.SCRAPPED}
        causes |= dict.fromkeys(await tx.values(_SCRAPPED, company_id, chunk), phrase("scrapped."))
        causes |= await holds.unavailable(tx, company_id, chunk)
    if not causes:
        return
    groups: dict[str, list[str]] = defaultdict(list)
    for unit_id, cause in sorted(causes.items()):
        groups[cause].append(f"{unit_id} ({units[unit_id]})" if units[unit_id] else unit_id)
    sentences = [
        phrase("{units_list}: {cause_phrase}", units_list=listed(names), cause_phrase=cause)
        for cause, names in groups.items()
    ]
    if others := [name for names in list(groups.values())[_MAX_CAUSES:] for name in names]:
        sentences[_MAX_CAUSES:] = [phrase("Also not available: {names_list}.", names_list=listed(others))]
    advice = plural_phrase(
        "Nothing was packed. Set it aside.", "Nothing was packed. Set them aside.", len(causes)
    )
    raise Conflict(
        " ".join([*sentences, advice]),
        code="unit-not-available",
        field="packages" if all(units[unit_id] for unit_id in causes) else "units",
    )
