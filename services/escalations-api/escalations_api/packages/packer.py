"""Puts units and packages into a package, and takes them out. Each call is one transaction.

It runs under the company's lock of holds. So two packers take turns, and a hold that is being placed
either stops the packing or finds the units in their package.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from escalations_api.domain.facts import FactKind, LoggedFact, without_blanks
from escalations_api.domain.holds import listed
from escalations_api.log import genealogy, holds, packing
from escalations_api.log.writer import ProductionLog
from escalations_api.packages import store
from escalations_api.packages.availability import require_available
from escalations_api.packages.models import Package, PackingBody, PackingResult
from escalations_api.trace import locations
from escalations_api.trace.completeness import CATCH_UP_SEC
from floorline_contracts.base import now
from floorline_contracts.phrases import phrase
from floorline_runtime import access
from floorline_runtime.access import Place, Scope
from floorline_runtime.bus.lag import StreamLag
from floorline_runtime.db.database import Database, Queries, Tx
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict, NotFound, Unavailable

_MAX_NAMED = 10


@dataclass(slots=True)
class _Scanned:
    """What a request names, each with the package that it is directly in."""

    units: dict[str, str | None]
    packages: dict[str, str | None]
    #: The units inside each of `packages`.
    contents: dict[str, list[str]]

    def where(self, keep: Callable[[str | None], bool]) -> "_Scanned":
        units = {name: outer for name, outer in self.units.items() if keep(outer)}
        packages = {name: outer for name, outer in self.packages.items() if keep(outer)}
        return _Scanned(units, packages, {name: self.contents[name] for name in packages})

    def all_units(self) -> dict[str, str | None]:
        """Each unit, with the scanned package that it is inside."""
        inside = {unit_id: name for name, unit_ids in self.contents.items() for unit_id in unit_ids}
        return {**inside, **dict.fromkeys(self.units)}

    def require_not_elsewhere(self, package_id: str, advice: str) -> None:
        for field, scanned in (("units", self.units), ("packages", self.packages)):
            elsewhere = [
                phrase("{name} is in {package}.", name=name, package=outer)
                for name, outer in sorted(scanned.items())
                if outer not in (None, package_id)
            ]
            if elsewhere:
                if (more := len(elsewhere) - _MAX_NAMED) > 0:
                    elsewhere[_MAX_NAMED:] = [phrase("Others in other packages: {more}.", more=f"{more:,}")]
                raise Conflict(" ".join([*elsewhere, advice]), code="packed-elsewhere", field=field)


class Packer:
    def __init__(self, db: Database, log: ProductionLog) -> None:
        self._db = db
        self._log = log
        self._gateway = StreamLag(db, "escalations-api", ["line-gateway"])
        self._outbox = StreamLag(db, "escalations-api", ["outbox-sender"])

    async def read(self, caller: Caller, package_id: str) -> Package:
        scope, company_id = access.to_see_work(caller).require_anywhere(), caller.company_id
        contents = await packing.contents(self._db, company_id, [package_id])
        if not contents:
            raise _unknown_packages([package_id])
        await _places_in_scope(self._db, company_id, scope, contents[package_id])
        return await store.read(self._db, company_id, package_id)

    async def add(self, caller: Caller, package_id: str, request: PackingBody) -> PackingResult:
        scope, company_id = access.to_pack(caller).require_anywhere(), caller.company_id
        # A reject or a scrap that is still on its way would be packed unseen.
        if await self._gateway.wait_until_applied(CATCH_UP_SEC):
            raise Unavailable(
                phrase(
                    "The latest results from the lines have not arrived, so nothing was packed. Try again"
                    " soon. If this lasts, tell an admin."
                ),
                code="log-behind",
            )
        unit_ids = await self._resolve(company_id, request.units)
        async with self._db.transaction() as tx:
            await holds.lock(tx, company_id)
            scanned = await _scan(tx, company_id, unit_ids, request.packages)
            present = (await packing.contents(tx, company_id, [package_id])).get(package_id, [])
            places = await _places_in_scope(tx, company_id, scope, {*present, *scanned.all_units()})
            await _require_fit(tx, company_id, package_id, scanned)
            # Before the other refusal, which would have the packer fetch a unit that must stay where it is.
            loose = scanned.where(lambda outer: outer != package_id)
            await require_available(tx, company_id, loose.all_units())
            scanned.require_not_elsewhere(package_id, phrase("Take it out of there first."))
            if changed := bool(loose.units or loose.packages):
                await store.put_in(tx, company_id, package_id, loose.units, loose.packages)
                await self._log.append(tx, _facts(FactKind.PACKED, caller, package_id, loose, places))
        return PackingResult(**dict(await store.read(self._db, company_id, package_id)), changed=changed)

    async def remove(self, caller: Caller, package_id: str, request: PackingBody) -> PackingResult:
        scope, company_id = access.to_pack(caller).require_anywhere(), caller.company_id
        unit_ids = await self._resolve(company_id, request.units)
        async with self._db.transaction() as tx:
            await holds.lock(tx, company_id)
            present = (await packing.contents(tx, company_id, [package_id])).get(package_id)
            if present is None:
                raise _unknown_packages([package_id])
            scanned = await _scan(tx, company_id, unit_ids, request.packages)
            places = await _places_in_scope(tx, company_id, scope, {*present, *scanned.all_units()})
            scanned.require_not_elsewhere(
                package_id, phrase("Nothing was taken out of {package}.", package=package_id)
            )
            inside = scanned.where(lambda outer: outer == package_id)
            if changed := bool(inside.units or inside.packages):
                await store.take_out(tx, company_id, inside.units, inside.packages)
                await self._log.append(tx, _facts(FactKind.UNPACKED, caller, package_id, inside, places))
        return PackingResult(**dict(await store.read(self._db, company_id, package_id)), changed=changed)

    async def _resolve(self, company_id: str, names: list[str]) -> set[str]:
        found = await genealogy.resolve_units(self._db, company_id, names)
        if any(found.get(name) != [name] for name in names):
            # The ERP may have given that container number a moment ago.
            await self._outbox.wait_until_applied(CATCH_UP_SEC)
            found = await genealogy.resolve_units(self._db, company_id, names)
        if unknown := set(names) - found.keys():
            raise NotFound(
                phrase(
                    "No unit or container is called {names_list}. Check the label: case and spaces count.",
                    names_list=listed(unknown),
                ),
                code="unknown-unit",
                field="units",
            )
        return {unit_id for unit_ids in found.values() for unit_id in unit_ids}


def _unknown_packages(package_ids: Collection[str], field: str | None = None) -> NotFound:
    return NotFound(
        phrase(
            "There is no package {names_list}. A package is made by packing something into it.",
            names_list=listed(package_ids),
        ),
        field=field,
    )


async def _scan(tx: Tx, company_id: str, unit_ids: set[str], package_ids: list[str]) -> _Scanned:
    around_packages = await packing.around_packages(tx, company_id, package_ids)
    if unknown := set(package_ids) - around_packages.keys():
        raise _unknown_packages(unknown, "packages")
    around_units = await packing.around_units(tx, company_id, unit_ids)
    return _Scanned(
        {unit_id: next(iter(around_units.get(unit_id, ())), None) for unit_id in sorted(unit_ids)},
        {package_id: next(iter(around), None) for package_id, around in around_packages.items()},
        await packing.contents(tx, company_id, package_ids),
    )


async def _places_in_scope(
    db: Queries, company_id: str, scope: Scope, unit_ids: Collection[str]
) -> dict[str, Place]:
    """A pallet takes units from several lines, so a role on any line of a unit's site is enough."""
    places = await locations.last_places(db, company_id, unit_ids)
    for site_id in sorted({place.site_id for place in places.values() if place.site_id}):
        scope.require_at_site(site_id)
    return places


