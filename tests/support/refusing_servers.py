"""Servers that answer and take no work. Use these only on servers that the test has started for itself."""

import asyncio
import os
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import asyncpg

from floorline_cli.stack.programs import RABBITMQ
from tests.support.waiting import until


async def _run(*argv, env=None):
    process = await asyncio.create_subprocess_exec(
        *argv, env=env, stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.STDOUT
    )
    output, _ = await process.communicate()
    return process.returncode, output.decode()


@asynccontextmanager
async def _configured(postgres, **settings):
    """Changes the server's settings, also for the sessions that are open. Yields one of those."""
    connection = await asyncpg.connect(postgres.url)
    try:
        for name, value in settings.items():
            await connection.execute(f"ALTER SYSTEM SET {name} = {value}")
        await connection.execute("SELECT pg_reload_conf()")
        for name, value in settings.items():
            await until(lambda n=name, v=value: connection.fetchval("SELECT current_setting($1) = $2", n, v))
        yield connection
    finally:
        for name in settings:
            await connection.execute(f"ALTER SYSTEM RESET {name}")
        await connection.execute("SELECT pg_reload_conf()")
        await connection.close()


@asynccontextmanager
async def read_only(postgres):
    """As a managed Postgres becomes when its storage runs low."""
    async with _configured(postgres, default_transaction_read_only="on"):
        yield


async def _limit_file_size(postgres, connection, limit):
    # Without CAP_SYS_RESOURCE, as in a container, even root may change only the limits of its own user.
    as_owner = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"] * (os.geteuid() == 0)

    async def apply(pid):
        status, output = await _run(*as_owner, "prlimit", f"--pid={pid}", f"--fsize={limit}:")
        assert status == 0 or not Path(f"/proc/{pid}").exists(), output  # noqa: ASYNC240

    await apply(postgres.pid)  # first, so that every later session inherits it
    background = await connection.fetchval(
        "SELECT array_agg(pid) FROM pg_stat_activity WHERE backend_type <> 'client backend'"
    )
    for pid in {*_children(postgres.pid)} - {*background}:
        await apply(pid)


def _children(pid):
    with suppress(FileNotFoundError):
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return []


@asynccontextmanager
async def full_disk(postgres):
    """No table or temporary file can grow, while a write that fits in an existing page still succeeds.

    That is how a full disk behaves for as long as the WAL has recycled files to fill. It is done with a limit
    on the file size of the sessions' processes, so it needs no mount and uses no space. They must then leave
    the WAL to its own process, so commits are asynchronous meanwhile: do not kill Postgres inside this.
    """
    async with _configured(postgres, synchronous_commit="off", autovacuum="off") as connection:
        # A new session writes the catalog's cache file if it is missing, and ends if it cannot.
        for [name] in await connection.fetch("SELECT datname FROM pg_database WHERE datallowconn"):
            await (await asyncpg.connect(postgres.url, database=name)).close()
        try:
            await _limit_file_size(postgres, connection, 0)
            yield
        finally:
            await _limit_file_size(postgres, connection, "unlimited")


@asynccontextmanager
async def memory_alarm(rabbitmq):
    """A real alarm: RabbitMQ blocks each connection that publishes."""
    env = {**rabbitmq.child.env, "RABBITMQ_CTL_ERL_ARGS": "+S 1 +sbwt none"}

    async def set_watermark(fraction):
        status, output = await _run(
            RABBITMQ.path().with_name("rabbitmqctl"), "set_vm_memory_high_watermark", fraction, env=env
        )
        assert status == 0, output

    await set_watermark("0.000001")
    try:
        yield
    finally:
        await set_watermark("0.4")
