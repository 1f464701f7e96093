"""The processes of a full run: two replicas of each service and a connector, on a clock of their own."""

import asyncio
import logging
import os
import secrets
import signal
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

from floorline_cli.stack.process import ChildProcess
from floorline_cli.stack.programs import POSTGRES
from floorline_contracts.bus import SERVICES
from floorline_sim.mail import MailCatcher
from tests.support.api import Account
from tests.support.servers import running_servers
from tests.support.site import Site, as_environment
from tests.support.stepped_clock import SteppedClock

RELEASE = Path(__file__).parents[1] / "bench/.installed/release/.venv/bin/floorline"


class ConnectorProcess:
    """`floorline connect`, with the methods by which a service's replica is struck."""

    def __init__(self, child):
        self.child = child
        self.start, self.stop, self.kill = child.start, child.stop, child.kill

    def freeze(self):
        os.kill(self.child.pid, signal.SIGSTOP)

    def thaw(self):
        os.kill(self.child.pid, signal.SIGCONT)


class Installation:
    def __init__(self, site, mail):
        self.site = site
        self.mail = mail
        self.clock = SteppedClock(site.folder / "clock")
        self._key = secrets.token_hex(24)
        self._settings = {
            "line-gateway": {"connector_key": self._key},
            "hook-runner": {"smtp_url": f"smtp://127.0.0.1:{mail.port}", "mail_from": "plant@example.com"},
        }
        url = f"http://127.0.0.1:{site.first_ports['line-gateway']}"
        self.connector = ConnectorProcess(
            ChildProcess(
                "connector",
                self.clock.command("connect", "--url", url, "--state", site.folder / "connector"),
                as_environment({"token": self._key, "allow_loopback": True}),
                site.folder / "connector.log",
            )
        )

    @property
    def replicas(self):
        return [replica for group in self.site.replicas.values() for replica in group]

    async def start(self):
        """Starts today's code, and gives a new company's admin."""
        await self._start_services(lambda service: self.clock.command("serve", service))
        await self.connector.start()
        return await self.site.company()

    async def start_release(self):
        """Starts the release on an empty database, and gives the admin of a company that it has made."""
        await self.site.identity.execute("DROP SCHEMA identity CASCADE")  # the site has made today's
        await self._start_services(lambda service: [RELEASE, "serve", service])
        command = await asyncio.create_subprocess_exec(
            *(RELEASE, "create-company", "Lines"),
            env=as_environment(self.site.settings),
            stdout=asyncio.subprocess.PIPE,
        )
        output, _ = await command.communicate()
        assert command.returncode == 0, output
        return Account(self.site, None, "Lines", None, "admin", output.split()[-1].decode())

    async def upgrade(self):
        """As CHANGELOG.md says, but one replica of each service is killed, and leaves its work half done."""
        pairs = self.site.replicas.values()
        await asyncio.gather(*(end for first, second in pairs for end in (first.kill(), second.stop())))
        for replica in self.replicas:
            replica.child.argv = self.clock.command("serve", replica.child.name)
        await asyncio.gather(*(replica.start() for replica in self.replicas))
        await self.connector.start()

    @property
    def children(self):
        return [each.child for each in (*self.replicas, self.connector)]

    async def keep_database(self):
        path, pg_dump = self.site.folder / "database.sql", POSTGRES.path().with_name("pg_dump")
        dump = await asyncio.create_subprocess_exec(pg_dump, "--file", path, self.site.database_url)
        await dump.wait()
        print(f"The database is in {path}")

    async def _start_services(self, command):
        for service in SERVICES:
            settings = await self.site.settings_of(service) | self._settings.get(service, {})
            for _ in range(2):
                self.site.add_replica(service, settings, command(service))
        await asyncio.gather(*(replica.start() for replica in self.replicas))


@asynccontextmanager
async def new_installation(title):
    """On servers of its own, with nothing started. This process's simulated machines share its clock."""
    folder = Path(tempfile.mkdtemp(prefix="floorline-chaos-"))
    logging.basicConfig(filename=folder / "run.log", format="%(asctime)s %(name)s %(message)s")
    logging.getLogger("tests.chaos").setLevel(logging.INFO)
    print(f"{title}, default settings. Logs are in {folder}", flush=True)
    async with running_servers(folder) as servers, Site(servers, folder) as site, MailCatcher() as mail:
        installation = Installation(site, mail)
        installation.clock.follow()
        try:
            yield installation
        finally:
            await installation.connector.kill()
