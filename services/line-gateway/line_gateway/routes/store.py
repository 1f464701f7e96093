"""Stores routes' documents, with the columns and tags that they are searched by."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, select, text, union_all

from floorline_contracts.base import JsonObject, Model
from floorline_contracts.exact_json import dumps
from floorline_contracts.lines import RouteStatus
from floorline_runtime.db.database import Queries, Record, Tx
from floorline_runtime.tombstones import Tombstones
from line_gateway import tables
from line_gateway.domain.state.line import LineState, TurnChanges
from line_gateway.domain.state.route import Hop, Route, Unit
from line_gateway.domain.state.route_patches import apply_patches
from line_gateway.domain.state.versions import load_route
from line_gateway.routes.models import RouteView
from line_gateway.routes.views import view_of

PRUNED_KEYS = Tombstones("route key")

# Each document goes as text in an array of its own, since Postgres would parse one inside $1 three times.
_INSERT = """
INSERT INTO routes AS route
    (id, company_id, line, key, correlation_id, user_created, status, live, tags, state, request_digest)
SELECT id, split_part(line, '/', 1), line, key, correlation_id, user_created, status, live, tags, state::json,
    digest
FROM ROWS FROM (
    json_to_recordset($1) AS (
        id text, line text, key text, correlation_id text,
        user_created bool, status text, live bool, tags text[]
    ),
    unnest($2::text[]),
    unnest($3::bytea[])
) AS new (id, line, key, correlation_id, user_created, status, live, tags, state, digest)
"""

_ADD = f"""{_INSERT}
ORDER BY key ON CONFLICT (company_id, key) WHERE NOT user_created DO NOTHING RETURNING created_at
"""

# The API sets `cancelled` before the leader applies the cancellation, so a save must not overwrite it.
_SAVE = f"""{_INSERT}
ON CONFLICT (id) DO UPDATE
SET status = CASE route.status WHEN 'cancelled' THEN route.status ELSE excluded.status END,
    live = excluded.live, tags = excluded.tags, state = excluded.state, updated_at = now()
"""


_ADD_PATCHES = """
INSERT INTO route_patches (route_id, tags, patch)
SELECT * FROM json_to_recordset($1) AS new (route_id text, tags text[], patch json)
"""

#: A column for a query of `routes`. It must be read in the same statement as the `state` that it applies to.
PATCHES = "(SELECT json_agg(patch ORDER BY id) FROM route_patches WHERE route_id = routes.id) AS patches"
_PATCHED_AT = "(SELECT max(created_at) FROM route_patches WHERE route_id = routes.id) AS patched_at"
_STORED = f"*, {PATCHES}, {_PATCHED_AT}"


def route_in(row: Record) -> Route:
    """The route in a row that has `state` and `PATCHES`."""
    return load_route(apply_patches(row["state"], row["patches"] or ()))


class StoredRoute(Model):
    """A row of `routes`, with its patches."""

    id: str
    line: str
    status: RouteStatus
    request_digest: bytes | None
    state: JsonObject
    created_at: datetime
    updated_at: datetime
    patches: list[JsonObject] | None = None
    patched_at: datetime | None = None

    def view(self) -> RouteView:
        route = load_route(apply_patches(self.state, self.patches or ()))
        updated_at = max(self.updated_at, self.patched_at or self.updated_at)
        return view_of(route, self.line, self.status, self.created_at, updated_at)


class PlannedRoute(NamedTuple):
    line_key: str
    route: Route
    request_digest: bytes


def unit_tag(unit_id: str) -> str:
    return f"unit/{unit_id}"


def carrier_tag(carrier_id: str) -> str:
    return f"carrier/{carrier_id}"


def _job_tag(machine_id: str, job_id: str) -> str:
    return f"job/{machine_id}/{job_id}"


def _carrier_tags(units: Iterable[Unit], hops: Iterable[Hop]) -> list[str]:
    carriers = {unit.carrier_id for unit in units}
    carriers |= {hop_unit.carrier_id for hop in hops for hop_unit in hop.units.values()}
    return sorted(map(carrier_tag, filter(None, carriers)))


def _record(line_key: str, route: Route) -> JsonObject:
    if route.user_created:
        tags = [_job_tag(hop.station, hop.job_id) for hop in route.hops if not hop.by_hand]
    else:
        tags = [*map(unit_tag, route.units), *_carrier_tags(route.units.values(), route.hops)]
    return {
        "id": route.id,
        "line": line_key,
        "key": route.key,
        "correlation_id": route.correlation_id,
        "user_created": route.user_created,
        "status": route.status,
        "live": route.live,
        "tags": tags,
    }


async def _insert(tx: Tx, statement: str, routes: list[tuple[str, Route]], digests: list[bytes]) -> list[Any]:
    documents = [dumps(route).decode() for _, route in routes]
    return await tx.values(statement, [_record(*each) for each in routes], documents, digests)


async def add(tx: Tx, planned: list[PlannedRoute]) -> datetime | None:
    """Inserts new routes, and returns their `created_at`. Returns None if the key of any is taken."""
    times = await _insert(tx, _ADD, [each[:2] for each in planned], [each.request_digest for each in planned])
    return times[0] if len(times) == len(planned) else None


async def save(tx: Tx, turns: list[tuple[str, LineState, TurnChanges]]) -> None:
    """Saves each changed route as its patch, or else whole. Each turn is given with its line's key."""
    whole, patches, once_patched = [], [], []
    for line_key, line, changes in turns:
        for route in changes.routes.values():
            if patch := changes.patches.get(route.id):
                tags = _carrier_tags(patch["units"].values(), patch["hops"])
                patches.append({"route_id": route.id, "tags": tags, "patch": patch})
            else:
                whole.append((line_key, route))
                once_patched += [route.id] if line.is_large(route) else []
    if whole:
        await _insert(tx, _SAVE, whole, [])
    if once_patched:
        await tx.execute("DELETE FROM route_patches WHERE route_id = ANY($1)", once_patched)
    if patches:
        await tx.execute(_ADD_PATCHES, patches)


