"""One installation of Floorline: a database, queues and a broker of its own, and services as processes."""

import asyncio
import importlib
import os
import re
import secrets
import signal
from collections import defaultdict
from contextlib import AsyncExitStack, suppress
from functools import cached_property

import aio_pika
import asyncpg
import httpx

from floorline_cli.stack.mosquitto import Mosquitto
from floorline_cli.stack.process import ChildProcess, free_port
from floorline_contracts.bus import SERVICES, snake_name
from floorline_runtime.db.database import Database
from floorline_runtime.db.schema import migrate
from floorline_runtime.identity import setup
from floorline_runtime.settings import Settings
from tests.support.api import Account
from tests.support.forked import ForkedService
from tests.support.peer import Peer

open_sites = []


def service_named(name):
    return importlib.import_module(f"{snake_name(name)}.app").SERVICE


def as_environment(settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("FLOORLINE_")}
    return inherited | {f"FLOORLINE_{name.upper()}": str(value) for name, value in settings.items()}


class Replica:
    def __init__(self, site, service, port, settings, argv=None):
        self.url = f"http://127.0.0.1:{port}"
        self.frozen = self.ready = False
        self._http = site.http
        env, log = as_environment({**settings, "port": port}), site.folder / f"{service}-{port}.log"
        self.child = ChildProcess(service, argv, env, log) if argv else ForkedService(service, env, log)

    @property
    def answers(self):
        return self.ready and self.child.running and not self.frozen

    @property
    def log(self):
        return self.child.log.read_text()

    @property
    def errors(self):
        return [line for line in self.log.splitlines() if '"level": "error"' in line]

    async def start(self):
        self.frozen = self.ready = False
        await self.child.start()
        await self.child.ready(self.is_ready)
        self.ready = True

    async def is_ready(self):
        with suppress(httpx.TransportError):
            return (await self._http.get(f"{self.url}/readyz")).is_success
        return False

    async def leases_held(self, kind):
        metrics = (await self._http.get(f"{self.url}/metrics")).text
        return float(re.search(rf'^floorline_leases_held{{kind="{kind}"}} (\S+)', metrics, re.M)[1])

    async def stop(self):
        """SIGTERM, as in a rolling restart."""
        self.ready = False
        await self.child.stop(timeout=90)

    async def kill(self):
        self.ready = False
        await self.child.kill()

    def freeze(self):
        self.frozen = True
        os.kill(self.child.pid, signal.SIGSTOP)

    def thaw(self):
        os.kill(self.child.pid, signal.SIGCONT)
        self.frozen = False


class Site:
    def __init__(self, servers, folder):
        self.servers = servers
        self.folder = folder
        self.name = f"site_{secrets.token_hex(6)}"
        self.database_url = f"{servers.postgres.url.rpartition('/')[0]}/{self.name}"
        self.replicas = defaultdict(list)
        self.first_ports = {service: free_port() for service in SERVICES}
        self.settings = {
            "database_url": self.database_url,
            "amqp_url": servers.rabbitmq.url,
            "bus_prefix": self.name,
            "secret_key": secrets.token_hex(32),
            "allow_loopback": True,
        }
        self._opened = AsyncExitStack()

    async def __aenter__(self):
        await self._administer(f"CREATE DATABASE {self.name}")
        self._opened.push_async_callback(self._remove)
        self.identity = await self._opened.enter_async_context(setup.open_identity(self.database_url))
        self.http = await self._opened.enter_async_context(
            httpx.AsyncClient(timeout=60, trust_env=False, verify=False)  # plain HTTP: spare loading the CAs
        )
        open_sites.append(self)
        return self

    async def __aexit__(self, *_):
        open_sites.remove(self)
        await self._opened.aclose()

    @cached_property
    def mosquitto(self):
        """Started with line-gateway."""
        mosquitto = Mosquitto(self.folder / "mosquitto")
        self._opened.push_async_callback(mosquitto.kill)
        return mosquitto

    async def start(self, *services, replicas=1, **settings):
        """Adds replicas of each service, and returns them once ready. `settings` are named as in the code."""
        added = []
        for service in services:
            await migrate(self.database_url, *service_named(service).migration_sets())
            all_settings = await self.settings_of(service) | settings
            added += [self.add_replica(service, all_settings) for _ in range(replicas)]
        await asyncio.gather(*(replica.start() for replica in added))
        return added

    async def ensure(self, *services):
        await self.start(*(service for service in services if not self.replicas[service]))

    def add_replica(self, service, settings, argv=None):
        port = free_port() if self.replicas[service] else self.first_ports[service]
        replica = Replica(self, service, port, settings, argv)
        self.replicas[service].append(replica)
        self._opened.push_async_callback(replica.kill)
        return replica

    def replica(self, service):
        """One that can answer, if there is any."""
        return max(self.replicas[service], key=lambda replica: replica.answers)

    async def play(self, service, wire=None, **settings):
        """Stands in for a service that is not running here. `wire(runtime)` can add answers to calls."""
        peer = Peer(service, Settings(**self.settings | settings))
        if wire:
            wire(peer.runtime)
        self._opened.push_async_callback(peer.stop)
        await peer.start()
        return peer

    async def company(self, *, password=None):
        """A new, empty company, as its admin."""
        name = f"company-{secrets.token_hex(4)}"
        founded = await setup.create_company(self.identity, name, password=password)
        return Account(self, founded.company_id, name, founded.admin_id, "admin", founded.token)

    async def database(self, service):
        """A service's own tables, for what no API can arrange or show."""
        return await self._opened.enter_async_context(Database(self.database_url, snake_name(service)))

    async def delete_queues(self):
        async with await aio_pika.connect(self.servers.rabbitmq.url) as connection:
            channel = await connection.channel()
            for kind in ("events", "calls"):
                for service in SERVICES:
                    await channel.queue_delete(f"{self.name}.{kind}.{service}")
                await channel.exchange_delete(f"{self.name}.{kind}")

    async def settings_of(self, service):
        if service == "line-gateway":
            if not self.mosquitto.running:
                await self.mosquitto.start()
            return self.settings | {"mqtt_url": self.mosquitto.url}
        if service == "escalations-api":
            urls = {
                f"{snake_name(name)}_url": f"http://127.0.0.1:{port}"
                for name, port in self.first_ports.items()
            }
            return self.settings | urls
        return dict(self.settings)

    async def _administer(self, statement):
        connection = await asyncpg.connect(self.servers.postgres.url)
        try:
            await connection.execute(statement)
        finally:
            await connection.close()

    async def _remove(self):
        with suppress(OSError):  # a test of outages may end with its servers down
            await self._administer(f"DROP DATABASE {self.name} WITH (FORCE)")
            await self.delete_queues()