async def _require_fit(tx: Tx, company_id: str, package_id: str, scanned: _Scanned) -> None:
    around = (await packing.around_packages(tx, company_id, [package_id])).get(package_id)
    if around is None:
        # A packer who scans in the wrong order would otherwise make a box of a unit's label.
        if package_id in (await genealogy.units_called(tx, company_id, [package_id])).get(package_id, ()):
            raise Conflict(
                phrase("{package} is a unit. Scan the box or pallet first.", package=package_id),
                code="not-a-package",
            )
    elif loop := scanned.packages.keys() & {package_id, *around}:
        raise Conflict(
            phrase(
                "{names_list} cannot go into {package}: it would be inside itself.",
                names_list=listed(loop),
                package=package_id,
            ),
            code="package-inside-itself",
            field="packages",
        )


def _facts(
    kind: FactKind, caller: Caller, package_id: str, moved: _Scanned, places: Mapping[str, Place]
) -> list[LoggedFact]:
    at = now()
    return [
        LoggedFact(
            kind=kind,
            company_id=caller.company_id,
            unit_id=unit_id,
            site_id=places[unit_id].site_id,
            line_id=places[unit_id].line_id,
            station=None,
            by=caller.name,
            correlation_id=None,
            occurred_at=at,
            recorded_at=at,
            body=without_blanks({"packageId": package_id, "inside": inside}),
        )
        for unit_id, inside in moved.all_units().items()
    ]
