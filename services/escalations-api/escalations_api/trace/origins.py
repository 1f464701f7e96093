"""The backward trace: every unit and lot that went into a unit, a container or a package."""

from typing import Literal

from escalations_api.log import genealogy, packing
from escalations_api.trace import locations, pruned
from escalations_api.trace.completeness import Completeness, check_scope, refuse_unless_whole, unknown_lots
from escalations_api.trace.lots import UNITS_PER_READ
from escalations_api.trace.models import OriginLot, OriginReport, OriginUnit
from floorline_contracts.phrases import phrase
from floorline_runtime import access
from floorline_runtime.db.database import Database
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import NotFound

_Kind = Literal["unit", "container", "package"]


async def report(
    db: Database, completeness: Completeness, caller: Caller, name: str, *, partial: bool
) -> OriginReport:
    """Unknown lots are a doubt only if they are of a unit in the report."""
    access.to_trace(caller).require_anywhere()
    company_id, head = caller.company_id, await completeness.catch_up()
    dead_letters = await completeness.read_dead_letters(company_id)
    kind, unit_ids = await _subject(db, company_id, name)
    found = await genealogy.ancestors(db, company_id, unit_ids)

    places = [(row["site_id"], row["line_id"]) for row in (*found.uses, *found.doubts)]
    places += (await locations.last_places(db, company_id, found.units)).values()
    check_scope(caller, name, places)
    names = {name, *found.units, *(use["lot"] for use in found.uses)}
    head.doubts += [each.doubt(name) for each in dead_letters if each.may_add_origins(names)]
    head.doubts += [unknown_lots(row["unit_id"], row["station"], row["occurred_at"]) for row in found.doubts]
    head.doubts += await pruned.of_origins(db, company_id, names)
    if not partial:
        refuse_unless_whole(head)
    if kind is None:
        await pruned.refuse_if_any(db, company_id, [name])
        raise NotFound(
            phrase(
                "No unit, container or package is called {name}. Check it: case and spaces count.", name=name
            )
        )

    units = [
        OriginUnit(**fields, depth=found.units[unit_id].depth, via=found.units[unit_id].via)
        for chunk in genealogy.chunks(found.units, UNITS_PER_READ)
        for unit_id, fields in (await locations.of_units(db, company_id, chunk)).items()
    ]
    return OriginReport(**dict(head), id=name, kind=kind, units=units, lots=_lots(found))


async def _subject(db: Database, company_id: str, name: str) -> tuple[_Kind | None, set[str]]:
    """A box that is labelled with its container number stands for the units of both."""
    called = (await genealogy.resolve_units(db, company_id, [name])).get(name, [])
    packed = (await packing.contents(db, company_id, [name])).get(name)
    if packed is not None:
        return "package", {*packed, *called}
    return "unit" if called == [name] else "container" if called else None, set(called)


def _lots(found: genealogy.Ancestors) -> list[OriginLot]:
    lots: dict[str, OriginLot] = {}
    for use in found.uses:  # level by level, so a lot's first use has its least depth
        name, depth = use["lot"], found.units[use["unit_id"]].depth + 1
        if name not in lots:
            lots[name] = OriginLot(
                lot=name, materials=[], depth=depth, units=[], stands_for=found.links.get(name, [])
            )
        lots[name].materials += use["materials"]
        lots[name].units.append(use["unit_id"])
    for lot in lots.values():
        lot.materials, lot.units = sorted(set(lot.materials)), sorted(set(lot.units))
    return sorted(lots.values(), key=lambda lot: (lot.depth, lot.lot))
