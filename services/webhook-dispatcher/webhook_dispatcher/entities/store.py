"""Stores entities, and loads those that events link to."""

from collections.abc import Collection, Sequence

from sqlalchemy import delete, select

from floorline_contracts.base import JsonObject
from floorline_contracts.exact_json import dumps
from floorline_runtime.config_cache import bump_revision
from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.db.paging import Page, matching, page
from floorline_runtime.problems import NotFound
from webhook_dispatcher.domain.entities import (
    KINDS,
    EntityKey,
    LinkedEntities,
    group_by_kind,
    reachable_from,
    refs_in,
)
from webhook_dispatcher.entities import store
from webhook_dispatcher.entities.models import Entity, EntityFilter, KindDescription, NewEntity
from webhook_dispatcher.tables import entities

# The row lock keeps the company from losing its last entity before this transaction commits. Otherwise a
# replica could cache "no entities" in between, and no new revision would correct it.
_LOCK_ANY_ENTITY = "SELECT true FROM entities WHERE company_id = $1 LIMIT 1 FOR KEY SHARE"

_LOCK_KEY = "SELECT pg_advisory_xact_lock(hashtext('entity'), hashtext($1))"

_PUT = """
INSERT INTO entities (company_id, kind, id, fields)
SELECT $1, kind, id, fields::json FROM unnest($2::text[], $3::text[], $4::text[]) AS new (kind, id, fields)
ORDER BY kind, id
ON CONFLICT (company_id, kind, id) DO UPDATE SET fields = excluded.fields, updated_at = now()
RETURNING *
"""

_READ_MANY = """
SELECT ref.kind, ref.id,
       (SELECT fields FROM entities WHERE (company_id, kind, id) = ($1, ref.kind, ref.id))
FROM unnest($2::text[], $3::text[]) AS ref (kind, id)
"""

_FIELD_NAMES = """
SELECT DISTINCT json_object_keys(fields) AS name
FROM (SELECT fields FROM entities WHERE company_id = $1 AND kind = $2 ORDER BY id DESC LIMIT 200) AS sample
ORDER BY name LIMIT 500
"""


async def lock(tx: Tx, company_id: str, kind: str, entity_id: str) -> Entity | None:
    """Returns the entity, if it exists. The advisory lock covers one that has no row yet."""
    await tx.execute(_LOCK_KEY, f"{company_id}/{kind}/{entity_id}")
    query = select(entities).filter_by(company_id=company_id, kind=kind, id=entity_id)
    return await tx.first(Entity, query.with_for_update(key_share=True))


async def put(tx: Tx, company_id: str, new_entities: list[NewEntity]) -> list[Entity]:
    """Adds or replaces the entities. Of two with the same kind and id, the later one is stored."""
    latest = {(entity.kind, entity.id): dumps(entity.fields).decode() for entity in new_entities}
    kinds, ids = [kind for kind, _ in latest], [entity_id for _, entity_id in latest]
    if not await tx.value(_LOCK_ANY_ENTITY, company_id):
        await bump_revision(tx, company_id)  # `has_entities` is part of the cached configuration
    return await tx.all(Entity, _PUT, company_id, kinds, ids, list(latest.values()))


async def has_entities(db: Queries, company_id: str) -> bool:
    return bool(await db.value("SELECT true FROM entities WHERE company_id = $1 LIMIT 1", company_id))


async def _read_many(
    db: Queries, company_id: str, refs: Collection[EntityKey]
) -> dict[EntityKey, JsonObject | None]:
    rows = await db.rows(_READ_MANY, company_id, [kind for kind, _ in refs], [id_ for _, id_ in refs])
    return {(kind, entity_id): fields for kind, entity_id, fields in rows}


async def read(db: Queries, company_id: str, kind: str, entity_id: str) -> Entity:
    query = select(entities).filter_by(company_id=company_id, kind=kind, id=entity_id)
    return _require_found(await db.first(Entity, query), kind, entity_id)


async def remove(db: Queries, company_id: str, kind: str, entity_id: str) -> Entity:
    removal = delete(entities).filter_by(company_id=company_id, kind=kind, id=entity_id)
    return _require_found(await db.first(Entity, removal.returning(entities)), kind, entity_id)


async def find(db: Queries, company_id: str, filters: EntityFilter) -> Page[Entity]:
    query = (
        select(entities).filter_by(company_id=company_id).where(*matching((entities.c.kind, filters.kind)))
    )
    return await page(db, Entity, query, filters, by=(entities.c.kind, entities.c.id), ascending=True)


async def describe_kinds(db: Queries, company_id: str) -> list[KindDescription]:
    described = []
    for kind in KINDS:
        names = await db.values(_FIELD_NAMES, company_id, kind)
        opens = [other for other in KINDS if f"{other}Id" in names]
        described.append(KindDescription(kind=kind, fields=sorted({"id", *names}), opens=opens))
    return described


def _require_found(entity: Entity | None, kind: str, entity_id: str) -> Entity:
    if entity is None:
        raise NotFound(f"There is no {kind} {entity_id}. Add it with PUT /api/entities/{kind}/{entity_id}.")
    return entity


async def load_linked(db: Queries, company_id: str, event_data: Sequence[JsonObject]) -> list[LinkedEntities]:
    """Each event's linked entities, in one statement per level of links, however many events there are."""
    known: dict[EntityKey, JsonObject | None] = {}
    links: dict[EntityKey, list[EntityKey]] = {}
    starts = [list(refs_in(data)) for data in event_data]
    while True:
        reached = [reachable_from(start, links) for start in starts]
        unread = {ref for refs in reached for ref in refs} - known.keys()
        if not unread:
            return [group_by_kind(refs, known) for refs in reached]
        found = await store._read_many(db, company_id, unread)
        known |= found
        links |= {ref: list(refs_in(fields)) for ref, fields in found.items() if fields}