def select_stored() -> Select[*tuple[Any, ...]]:
    """A query for `StoredRoute`s."""
    return select(tables.routes, text(PATCHES), text(_PATCHED_AT))


def has_carrier(carrier_id: str) -> ColumnElement[bool]:
    routes, patches, tags = tables.routes.alias().c, tables.route_patches.c, [carrier_tag(carrier_id)]
    saved = select(routes.id).where(routes.tags.contains(tags))
    patched = select(patches.route_id).where(patches.tags.contains(tags))
    return tables.routes.c.id.in_(union_all(saved, patched))


async def by_key(db: Queries, company_id: str, key: str) -> StoredRoute | None:
    return await db.first(
        StoredRoute,
        f"SELECT {_STORED} FROM routes WHERE company_id = $1 AND key = $2 AND NOT user_created",
        company_id,
        key,
    )


async def by_id(db: Queries, company_id: str, route_id: str) -> StoredRoute | None:
    return await db.first(
        StoredRoute,
        f"SELECT {_STORED} FROM routes WHERE company_id = $1 AND id = $2 AND NOT user_created",
        company_id,
        route_id,
    )


async def mark_cancelled(tx: Tx, route_id: str) -> StoredRoute | None:
    marked = await tx.value(
        "UPDATE routes SET status = 'cancelled', updated_at = now()"
        " WHERE id = $1 AND status = 'running' RETURNING true",
        route_id,
    )
    # An update that waited for a leader's save would return the new `state` with the old patches.
    return (
        await tx.first(StoredRoute, f"SELECT {_STORED} FROM routes WHERE id = $1", route_id)
        if marked
        else None
    )


async def load_live(db: Queries, line_key: str) -> list[Route]:
    rows = await db.rows(
        f"SELECT state, {PATCHES} FROM routes WHERE line = $1 AND live ORDER BY id", line_key
    )
    return list(map(route_in, rows))


async def load_by_ids(db: Queries, ids: list[str]) -> list[Route]:
    rows = await db.rows(f"SELECT state, {PATCHES} FROM routes WHERE id = ANY($1)", ids) if ids else []
    return list(map(route_in, rows))


async def load(db: Queries, line_key: str, ids: list[str], jobs: Collection[tuple[str, str]]) -> list[Route]:
    """Loads the routes with these ids, and the user-created ones that name one of these jobs."""
    rows: list[Record] = []
    if ids:
        rows += await db.rows(
            f"SELECT state, {PATCHES} FROM routes WHERE id = ANY($2) AND line = $1", line_key, ids
        )
    if jobs:
        tags = [_job_tag(*job) for job in jobs]
        rows += await db.rows(
            f"SELECT state, {PATCHES} FROM routes WHERE tags && $2 AND line = $1", line_key, tags
        )
    return list(map(route_in, rows))
