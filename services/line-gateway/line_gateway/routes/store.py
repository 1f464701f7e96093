from collections.abc import Collection
from datetime import datetime

import msgspec

from floorline_contracts.base import JsonObject, Model
from floorline_contracts.lines import RouteStatus
from floorline_runtime.db.database import Queries, Tx
from line_gateway.domain.state.route import Route
from line_gateway.routes.models import HopView, RouteView, UnitView

_INSERT = """
INSERT INTO routes AS route
    (id, company_id, line, key, correlation_id, custom, status, live, tags, state, request_digest)
SELECT id, split_part(line, '/', 1), line, key, correlation_id, custom, status, live, tags, state, $2
FROM json_to_recordset($1) AS given (
    id text, line text, key text, correlation_id text,
    custom bool, status text, live bool, tags text[], state json
)
"""

# The API cancels a route here at once, and the leader hears of it a moment later.
_SAVE = f"""{_INSERT}
ON CONFLICT (id) DO UPDATE
SET status = CASE route.status WHEN 'cancelled' THEN route.status ELSE excluded.status END,
    live = excluded.live, tags = excluded.tags, state = excluded.state, updated_at = now()
"""


class Stored(Model):
    id: str
    line: str
    status: RouteStatus
    request_digest: bytes | None
    state: JsonObject
    created_at: datetime
    updated_at: datetime

    def view(self) -> RouteView:
        route = msgspec.convert(self.state, Route)
        _, site_id, line_id = self.line.split("/")
        codes = {unit_id: stop.code for stop in route.stops for unit_id in stop.units}
        return RouteView(
            id=route.id,
            key=route.key,
            site_id=site_id,
            line_id=line_id,
            status=self.status,
            stations=route.stations,
            recipes=route.recipes,
            order_ref=route.order_ref,
            units=[
                UnitView(
                    **msgspec.structs.asdict(unit),
                    unit_id=unit_id,
                    next_station=route.next_station(unit_id),
                    error_code=codes.get(unit_id),
                )
                for unit_id, unit in route.units.items()
            ],
            hops=[
                HopView(
                    **msgspec.structs.asdict(hop),
                    row_key=hop.row,
                    units={unit_id: part.fate for unit_id, part in hop.parts.items()},
                )
                for hop in route.hops
            ],
            correlation_id=route.correlation_id,
            created_at=self.created_at,
            updated_at=self.updated_at,
        )


def unit_tag(unit_id: str) -> str:
    return f"unit/{unit_id}"


def carrier_tag(carrier_id: str) -> str:
    return f"carrier/{carrier_id}"


def _job_tag(machine_id: str, job_id: str) -> str:
    return f"job/{machine_id}/{job_id}"


def _record(line: str, route: Route) -> JsonObject:
    if route.custom:
        tags = [_job_tag(hop.station, hop.job_id) for hop in route.hops if not hop.by_hand]
    else:
        carriers = {unit.carrier_id for unit in route.units.values()}
        carriers |= {part.carrier_id for hop in route.hops for part in hop.parts.values()}
        tags = [*map(unit_tag, route.units), *sorted(map(carrier_tag, filter(None, carriers)))]
    return {
        "id": route.id,
        "line": line,
        "key": route.key,
        "correlation_id": route.correlation_id,
        "custom": route.custom,
        "status": route.status,
        "live": route.live,
        "tags": tags,
        "state": route,
    }


async def add(tx: Tx, line: str, route: Route, request_digest: bytes) -> Stored | None:
    """None if its key is taken."""
    query = f"{_INSERT} ON CONFLICT (company_id, key) WHERE NOT custom DO NOTHING RETURNING *"
    return await tx.first(Stored, query, [_record(line, route)], request_digest)


async def save(tx: Tx, changed: list[tuple[str, Route]]) -> None:
    if changed:
        await tx.execute(_SAVE, [_record(line, route) for line, route in changed], None)


async def by_key(db: Queries, company_id: str, key: str) -> Stored | None:
    return await db.first(
        Stored, "SELECT * FROM routes WHERE company_id = $1 AND key = $2 AND NOT custom", company_id, key
    )


async def by_id(db: Queries, company_id: str, route_id: str) -> Stored | None:
    query = "SELECT * FROM routes WHERE company_id = $1 AND id = $2 AND NOT custom"
    return await db.first(Stored, query, company_id, route_id)


async def mark_cancelled(tx: Tx, route_id: str) -> Stored | None:
    return await tx.first(
        Stored,
        "UPDATE routes SET status = 'cancelled', updated_at = now()"
        " WHERE id = $1 AND status = 'running' RETURNING *",
        route_id,
    )


async def load_live(db: Queries, line: str) -> list[Route]:
    states = await db.values("SELECT state FROM routes WHERE line = $1 AND live ORDER BY id", line)
    return msgspec.convert(states, list[Route])


async def load(db: Queries, line: str, ids: list[str], jobs: Collection[tuple[str, str]]) -> list[Route]:
    """Those with the ids, and users' rows that name one of the machines' jobs."""
    states = []
    if ids:
        states += await db.values("SELECT state FROM routes WHERE id = ANY($2) AND line = $1", line, ids)
    if jobs:
        tags = [_job_tag(*job) for job in jobs]
        states += await db.values("SELECT state FROM routes WHERE tags && $2 AND line = $1", line, tags)
    return msgspec.convert(states, list[Route])
