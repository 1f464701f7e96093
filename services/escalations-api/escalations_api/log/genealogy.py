"""Follows links between units. A link is a consumed lot that is a unit's id, or a container number of one.

Links are not stored. They are joined at each read, so a number that is learned later links earlier work.
A container number is one that the ERP gave the unit, or one that a route was started with.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from typing import TypeVar

from floorline_runtime.db.database import Queries, Record

ItemT = TypeVar("ItemT")

_KEYS_PER_READ = 2000
#: Thousands of units may share a container number, and as many consume it. Each lists only this many.
_MAX_VIA_PER_NAME = 200

# Each statement probes an index once for each key, so that its cost does not grow with the log.
_CONTAINERS = """
SELECT key, name FROM unnest($2::text[]) AS key, LATERAL (
    SELECT name FROM unit_names WHERE company_id = $1 AND unit_id = key
    UNION SELECT unnest(ARRAY[container, replaced_container]) FROM unit_places
    WHERE company_id = $1 AND unit_id = key
) AS named
WHERE name IS NOT NULL
"""
_UNITS_CALLED = """
SELECT key, unit_id FROM unnest($2::text[]) AS key, LATERAL (
    (SELECT unit_id FROM unit_places WHERE company_id = $1 AND unit_id = key LIMIT 1)
    UNION (SELECT unit_id FROM facts WHERE company_id = $1 AND unit_id = key LIMIT 1)
    UNION SELECT unit_id FROM unit_names WHERE company_id = $1 AND name = key
    UNION SELECT unit_id FROM unit_places WHERE company_id = $1 AND container = key
    UNION SELECT unit_id FROM unit_places WHERE company_id = $1 AND replaced_container = key
) AS called
"""
_CONSUMERS = """
SELECT key, unit_id FROM unnest($2::text[]) AS key,
    LATERAL (SELECT DISTINCT unit_id FROM lot_uses WHERE company_id = $1 AND lot = key) AS used
"""
# One statement, so that lots which are given meanwhile are seen either as a doubt or as uses.
_CONSUMED = """
SELECT key AS unit_id, used.* FROM unnest($2::text[]) AS key, LATERAL (
    SELECT lot, materials, site_id, line_id, station, occurred_at
    FROM lot_uses WHERE company_id = $1 AND unit_id = key OFFSET 0
) AS used
UNION ALL
SELECT unit_id, NULL, NULL, site_id, line_id, station, occurred_at
FROM doubts WHERE company_id = $1 AND unit_id = ANY ($2)
"""


@dataclass(slots=True)
class Relative:
    """A unit that a walk has reached."""

    depth: int  # by the shortest way
    via: list[str] = field(default_factory=list)  # the lots or units one level before it
    lots: list[str] = field(default_factory=list)  # of a descendant: the names by which it consumed those


@dataclass(slots=True)
class Descendants:
    #: By depth, then id. A unit that the walk began with is among them only if it is made from one of them.
    units: dict[str, Relative]
    #: The units that the given lots and ids stand for.
    roots: list[str]
    #: Every lot, unit id and container number that was followed. Whatever consumes one is a descendant.
    names: set[str]


@dataclass(slots=True)
class Ancestors:
    #: By depth, then id. Those that the walk began with have depth 0.
    units: dict[str, Relative]
    #: Their rows of `lot_uses`, and the units that each of those lots stands for, if any.
    uses: list[Record]
    links: dict[str, list[str]]
    #: Their rows of `doubts`.
    doubts: list[Record]


def chunks(keys: Iterable[ItemT], size: int = _KEYS_PER_READ) -> Iterator[list[ItemT]]:
    remaining = iter(keys)
    while chunk := list(islice(remaining, size)):
        yield chunk


async def _grouped(db: Queries, statement: str, company_id: str, keys: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for chunk in chunks(keys):
        for key, value in await db.rows(statement, company_id, chunk):
            groups[key].append(value)
    return {key: sorted(values) for key, values in groups.items()}


async def containers_of(db: Queries, company_id: str, unit_ids: Iterable[str]) -> dict[str, list[str]]:
    """The container numbers of those units that have any."""
    return await _grouped(db, _CONTAINERS, company_id, unit_ids)


async def units_called(db: Queries, company_id: str, names: Iterable[str]) -> dict[str, list[str]]:
    """The units that have each name as their id or as a container number. Other names are left out."""
    return await _grouped(db, _UNITS_CALLED, company_id, set(names))


async def resolve_units(db: Queries, company_id: str, names: Iterable[str]) -> dict[str, list[str]]:
    """As `units_called`, for what a person has scanned: a unit's id means that unit alone."""
    called = await units_called(db, company_id, names)
    return {name: [name] if name in unit_ids else unit_ids for name, unit_ids in called.items()}


