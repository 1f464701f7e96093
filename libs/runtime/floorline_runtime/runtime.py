"""Wires the runtime's parts together for one service. A service's own wiring is in its app.py."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AsyncExitStack
from datetime import timedelta

from fastapi import APIRouter

from floorline_contracts.base import duration
from floorline_contracts.bus import CatchUp, Probe, ProbeReply, ServiceName, snake_name
from floorline_contracts.escalations import AlertEnded
from floorline_runtime import audit, tables
from floorline_runtime.alerts import Alerts
from floorline_runtime.balancer import Balancer
from floorline_runtime.bus.calls import Calls
from floorline_runtime.bus.connection import Bus, Receivers
from floorline_runtime.bus.cursors import Cursors
from floorline_runtime.bus.dead_letters import DeadLetters
from floorline_runtime.bus.events import Events
from floorline_runtime.bus.handlers import Handlers
from floorline_runtime.bus.relay import Relay
from floorline_runtime.bus.signals import Signals
from floorline_runtime.bus.subscriber import Subscriber
from floorline_runtime.bus.window import RoutineWindow, Traffic
from floorline_runtime.db.database import Database, Queries
from floorline_runtime.db.errors import DatabaseDown, StandbyDatabase, WritesRefused
from floorline_runtime.db.leases import IS_FORGETTABLE, Leases
from floorline_runtime.db.schema import MigrationSet, migrate
from floorline_runtime.faults import outage_report
from floorline_runtime.health import Health
from floorline_runtime.http import dry_run
from floorline_runtime.identity.installation import Installation, join, read_home
from floorline_runtime.identity.tables import IDENTITY
from floorline_runtime.identity.tokens import Tokens
from floorline_runtime.lanes import Lane, Lanes
from floorline_runtime.logs import log
from floorline_runtime.retention import Retention
from floorline_runtime.settings import BadSetting, Settings
from floorline_runtime.vault import Vault
from floorline_runtime.workers import RETRY_SEC, Workers, log_failure

_RELAY = "events"
_RESTORED = (
    "FLOORLINE_DATABASE_URL: the database was restored meanwhile, or a standby took over. Start again."
)


def shared_migration_sets(service: ServiceName) -> list[MigrationSet]:
    """The tables that the runtime needs, before the service's own."""
    return [
        IDENTITY,
        MigrationSet(snake_name(service), tables.metadata, tables.MIGRATIONS, "runtime_version"),
    ]


