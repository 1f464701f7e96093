"""The doubts of a report that reaches into what has been pruned. Ask after reading the report."""

from collections.abc import Collection
from datetime import datetime

from escalations_api.domain import spelling
from escalations_api.domain.holds import listed
from escalations_api.log import genealogy
from escalations_api.log.horizons import PRUNED_SPELLINGS, PRUNED_UNITS, PRUNED_USES, Horizon
from escalations_api.trace.models import Doubt
from floorline_contracts.phrases import phrase
from floorline_runtime.db.database import Queries
from floorline_runtime.problems import NotFound
from floorline_runtime.tombstones import Tombstones


def _minute(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M} UTC"


async def of_range(db: Queries, horizon: Horizon, since: datetime) -> list[Doubt]:
    before = await horizon.read(db)
    if not before or since >= before:
        return []
    detail = phrase(
        "Records from before {time} are no longer kept, so that part is incomplete.", time=_minute(before)
    )
    return [Doubt(cause="pruned", detail=detail, at=before)]


def of_unit(unit_id: str, until: datetime) -> Doubt:
    detail = phrase("The steps of {unit} up to {time} are no longer kept.", unit=unit_id, time=_minute(until))
    return Doubt(cause="pruned", detail=detail, at=until)


async def of_origins(db: Queries, company_id: str, names: Collection[str]) -> list[Doubt]:
    """`names` are those of units, containers, packages and lots."""
    return await _of_genealogy(db, company_id, names, PRUNED_UNITS)


async def refuse_if_any(db: Queries, company_id: str, unknown_names: Collection[str]) -> None:
    """Call it before saying that nothing is known of these units."""
    for doubt in await of_origins(db, company_id, unknown_names):
        raise NotFound(doubt.detail, code="pruned")


async def of_recall(db: Queries, company_id: str, names: Collection[str]) -> list[Doubt]:
    """`names` is `Descendants.names`."""
    return await _of_genealogy(db, company_id, names, PRUNED_UNITS, PRUNED_USES)


async def of_unused_lot(db: Queries, company_id: str, lot: str) -> list[Doubt]:
    """A name that no unit consumed may be a pruned lot's, mistyped."""
    before = await Horizon.GENEALOGY.read(db)
    if before and await PRUNED_SPELLINGS.among(db, company_id, spelling.search_keys(lot)):
        return [_genealogy_doubt([lot], before)]
    return []


async def _of_genealogy(
    db: Queries, company_id: str, names: Collection[str], *kinds: Tombstones
) -> list[Doubt]:
    if not (before := await Horizon.GENEALOGY.read(db)):
        return []
    pruned = {
        name
        for chunk in genealogy.chunks(names)
        for kind in kinds
        for name in await kind.among(db, company_id, chunk)
    }
    return [_genealogy_doubt(pruned, before)] if pruned else []


def _genealogy_doubt(names: Collection[str], before: datetime) -> Doubt:
    detail = phrase(
        "The genealogy of {names_list} from before {time} is no longer kept. Ask an admin for a backup.",
        names_list=listed(names),
        time=_minute(before),
    )
    return Doubt(cause="pruned", detail=detail, at=before)