async def descendants(
    db: Queries,
    company_id: str,
    *,
    lots: Collection[str] = (),
    unit_ids: Collection[str] = (),
    max_depth: int | None = None,
) -> Descendants:
    """All that was made from the lots or units, breadth first. A lot may be a unit's id or container number.

    Each name is followed once, so cycles and diamonds end. `db` may be a transaction.
    """
    called = await units_called(db, company_id, lots)
    roots = sorted({*unit_ids, *(unit_id for each in called.values() for unit_id in each)})
    containers = await containers_of(db, company_id, roots)
    sources: dict[str, list[str]] = defaultdict(list)  # for each name to follow, what it is a name of
    for source, units in [*((lot, called.get(lot, [])) for lot in lots), *((u, [u]) for u in unit_ids)]:
        for name in {source, *units, *(name for unit_id in units for name in containers.get(unit_id, ()))}:
            sources[name].append(source)

    found = Descendants({}, roots, set())
    for depth in count(1):
        found.names.update(sources)
        level: dict[str, Relative] = {}
        for name, consumers in (await _grouped(db, _CONSUMERS, company_id, sources)).items():
            for unit_id in consumers:
                if unit_id not in found.units:
                    relative = level.setdefault(unit_id, Relative(depth))
                    relative.via += sources[name][:_MAX_VIA_PER_NAME]
                    relative.lots.append(name)
        _add_level(found.units, level)
        if not level or depth == max_depth:
            break
        containers, sources = await containers_of(db, company_id, level), defaultdict(list)
        for unit_id in sorted(level):
            for name in {unit_id, *containers.get(unit_id, ())} - found.names:
                sources[name].append(unit_id)
    return found


async def ancestors(db: Queries, company_id: str, unit_ids: Collection[str]) -> Ancestors:
    """The units, and all that they were made from, breadth first."""
    found, followed = Ancestors({}, [], {}, []), set[str]()
    level = {unit_id: Relative(0) for unit_id in unit_ids}
    for depth in count(1):
        _add_level(found.units, level)
        consumers: dict[str, list[str]] = defaultdict(list)
        for chunk in chunks(sorted(level)):
            for row in await db.rows(_CONSUMED, company_id, chunk):
                (found.doubts if row["lot"] is None else found.uses).append(row)
                if row["lot"] is not None and row["lot"] not in followed:
                    consumers[row["lot"]].append(row["unit_id"])
        followed.update(consumers)
        links, level = await units_called(db, company_id, consumers), {}
        found.links |= links
        for lot, parts in links.items():
            via = consumers[lot] if len(parts) == 1 else consumers[lot][:_MAX_VIA_PER_NAME]
            for unit_id in parts:
                if unit_id not in found.units:
                    level.setdefault(unit_id, Relative(depth)).via += via
        if not level:
            break
    return found


def _add_level(units: dict[str, Relative], level: dict[str, Relative]) -> None:
    for unit_id in sorted(level):
        units[unit_id] = relative = level[unit_id]
        relative.via = sorted(set(relative.via))
