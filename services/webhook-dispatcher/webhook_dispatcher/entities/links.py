"""Gathers the entities that events lead to, so that their values are fixed with the event."""

from collections.abc import Iterator, Mapping, Sequence

from floorline_contracts.base import JsonObject
from floorline_runtime.db.database import Queries
from webhook_dispatcher.entities import store
from webhook_dispatcher.entities.models import KINDS, id_text
from webhook_dispatcher.entities.store import Ref

#: The fields of each entity, by kind and then by id.
Linked = dict[str, dict[str, JsonObject]]

MOST_LINKS = 32

_KIND_OF_ID = {f"{kind}Id": kind for kind in KINDS}


def id_of(kind: str, fields: JsonObject) -> str | None:
    """The entity of this kind that the fields name: by `stationId`, or else by an inline `station.id`."""
    inline = fields.get(kind)
    return id_text(fields.get(f"{kind}Id")) or (
        id_text(inline.get("id")) if isinstance(inline, dict) else None
    )


def refs_in(fields: JsonObject) -> Iterator[Ref]:
    for name, value in fields.items():
        kind = _KIND_OF_ID.get(name, name)
        if kind in KINDS and (entity_id := id_of(kind, fields)):
            yield kind, entity_id
        if isinstance(value, dict):
            yield from refs_in(value)


async def gather(db: Queries, company_id: str, datas: Sequence[JsonObject]) -> list[Linked]:
    """Takes one statement for each step of the longest chain, however many events there are."""
    known: dict[Ref, JsonObject | None] = {}
    leads: dict[Ref, list[Ref]] = {}
    starts = [list(refs_in(data)) for data in datas]
    while True:
        reached = [_reach(start, leads) for start in starts]
        unread = {ref for refs in reached for ref in refs} - known.keys()
        if not unread:
            return [_by_kind(refs, known) for refs in reached]
        found = await store.read_many(db, company_id, unread)
        known |= found
        leads |= {ref: list(refs_in(fields)) for ref, fields in found.items() if fields}


def _reach(start: list[Ref], leads: Mapping[Ref, list[Ref]]) -> list[Ref]:
    """Nearest first, and each once, so that a ring of links ends."""
    reached = list(dict.fromkeys(start))[:MOST_LINKS]
    for ref in reached:
        for further in leads.get(ref, ()):
            if len(reached) == MOST_LINKS:
                return reached
            if further not in reached:
                reached.append(further)
    return reached


def _by_kind(refs: list[Ref], known: Mapping[Ref, JsonObject | None]) -> Linked:
    linked: Linked = {}
    for kind, entity_id in refs:
        if fields := known[kind, entity_id]:
            linked.setdefault(kind, {})[entity_id] = fields
    return linked
