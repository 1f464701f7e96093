"""Each private server: closed to strangers, durable through a kill, and empty after a wipe."""

import asyncio
import json
import shutil
from contextlib import asynccontextmanager

import aio_pika
import aiomqtt
import asyncpg
import pytest

from floorline_cli.stack.mosquitto import Mosquitto
from floorline_cli.stack.postgres import Postgres
from floorline_cli.stack.programs import StackError
from floorline_cli.stack.rabbitmq import RabbitMQ
from tests.support.waiting import until

pytestmark = pytest.mark.integration


@asynccontextmanager
async def started(server):
    await server.start()
    try:
        yield server
    finally:
        await server.kill()


@pytest.fixture
def folder(tmp_path):
    """Too long for a Unix socket, hard to quote, and out of every other user's reach."""
    private = tmp_path / "Zoë's plant"
    private.mkdir(mode=0o700)
    return private / ("long " * 30)


async def sql(url, statement):
    connection = await asyncpg.connect(url)
    try:
        return await connection.fetchval(statement)
    finally:
        await connection.close()


async def test_postgres(folder):
    async with started(Postgres(folder)) as first:
        assert await sql(first.url, "SHOW fsync") == "on"
        await sql(first.url, "CREATE TABLE kept ()")
        with pytest.raises(asyncpg.InvalidPasswordError):
            await sql(first.url.replace(first.access.password, "guess"), "SELECT 1")
    async with started(Postgres(folder)) as second:
        assert await sql(first.url, "SELECT to_regclass('kept')") == "kept"
    second.wipe()
    async with started(second):
        assert await sql(first.url, "SELECT to_regclass('kept')") is None


async def test_a_first_start_that_was_cut_short_is_done_again(folder):
    postgres = Postgres(folder)
    starting = asyncio.create_task(postgres.start())
    await until((postgres.data / "cluster/PG_VERSION").exists)
    starting.cancel()
    await asyncio.wait([starting])
    assert starting.cancelled()
    async with started(postgres):
        assert await sql(postgres.url, "SELECT 1") == 1


async def has_queue(url):
    async with await aio_pika.connect(url) as connection:
        try:
            await (await connection.channel()).get_queue("kept")
        except aio_pika.exceptions.ChannelNotFoundEntity:
            return False
        return True


async def test_rabbitmq(folder):
    async with started(RabbitMQ(folder)) as first:
        async with await aio_pika.connect(first.url) as connection:
            channel = await connection.channel()
            await channel.declare_queue("kept", durable=True, arguments={"x-queue-type": "quorum"})
        with pytest.raises(ConnectionError, match="ACCESS_REFUSED"):
            await aio_pika.connect(f"amqp://guest:guest@127.0.0.1:{first.port}/")
    async with started(RabbitMQ(folder)) as second:
        assert await has_queue(first.url)
    second.wipe()
    async with started(second):
        assert not await has_queue(first.url)


async def ask_plugin(server, **command):
    login = {"username": "admin", "password": server.access.password}
    async with aiomqtt.Client("127.0.0.1", server.port, **login) as admin:
        await admin.subscribe("$CONTROL/dynamic-security/v1/response")
        await admin.publish("$CONTROL/dynamic-security/v1", json.dumps({"commands": [command]}))
        return json.loads((await anext(admin.messages)).payload)["responses"][0].get("data")


async def test_mosquitto(folder):
    async with started(Mosquitto(folder)) as first:
        await ask_plugin(first, command="createClient", username="cut-01", password="secret")
        for login in ({}, {"username": "admin", "password": "guess"}):
            with pytest.raises(aiomqtt.MqttError, match="Not authorized"):
                async with aiomqtt.Client("127.0.0.1", first.port, **login):
                    pass
    async with started(Mosquitto(folder)) as second:
        assert (await ask_plugin(first, command="listClients"))["clients"] == ["admin", "cut-01"]
    shutil.rmtree(folder)
    async with started(second):
        assert (await ask_plugin(first, command="listClients"))["clients"] == ["admin"]
    assert Mosquitto(folder).url == first.url

    (folder / "access.json").unlink()
    with pytest.raises(StackError, match=r"access\.json is missing"):
        Mosquitto(folder)


async def test_mosquitto_starts_again_after_its_logins_file_was_emptied(folder):
    async with started(Mosquitto(folder)) as server:
        await server.stop()
        (server.data / "dynamic-security.json").write_text("")
        await server.start()
        assert await ask_plugin(server, command="listClients")
