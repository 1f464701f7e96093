from collections.abc import Collection

from sqlalchemy import delete, select

from floorline_contracts.base import JsonObject
from floorline_contracts.exact_json import dumps
from floorline_runtime.db.database import Queries
from floorline_runtime.db.paging import Page, matching, page
from floorline_runtime.problems import NotFound
from webhook_dispatcher.entities.models import KINDS, Entity, EntityFilter, EntityKind, NewEntity
from webhook_dispatcher.tables import entities

#: A kind and an id.
Ref = tuple[str, str]

_PUT = """
WITH noted AS (
    INSERT INTO rosters (company_id, has_entities)
    SELECT $1, true WHERE NOT EXISTS (SELECT FROM rosters WHERE company_id = $1 AND has_entities)
    ON CONFLICT (company_id) DO UPDATE SET has_entities = true
)
INSERT INTO entities (company_id, kind, id, fields)
SELECT $1, kind, id, fields::json FROM unnest($2::text[], $3::text[], $4::text[]) AS given (kind, id, fields)
ORDER BY kind, id
ON CONFLICT (company_id, kind, id) DO UPDATE SET fields = excluded.fields, updated_at = now()
RETURNING *
"""

_READ_MANY = """
SELECT wanted.kind, wanted.id,
       (SELECT fields FROM entities WHERE (company_id, kind, id) = ($1, wanted.kind, wanted.id))
FROM unnest($2::text[], $3::text[]) AS wanted (kind, id)
"""

_FIELD_NAMES = """
SELECT DISTINCT json_object_keys(fields) AS name
FROM (SELECT fields FROM entities WHERE company_id = $1 AND kind = $2 ORDER BY id DESC LIMIT 200) AS sample
ORDER BY name LIMIT 500
"""


async def put(db: Queries, company_id: str, given: list[NewEntity]) -> list[Entity]:
    """Of two with the same kind and id, the later stands."""
    latest = {(entity.kind, entity.id): dumps(entity.fields).decode() for entity in given}
    kinds, ids = [kind for kind, _ in latest], [entity_id for _, entity_id in latest]
    return await db.all(Entity, _PUT, company_id, kinds, ids, list(latest.values()))


async def read_many(db: Queries, company_id: str, refs: Collection[Ref]) -> dict[Ref, JsonObject | None]:
    rows = await db.rows(_READ_MANY, company_id, [kind for kind, _ in refs], [id_ for _, id_ in refs])
    return {(kind, entity_id): fields for kind, entity_id, fields in rows}


async def read(db: Queries, company_id: str, kind: str, entity_id: str) -> Entity:
    query = select(entities).filter_by(company_id=company_id, kind=kind, id=entity_id)
    return _found(await db.first(Entity, query), kind, entity_id)


async def remove(db: Queries, company_id: str, kind: str, entity_id: str) -> Entity:
    removal = delete(entities).filter_by(company_id=company_id, kind=kind, id=entity_id)
    return _found(await db.first(Entity, removal.returning(entities)), kind, entity_id)


async def find(db: Queries, company_id: str, wanted: EntityFilter) -> Page[Entity]:
    query = select(entities).filter_by(company_id=company_id).where(*matching((entities.c.kind, wanted.kind)))
    return await page(db, Entity, query, wanted, by=(entities.c.kind, entities.c.id), ascending=True)


async def kinds(db: Queries, company_id: str) -> list[EntityKind]:
    described = []
    for kind in KINDS:
        names = await db.values(_FIELD_NAMES, company_id, kind)
        opens = [other for other in KINDS if f"{other}Id" in names]
        described.append(EntityKind(kind=kind, fields=sorted({"id", *names}), opens=opens))
    return described


def _found(entity: Entity | None, kind: str, entity_id: str) -> Entity:
    if entity is None:
        raise NotFound(f"There is no {kind} {entity_id}. Add it with PUT /api/entities/{kind}/{entity_id}.")
    return entity
