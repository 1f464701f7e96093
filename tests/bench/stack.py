"""A new `floorline up` with default settings, the peers that run beside it, and what they all cost."""

import asyncio
import contextlib
import json
import os
import tempfile
from collections import Counter
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from types import SimpleNamespace

import asyncpg
import httpx

from floorline_cli.stack.process import free_port, is_listening
from floorline_cli.stack.rabbitmq import RabbitMQ
from tests.bench.wire import Target
from tests.stack.processes import descendants
from tests.stack.up import FLOORLINE, floorline_up
from tests.support.api import Account, Api
from tests.support.waiting import until

HERE = Path(__file__).parent
PEERS = HERE / "peers"
INSTALLED = HERE / ".installed"
#: The `floorline` command of the release that install.sh installs, and its name in the table.
RELEASE = (INSTALLED / "release/.venv/bin/python", "-m", "floorline_cli")
THE_RELEASE = "The release"

# The kernel stops a program that is started through this when the benchmark ends, even by SIGKILL.
_ENDS_WITH_PARENT = ("setpriv", "--pdeathsig", "TERM")


def _with_descendants(pid, name):
    for member in (pid, *descendants(pid)):
        with contextlib.suppress(OSError):
            yield Path(f"/proc/{member}/{name}").read_text()


def cpu_sec(pid):
    """Of a process and all its descendants, those that have ended too."""
    ticks = (stat.rpartition(")")[2].split()[11:15] for stat in _with_descendants(pid, "stat"))
    return sum(int(tick) for four in ticks for tick in four) / os.sysconf("SC_CLK_TCK")


def resident_mb(pid):
    pages = sum(int(statm.split()[1]) for statm in _with_descendants(pid, "statm"))
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


class Stack:
    def __init__(self, up, http):
        self.folder, self.http, self.facts = up.folder, http, up.stack
        self.pids = dict(self.facts["pids"])
        self.admin = Account(self, None, None, None, "admin", self.facts["adminToken"])

    def replica(self, service):
        return SimpleNamespace(url=self.facts["urls"][service])

    async def token(self, name, *roles):
        user = await self.admin.rows.post("/api/users", {"name": name, "roles": roles})
        return (await self.admin.rows.post(f"/api/users/{user['id']}/tokens", {}))["token"]

    def api(self, service, token):
        return Api(self, service, token)

    def target(self, service, token):
        return Target(self.replica(service).url, token)

    async def sql(self, statement):
        connection = await asyncpg.connect(self.facts["databaseUrl"])
        try:
            return await connection.fetch(statement)
        finally:
            await connection.close()

    @contextmanager
    def costs(self, label, count):
        """Prints each process's CPU time for one of the `count` pieces of work done meanwhile."""

        def used():
            own = sum(os.times()[:2])
            return Counter({name: cpu_sec(pid) for name, pid in self.pids.items()} | {"the load": own})

        before = used()
        yield
        spent = used() - before
        shares = [
            f"{name} {seconds / count * 1000:.2f}"
            for name, seconds in spent.most_common()
            if seconds > spent.total() / 50
        ]
        print(f"  {label}, ms of CPU each: {', '.join(shares)}")

    @asynccontextmanager
    async def peer(self, name, *command, **settings):
        environment = {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(PEERS),
            "PYTHONWARNINGS": "ignore",
            "BROKER_URL": RabbitMQ(self.folder / "rabbitmq").url,
            "DATABASE_URL": self.facts["databaseUrl"],
            **{setting: json.dumps(value) for setting, value in settings.items()},
        }
        process = await asyncio.create_subprocess_exec(
            *_ENDS_WITH_PARENT, *command, cwd=self.folder, env=environment
        )
        self.pids[name] = process.pid
        try:
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.terminate()
            await process.wait()
            del self.pids[name]

    @asynccontextmanager
    async def serving_peer(self, name, *command, **settings):
        port = free_port()
        async with self.peer(name, *command, "--port", str(port), **settings):
            await until(lambda: is_listening(port), timeout=120)
            yield Target(f"http://127.0.0.1:{port}")

    def fastapi(self, module, **settings):
        uvicorn = (INSTALLED / "venv/bin/uvicorn", "--log-level=warning", "--no-access-log")
        return self.serving_peer("FastAPI", *uvicorn, f"{module}:api", **settings)


@asynccontextmanager
async def new_stack(command=FLOORLINE):
    # Not under /tmp, which may be in memory, where an fsync costs nothing.
    with tempfile.TemporaryDirectory(prefix=".stack-", dir=HERE) as parent:
        async with (
            floorline_up(Path(parent, "stack"), command=(*_ENDS_WITH_PARENT, *command)) as up,
            httpx.AsyncClient(trust_env=False, timeout=60) as http,
        ):
            try:
                pids = (await up.ready())["pids"]
                yield Stack(up, http)
                assert up.stack["pids"] == pids, "a part of the stack died and was restarted"
            finally:
                with contextlib.suppress(ProcessLookupError):  # Ctrl-C reaches it too
                    up.process.terminate()
                await up.process.wait()
