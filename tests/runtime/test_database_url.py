"""Postgres URLs as people write them, against a real Postgres with TLS and a real PgBouncer."""

import os
import shutil
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

import asyncpg
import pytest

from floorline_cli.stack.postgres import Postgres
from floorline_cli.stack.process import ChildProcess, free_port, is_listening
from floorline_runtime.database_url import parse_database_url
from floorline_runtime.db.database import Database
from floorline_runtime.db.errors import DatabaseDown
from floorline_runtime.db.schema import migrate
from floorline_runtime.identity.tables import IDENTITY
from floorline_runtime.settings import BadSetting, DatabaseSettings, load
from tests.support.network import private_ca
from tests.support.waiting import until

pytestmark = pytest.mark.integration

URL = "postgresql://me:hunter2@127.0.0.1/plant"


@pytest.fixture(autouse=True)
def no_libpq_defaults(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("PGSSLROOTCERT", raising=False)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("sslmode=verify-full&sslrootcert=/no/ca.pem", "sslrootcert: /no/ca.pem cannot be read"),
        ("sslcert=/no/me.pem", "sslcert: /no/me.pem cannot be read"),
        ("sslrootcert=/dev/null", "is not in PEM form"),
        ("sslrootcert=system&sslmode=require", "needs sslmode=verify-full"),
        ("connect_timeout=10s", "connect_timeout must be a whole number"),
        ("channel_binding=require", "channel_binding only as prefer or disable"),
        ("ssl=true", "the parameter ssl is not one"),
        ("hunter2=x@host", "the parameter after the ?"),
    ],
)
def test_a_parameter_that_cannot_work_is_named(monkeypatch, query, cause):
    monkeypatch.setenv("FLOORLINE_DATABASE_URL", f"{URL}?{query}")
    with pytest.raises(BadSetting, match=r"^FLOORLINE_DATABASE_URL: ") as refusal:
        load(DatabaseSettings)
    assert cause in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_connect_timeout_is_taken_within_limits():
    queries = ("", "?connect_timeout=0", "?connect_timeout=10", "?connect_timeout=999")
    assert [parse_database_url(URL + query).connect_sec for query in queries] == [3, 3, 10, 60]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return private_ca(tmp_path_factory.mktemp("ca"))


@pytest.fixture(scope="module")
async def tls_url(tmp_path_factory, files):
    postgres = Postgres(tmp_path_factory.mktemp("tls") / "postgres")
    await postgres.start()
    try:
        cluster = postgres.data / "cluster"
        for source, name in ((files.certificate, "server.crt"), (files.key, "server.key")):
            shutil.copy(source, cluster / name)
            os.chown(cluster / name, cluster.stat().st_uid, cluster.stat().st_gid)
        await postgres.stop()
        with (cluster / "postgresql.conf").open("a") as settings:
            settings.write("ssl = on\n")
        await postgres.start()
        yield postgres.url
    finally:
        await postgres.stop()


async def is_encrypted(url):
    await migrate(url, IDENTITY)
    async with Database(url, "identity") as db:
        return await db.value("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")


async def test_tls_works_with_a_named_authority_and_with_the_systems(tls_url, files, monkeypatch):
    others = "connect_timeout=30&keepalives=1&keepalives_idle=30&application_name=x&gssencmode=disable"
    assert await is_encrypted(f"{tls_url}?sslmode=verify-full&sslrootcert={files.ca}&{others}")
    assert not await is_encrypted(f"{tls_url}?sslmode=disable&options=-c%20work_mem%3D8MB")
    monkeypatch.setenv("SSL_CERT_FILE", str(files.ca))
    assert await is_encrypted(f"{tls_url}?sslmode=verify-full")
    assert await is_encrypted(f"{tls_url}?sslrootcert=system")


async def test_a_connection_that_waiting_cannot_cure_is_named(tls_url, files, servers, tmp_path):
    stranger = private_ca(tmp_path)
    by_name = tls_url.replace("127.0.0.1", "localhost")
    for url, cause in {
        f"{tls_url}?sslmode=verify-full&sslrootcert={stranger.ca}": "certificate verify failed",
        f"{by_name}?sslmode=verify-full&sslrootcert={files.ca}": "not valid for 'localhost'",
        f"{tls_url}?sslcert={files.certificate}&sslkey={stranger.key}": "key values mismatch",
        f"{tls_url}?sslmode=verify": "`sslmode` parameter must be one of",
        f"{tls_url}?options=-c%20nonsense%3D1": 'parameter "nonsense"',
        f"{servers.postgres.url}?sslmode=require": "this server does not offer",
    }.items():
        with pytest.raises(BadSetting, match=cause):
            await migrate(url)
        async with Database(url, "identity") as db:
            with pytest.raises(DatabaseDown, match=cause):
                await db.value("SELECT 1")


@asynccontextmanager
async def pgbouncer(site):
    """Yields a URL that lacks only the database: `session`, `transaction`, or `small`, a pool of one."""
    port, postgres = free_port(), site.servers.postgres
    server = f"host=127.0.0.1 port={postgres.port} dbname={site.name}"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "users").write_text(f'"floorline" "{postgres.access.password}"\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\nsession = {server}\nsmall = {server} pool_size=1\n"
            f"transaction = {server} pool_mode=transaction\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {folder / 'users'}\n"
        )
        argv = [shutil.which("pgbouncer") or "/usr/sbin/pgbouncer", folder / "pgbouncer.ini"]
        if os.geteuid() == 0:  # it refuses to run as root
            shutil.chown(folder, "postgres")
            shutil.chown(folder / "users", "postgres")
            argv += ["--user", "postgres"]
        child = ChildProcess("pgbouncer", argv, {}, site.folder / "pgbouncer.log")
        await child.start()
        try:
            await child.ready(lambda: is_listening(port))
            yield f"postgresql://floorline:{postgres.access.password}@127.0.0.1:{port}"
        finally:
            await child.kill()


@pytest.fixture(scope="module")
async def pooler(module_site):
    async with pgbouncer(module_site) as url:
        yield url


async def test_a_service_migrates_works_and_loses_its_lock_through_pgbouncer(module_site, pooler):
    site = module_site
    settings = await site.settings_of("escalations-api") | {"database_url": f"{pooler}/session"}
    replica = site.add_replica("escalations-api", settings)
    await replica.start()
    admin = await site.company()
    row = await admin.rows.post("/api/escalations", {"role": "operator", "type": "question"})
    assert [each["id"] for each in await admin.rows.items("/api/escalations")] == [row["id"]]
    async with Database(f"{pooler}/session", "escalations_api") as db:
        assert await db.value("SHOW statement_timeout") == "30s"
        holder = await until(lambda: db.value("SELECT max(holder) FROM leases"))
        assert not await db.value("SELECT pg_try_advisory_xact_lock_shared($1)", holder)
        assert replica.errors == []
        await replica.kill()
        await until(lambda: db.value("SELECT pg_try_advisory_xact_lock_shared($1)", holder))


async def test_what_is_wrong_with_a_pooler_is_named(pooler):
    for url, cause in {
        f"{pooler}/transaction": "pool_mode = session",
        f"{pooler}/other": "no such database",
        f"{pooler.replace('floorline:', 'floorline:x')}/session": "authentication failed",
    }.items():
        with pytest.raises(BadSetting, match=cause):
            await migrate(url)

    only = await asyncpg.connect(f"{pooler}/small")
    try:
        await only.execute("SELECT 1")
        async with Database(f"{pooler}/small", "identity") as db:
            with pytest.raises(DatabaseDown, match="its pool may be full"):
                await db.value("SELECT 1")
    finally:
        await only.close()
