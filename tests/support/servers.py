"""The Postgres and RabbitMQ that tests share. Each site in them has its own database and queues.

Every test run starts its own pair. To keep one pair running between runs instead:

    python -m tests.support.servers FOLDER &
    FLOORLINE_TEST_SERVERS=FOLDER pytest …
"""

import asyncio
import os
import sys
import tempfile
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from floorline_cli.stack.postgres import Postgres
from floorline_cli.stack.rabbitmq import RabbitMQ


@dataclass
class Servers:
    postgres: Postgres
    rabbitmq: RabbitMQ

    @classmethod
    def at(cls, folder):
        return cls(Postgres(folder / "postgres"), RabbitMQ(folder / "rabbitmq"))


@asynccontextmanager
async def running_servers(folder):
    servers = Servers.at(folder)
    try:
        await asyncio.gather(servers.postgres.start(), servers.rabbitmq.start())
        yield servers
    finally:
        await asyncio.gather(servers.postgres.stop(), servers.rabbitmq.kill())


@asynccontextmanager
async def shared_servers():
    if kept := os.environ.get("FLOORLINE_TEST_SERVERS"):
        yield Servers.at(Path(kept))
        return
    with tempfile.TemporaryDirectory(prefix="floorline-servers-") as folder:
        async with running_servers(Path(folder)) as servers:
            yield servers


async def keep_running(folder):
    async with running_servers(folder):
        print(f"Running. Set FLOORLINE_TEST_SERVERS={folder}", flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(keep_running(Path(sys.argv[1]).absolute()))
