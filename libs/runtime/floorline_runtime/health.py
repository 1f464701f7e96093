"""The health endpoints: liveness, readiness, Prometheus metrics and queue backlogs."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, ProcessCollector, generate_latest
from sqlalchemy import Column, ColumnElement, Select, Table, func, select

from floorline_contracts.base import Model, now
from floorline_runtime import access
from floorline_runtime.bus.connection import Bus
from floorline_runtime.db.database import Database
from floorline_runtime.db.errors import DatabaseDown
from floorline_runtime.db.paging import Page
from floorline_runtime.db.write_check import WriteCheck
from floorline_runtime.faults import NO_POSTGRES, PUBLISHING_BLOCKED, DependencyFault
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
    def __init__(self, db: Database, bus: Bus) -> None:
        self._db = db
        self._bus = bus
        self._write_check = WriteCheck(db)
        #: What keeps the service from starting, while it waits for Postgres.
        self.start_fault: DependencyFault | None = None
        self._dependencies: dict[str, Callable[[], DependencyFault | None]] = {"rabbitmq": lambda: bus.fault}
        self._round_trips: dict[str, Callable[[], Awaitable[bool]]] = {}
        self._queues: dict[str, tuple[Table, Select[Any, datetime]]] = {}
        #: A service registers its own counters and histograms here.
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._up = self._gauge("dependency_up", "Whether the dependency takes work", "dependency")
        self._waiting = self._gauge("queue_waiting", "Items waiting in the queue", "queue")
        self._age = self._gauge("queue_oldest_age_seconds", "Age of the queue's oldest item", "queue")
        self._leases = self._gauge("leases_held", "Leases that this replica holds", "kind")

    def depends_on(
        self,
        dependency: str,
        fault: Callable[[], DependencyFault | None],
        round_trip: Callable[[], Awaitable[bool]] | None = None,
    ) -> None:
        """`round_trip` asks the dependency itself, since the connection to a frozen one stays open."""
        self._dependencies[dependency] = fault
        if round_trip:
            self._round_trips[dependency] = round_trip

    def connection_faults(self) -> list[DependencyFault]:
        """Of the brokers to which this replica is not connected. It does no I/O."""
        return [fault for check in self._dependencies.values() if (fault := check())]

    async def faults(self) -> list[DependencyFault]:
        """At most one for each dependency."""
        postgres: DependencyFault | None = NO_POSTGRES
        with suppress(TimeoutError):
            postgres = self.start_fault or await asyncio.wait_for(self._write_check.fault(), _CHECK_SEC)
        is_blocked = self._bus.link and await self._bus.link.is_blocked()
        found = [postgres, PUBLISHING_BLOCKED if is_blocked else None, *self.connection_faults()]
        return [fault for fault in found if fault]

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
        async def ready(scope: Literal["all", "reads"] = "all") -> dict[str, str]:
            """A 503 names each dependency that is down or takes no work, and why.

            With `scope=reads` it asks only whether Postgres can be read. A load balancer should use that,
            so that the dashboard stays reachable to say what is wrong.
            """
            if scope == "all":
                faults = await self.faults()
            else:
                faults = [] if await self._can_read() else [self.start_fault or NO_POSTGRES]
            if faults:
                causes = "; ".join(fault.description for fault in faults)
                raise Unavailable(f"Not ready: {causes}.", code="not-ready")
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

    async def _can_read(self) -> bool:
        with suppress(DatabaseDown, TimeoutError):
            await asyncio.wait_for(self._db.execute("SELECT true"), _CHECK_SEC)
            return True
        return False

    async def _refresh_gauges(self) -> None:
        down = {fault.dependency for fault in await self.faults()}
        for name in ("postgres", *self._dependencies):
            self._up.labels(name).set(name not in down)
        can_read = "postgres" not in down or await self._can_read()
        for backlog in await self._backlogs(None) if can_read else []:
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
