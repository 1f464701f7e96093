"""Entity links: an id in an event or an entity, such as `stationId`, refers to an entity of that kind."""

from collections.abc import Iterator, Mapping
from typing import Literal, get_args

from floorline_contracts.base import JsonObject

Kind = Literal["bundle", "carrier", "operation", "operationLog", "order", "orderLine", "station"]
KINDS: tuple[Kind, ...] = get_args(Kind)


#: An entity's kind and id.
EntityKey = tuple[str, str]

#: The fields of each entity, by kind and then by id.
LinkedEntities = dict[str, dict[str, JsonObject]]

MAX_LINKS = 32

_KIND_OF_ID = {f"{kind}Id": kind for kind in KINDS}


def id_text(value: object) -> str | None:
    """An id as text, since systems write the same id as 1001 or as "1001". None for any other type."""
    return str(value) if type(value) in (str, int) else None


def id_of(kind: str, fields: JsonObject) -> str | None:
    """The id of the linked entity of this kind: from `stationId`, or else from an inline `station.id`."""
    inline = fields.get(kind)
    return id_text(fields.get(f"{kind}Id")) or (
        id_text(inline.get("id")) if isinstance(inline, dict) else None
    )


def refs_in(fields: JsonObject) -> Iterator[EntityKey]:
    for name, value in fields.items():
        kind = _KIND_OF_ID.get(name, name)
        if kind in KINDS and (entity_id := id_of(kind, fields)):
            yield kind, entity_id
        if isinstance(value, dict):
            yield from refs_in(value)


def reachable_from(start: list[EntityKey], links: Mapping[EntityKey, list[EntityKey]]) -> list[EntityKey]:
    """Follows links breadth first, up to `MAX_LINKS`. Each entity is visited once, so cycles end."""
    reached = list(dict.fromkeys(start))[:MAX_LINKS]
    for ref in reached:
        for linked_ref in links.get(ref, ()):
            if len(reached) == MAX_LINKS:
                return reached
            if linked_ref not in reached:
                reached.append(linked_ref)
    return reached


def group_by_kind(refs: list[EntityKey], known: Mapping[EntityKey, JsonObject | None]) -> LinkedEntities:
    linked: LinkedEntities = {}
    for kind, entity_id in refs:
        if fields := known[kind, entity_id]:
            linked.setdefault(kind, {})[entity_id] = fields
    return linked
