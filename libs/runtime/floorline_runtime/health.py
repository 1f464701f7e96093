"""The health endpoints: liveness, readiness, Prometheus metrics and queue backlogs."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, ProcessCollector, generate_latest
from sqlalchemy import Column, ColumnElement, Select, Table, func, select

from floorline_contracts.base import Model, now
from floorline_runtime import access
from floorline_runtime.db.database import Database
from floorline_runtime.db.errors import DatabaseDown
from floorline_runtime.db.paging import Page
from floorline_runtime.http.callers import Anyone
from floorline_runtime.http.routing import api_router
from floorline_runtime.lanes import Lanes
from floorline_runtime.problems import Unavailable

_CHECK_SEC = 3


class Backlog(Model):
    queue: str
    waiting: int
    oldest: datetime | None


class Health:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._dependencies: dict[str, Callable[[], object]] = {}
        self._round_trips: dict[str, Callable[[], Awaitable[bool]]] = {}
        self._queues: dict[str, tuple[Table, Select[Any, datetime]]] = {}
        #: A service registers its own counters and histograms here.
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._up = self._gauge("dependency_up", "Whether the dependency answers", "dependency")
        self._waiting = self._gauge("queue_waiting", "Items waiting in the queue", "queue")
        self._age = self._gauge("queue_oldest_age_seconds", "Age of the queue's oldest item", "queue")
        self._leases = self._gauge("leases_held", "Leases that this replica holds", "kind")

    def depends_on(
        self,
        dependency: str,
        is_up: Callable[[], object],
        round_trip: Callable[[], Awaitable[bool]] | None = None,
    ) -> None:
        """`round_trip` asks the dependency itself, since the connection to a frozen one stays open."""
        self._dependencies[dependency] = is_up
        if round_trip:
            self._round_trips[dependency] = round_trip

    async def silent_dependencies(self) -> list[str]:
        """Those whose round trip fails, or takes too long."""
        silent = []
        for name, round_trip in self._round_trips.items():
            with suppress(TimeoutError):
                if await asyncio.wait_for(round_trip(), _CHECK_SEC):
                    continue
            silent.append(name)
        return silent

    def watch_queue(
        self,
        queue: str,
        since: Column[datetime],
        *waiting: ColumnElement[bool],
        size: Column[int] | None = None,
    ) -> None:
        """Reports a queue's length and age. It is the rows of `since`'s table that meet every condition.

        `size` says how many items a row holds, if it can be more than one.
        """
        length = func.count() if size is None else func.coalesce(func.sum(size), 0)
        self._queues[queue] = (since.table, select(length, func.min(since)).where(*waiting))

    def watch_lanes(self, lanes: Lanes) -> None:
        self._leases.labels(lanes.kind).set_function(lambda: len(lanes.running))

    def routes(self) -> APIRouter:
        api = api_router("Operations")

        @api.get("/healthz")
        async def alive() -> dict[str, str]:
            return {"status": "alive"}

        @api.get("/readyz")
        async def ready() -> dict[str, str]:
            """A 503 names each dependency that is down."""
            if down := [name for name, up in (await self._check()).items() if not up]:
                raise Unavailable(f"Not ready: cannot reach {' or '.join(down)}.", code="not-ready")
            return {"status": "ready"}

        @api.get("/metrics", response_class=PlainTextResponse)
        async def metrics() -> Response:
            await self._refresh_gauges()
            return Response(generate_latest(self.registry), media_type=CONTENT_TYPE_LATEST)

        @api.get("/api/backlogs")
        async def list_backlogs(caller: Anyone) -> Page[Backlog]:
            """How much of the company's work waits in each of this service's queues. It needs a role."""
            access.to_see_work(caller).require_anywhere()
            return Page(items=await self._backlogs(caller.company_id), next_cursor=None)

        return api

    def _gauge(self, name: str, meaning: str, label: str) -> Gauge:
        return Gauge(f"floorline_{name}", meaning, [label], registry=self.registry)

    async def _check(self) -> dict[str, bool]:
        up = {"postgres": False} | {name: bool(is_up()) for name, is_up in self._dependencies.items()}
        with suppress(DatabaseDown, TimeoutError):
            up["postgres"] = await asyncio.wait_for(self._db.value("SELECT true"), _CHECK_SEC)
        return up

    async def _refresh_gauges(self) -> None:
        dependencies = await self._check()
        for name, up in dependencies.items():
            self._up.labels(name).set(up)
        for backlog in await self._backlogs(None) if dependencies["postgres"] else []:
            self._waiting.labels(backlog.queue).set(backlog.waiting)
            self._age.labels(backlog.queue).set(
                (now() - backlog.oldest).total_seconds() if backlog.oldest else 0
            )

    async def _backlogs(self, company_id: str | None) -> list[Backlog]:
        backlogs = []
        for queue, (table, query) in self._queues.items():
            if company_id is not None:
                if "company_id" not in table.c:
                    continue
                query = query.where(table.c.company_id == company_id)
            [(count, oldest)] = await self._db.rows(query)
            backlogs.append(Backlog(queue=queue, waiting=count, oldest=oldest))
        return backlogs
