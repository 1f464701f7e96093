"""Starts routes. Requests that arrive while one is being stored share the next transaction."""

from typing import NamedTuple

from floorline_contracts.keys import LineKey
from floorline_runtime import access
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.db.group_commit import GroupCommit
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict
from line_gateway.domain import units
from line_gateway.domain.inputs import RouteAdded
from line_gateway.domain.state.route import Route
from line_gateway.holds import store as hold_store
from line_gateway.input_queue import InputQueue
from line_gateway.lines.store import Lines
from line_gateway.routes import store
from line_gateway.routes.models import NewRoute, RouteView
from line_gateway.routes.planning import plan_route
from line_gateway.routes.views import view_of
from line_gateway.units import store as unit_store
from line_gateway.units.availability import require_available

_MAX_BATCH = 32
_PAUSE_SEC = 0.03


class KeyTaken(Exception):
    """A route with the request's key exists."""


class _Start(NamedTuple):
    caller: Caller
    request: NewRoute
    digest: bytes


class RouteStarter:
    def __init__(self, db: Database, lines: Lines, input_queue: InputQueue) -> None:
        self._lines = lines
        self._input_queue = input_queue
        self._commit = GroupCommit(db, self._start_all, max_batch=_MAX_BATCH, pause_sec=_PAUSE_SEC)

    async def start(self, caller: Caller, request: NewRoute, digest: bytes) -> RouteView:
        """Stores a new route as its units' present one, and queues it for its line's leader."""
        return await self._commit.submit(_Start(caller, request, digest))

    async def _start_all(self, tx: Tx, starts: list[_Start]) -> list[RouteView]:
        """A refusal is raised, so that it rolls back. The group commit then tries each request alone."""
        keys = [LineKey(caller.company_id, request.site_id, request.line_id) for caller, request, _ in starts]
        lines = await self._lines.get_and_lock(tx, keys)
        for start, line in zip(starts, lines, strict=True):
            access.require_line_operator(start.caller, line.file)
        unit_keys = [(each.caller.company_id, unit.unit_id) for each in starts for unit in each.request.units]
        async with unit_store.locked(tx, unit_keys) as records:
            planned = [
                store.PlannedRoute(
                    line.id, plan_route(line.file, request, records[caller.company_id]), digest
                )
                for (caller, request, digest), line in zip(starts, lines, strict=True)
            ]
            # The key comes before the units, since a repeat's units are running on its original.
            if not (created_at := await store.add(tx, planned)):
                raise KeyTaken
            for company_id, by_unit in records.items():
                own = [each for each, key in zip(planned, keys, strict=True) if key.company_id == company_id]
                await _refuse_pruned_keys(tx, company_id, [each.route.key for each in own])
                names = {name for each in own for name in _names(each.route)}
                held = await hold_store.reasons(tx, company_id, names)
                for line_key, route, _ in own:
                    require_available((by_unit[unit_id] for unit_id in route.units), held)
                    for unit_id, unit in route.units.items():
                        units.start(by_unit[unit_id], line_key, route.id, unit)
        await self._input_queue.add(tx, *((line_key, RouteAdded(route.id)) for line_key, route, _ in planned))
        return [
            view_of(route, line_key, route.status, created_at, created_at) for line_key, route, _ in planned
        ]


async def _refuse_pruned_keys(tx: Tx, company_id: str, keys: list[str]) -> None:
    """Call it after the insert, which waits for a pruning of the same key that is under way."""
    if pruned := await store.PRUNED_KEYS.among(tx, company_id, keys):
        raise Conflict(
            f"The key {pruned[0]} has already started a route, which has ended and been pruned."
            " Give a new route a key of its own.",
            code="key-reused",
            field="key",
        )


def _names(route: Route) -> set[str]:
    return {*route.units, *(unit.container for unit in route.units.values() if unit.container)}