class Runtime:
    """Building it does no I/O. Nothing runs until the database is migrated and the workers start."""

    #: Known by the time that any worker or resource starts.
    installation: Installation

    def __init__(self, service: ServiceName, settings: Settings) -> None:
        self.service = service
        self.workers = Workers()
        self._opened = AsyncExitStack()
        self.db = Database(
            settings.database_url.get_secret_value(),
            snake_name(service),
            connections=settings.database_connections,
        )
        self.db.connection_checks.append(self._require_same_home)
        self.vault = Vault(settings)
        self.tokens = Tokens(self.db)
        self.retention = Retention(self.db, self.workers)
        self.leases = Leases(self.db, settings.lease_timeout_sec)
        self.bus = Bus(settings.amqp_url.get_secret_value(), settings.bus_prefix, service)
        self.health = Health(self.db, self.bus)
        self._balancer = Balancer(self.leases, self.health.connection_faults, self.workers)
        self.signals = Signals(self.bus)
        self.calls = Calls(self.bus, self.workers)
        self.relay, self.events = self._wire_sending()
        self.alerts = Alerts(self.events)
        self.handlers = Handlers()
        self.handlers.on(AlertEnded, self.alerts.apply_endings)
        self._dead_letters = DeadLetters(service, self.db, self.handlers, self.alerts, self.workers)
        self.subscriber = self._wire_receiving()
        self.calls.answer(Probe, self._answer_probe)
        self.workers.run_forever("presence", self._stay_present)
        self.retention.prune(tables.leases.c.since, timedelta(days=1), IS_FORGETTABLE)
        if settings.keep_audit:
            self.retention.prune(tables.audit.c.created_at, duration(settings.keep_audit))

    def lanes(
        self,
        kind: str,
        work: Callable[[Lane], Awaitable[None]],
        waiting: Callable[[], Awaitable[Iterable[str]]],
    ) -> Lanes:
        lanes = Lanes(kind, work, waiting, self.leases, self.signals, self.workers)
        self.health.watch_lanes(lanes)
        self._balancer.lanes.append(lanes)
        return lanes

    def routers(self) -> list[APIRouter]:
        return [
            self.health.routes(),
            self._dead_letters.routes(),
            audit.routes(self.db),
            dry_run.routes(self.db),
        ]

    async def start(self, migration_sets: list[MigrationSet]) -> None:
        """Waits for Postgres, migrates it, and starts the workers."""
        while not self.workers.stopping.is_set():
            try:
                await migrate(self.db.url, *migration_sets)
                # Requests use self.db as soon as it opens, and none may seal a secret with the wrong key.
                async with Database(self.db.url, self.db.schema) as db:
                    self.installation = await join(db, self.vault)
                    await self.vault.load_hashing_keys(db)
                    await self.relay.register_subscriptions(db)
            except DatabaseDown as error:
                log_failure("starting", error)
                self.health.start_fault = error.fault if isinstance(error, WritesRefused) else None
                await asyncio.sleep(RETRY_SEC)
            else:
                self.health.start_fault = None
                await self._opened.enter_async_context(self.db)
                await self.workers.start()
                log.info("started")
                return

    async def close(self) -> None:
        await self.workers.close()
        await self._opened.aclose()

    async def _stay_present(self) -> None:
        """Checks for a restore each time that the lease connection opens, so no work is done on a copy."""
        if (await join(self.db, self.vault)).epoch != self.installation.epoch:
            raise BadSetting(_RESTORED)
        await self.leases.stay_present(self.vault.announce)

    async def _require_same_home(self, connection: Queries) -> None:
        """After a failover the pool can reach the new server while the lease connection hangs on the old."""
        home = await read_home(connection)
        if home is None:
            raise StandbyDatabase
        if home != self.installation.home:
            self.workers.stop_with(BadSetting(_RESTORED))
            raise DatabaseDown(
                "The database has been replaced, so this service is restarting. Try again soon."
            )

    async def _answer_probe(self, _probe: Probe) -> ProbeReply:
        if self._balancer.is_relieved:  # its faults hold up no work
            return ProbeReply(down=[])
        cut_off = [] if self.leases.present.is_set() else [self.service]
        refusals = [fault] if (fault := self.db.recent_write_fault) else []
        return outage_report([*cut_off, *await self.health.silent_dependencies()], refusals)

    def _epoch(self) -> str:
        return self.installation.epoch

    def _wire_sending(self) -> tuple[Relay, Events]:
        async def always() -> list[str]:
            return [_RELAY]

        traffic = Traffic()
        relay = Relay(self.db, self.bus, traffic, self._epoch)
        lanes = self.lanes("relay", relay.work, always)
        window = RoutineWindow(traffic, self.calls, lambda: lanes.wake(_RELAY))
        self.calls.answer(CatchUp, relay.replay)
        self.workers.every("pruning streams", 10, relay.prune)
        self.health.watch_queue("unrelayed-events", tables.outbox.c.created_at, size=tables.outbox.c.size)
        self.health.watch_queue("unread-event-batches", tables.stream_batches.c.created_at)
        return relay, Events(self.service, window.on_committed)

    def _wire_receiving(self) -> Subscriber:
        cursors = Cursors(self.db, self.handlers, self._dead_letters)
        subscriber = Subscriber(self.bus, cursors, self.calls, self.workers, self._epoch)
        receivers = Receivers(
            events=subscriber.receive,
            calls=self.calls.receive_call,
            replies=self.calls.receive_reply,
            signals=self.signals.receive,
        )
        self.workers.run_forever("bus", lambda: self.bus.stay_connected(receivers))
        self.workers.run_forever("signals", self.signals.keep_broadcasting)
        self.health.watch_queue("parked-events", tables.dead_letters.c.created_at)
        return subscriber
