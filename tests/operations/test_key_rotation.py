"""`floorline rotate-key`, beside running services."""

import asyncio
import sys

import asyncpg
import pytest
from cryptography.exceptions import InvalidTag
from sqlalchemy import LargeBinary, select

from escalations_api.domain.badges import BadgeHasher
from floorline_contracts.bus import SERVICES
from floorline_runtime.cipher import Cipher, secret_version
from floorline_runtime.db.columns import is_sealed
from floorline_runtime.db.schema import migrate
from floorline_runtime.identity.installation import join
from floorline_runtime.key_rotation import rotate, sealed_columns
from floorline_runtime.problems import Conflict
from floorline_runtime.settings import BadSetting, KeySettings
from floorline_runtime.vault import UnknownKey, Vault
from floorline_sim.plex import PlexStandIn
from floorline_sim.receiver import Receiver
from tests.support.plant import apply_line, line_with_workcenters
from tests.support.site import as_environment, service_named
from tests.support.waiting import until

OLD, NEW = "old " * 8, "new " * 8
MIGRATION_SETS = [each for name in SERVICES for each in service_named(name).migration_sets()]
COLUMNS = sealed_columns(MIGRATION_SETS)
NOT_ENCRYPTED = ("hash", "digest", "key_check", "bundle", "events", "journal")
ADD_SECRET = "INSERT INTO hook_runner.script_secrets (company_id, name, sealed) VALUES ('co', $1, $2)"


def vault_with(key, old=None):
    return Vault(KeySettings(secret_key=key, old_secret_key=old))


async def stored(db):
    return [each for column in COLUMNS for each in await db.values(select(column).where(column.is_not(None)))]


async def waits_for_a_lock(db):
    return await db.value(
        "SELECT true FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    )


@pytest.fixture
async def db(module_site):
    """An installation with the old key and two scripts' secrets. Its other services have never started."""
    await migrate(module_site.database_url, *service_named("hook-runner").migration_sets())
    db = module_site.identity
    await db.execute("TRUNCATE installation, hook_runner.script_secrets")
    await join(db, vault_with(OLD))
    for name in "ab":
        await db.execute(ADD_SECRET, name, Cipher(OLD).seal(name))
    return db


def test_every_binary_column_is_re_encrypted_unless_it_is_known_to_be_no_ciphertext():
    others = [
        column.name
        for each in MIGRATION_SETS
        for table in each.tables.tables.values()
        for column in table.columns
        if isinstance(column.type, LargeBinary) and not is_sealed(column)
    ]
    assert [name for name in others if not name.endswith(NOT_ENCRYPTED)] == []
    assert all(column.table.primary_key for column in COLUMNS)


def test_re_encrypting_keeps_a_secrets_version_and_saving_does_not():
    sealed = Cipher(OLD).seal("a")
    resealed = Cipher(NEW).reseal(sealed, Cipher(OLD))
    assert secret_version(resealed) == secret_version(sealed) != secret_version(Cipher(OLD).seal("a"))
    with pytest.raises(InvalidTag):
        Cipher(OLD).open(resealed)


async def test_a_rotation_waits_for_a_secret_that_is_being_saved_with_the_old_key(db):
    both = vault_with(NEW, OLD)
    async with db.transaction() as tx:
        sealed = await both.seal(tx, "c")
        assert Cipher(OLD).open(sealed) == "c"
        rotation = asyncio.create_task(rotate(db, both, COLUMNS))
        await until(
            lambda: tx.value("SELECT true FROM pg_locks WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))")
        )
        await tx.execute(ADD_SECRET, "c", sealed)

    assert await rotation == 3
    assert sorted(
        map(Cipher(NEW).open, await db.values("SELECT sealed FROM hook_runner.script_secrets"))
    ) == list("abc")
    async with db.transaction() as tx:
        with pytest.raises(UnknownKey):
            await vault_with(OLD).seal(tx, "d")


async def test_a_rotation_that_is_cut_off_needs_both_keys_until_it_is_run_again(db):
    both, saver = vault_with(NEW, OLD), await asyncpg.connect(db.url)
    try:
        await saver.execute("BEGIN")
        await saver.execute(
            "UPDATE hook_runner.script_secrets SET sealed = $1 WHERE name = 'b'", Cipher(NEW).seal("B")
        )
        rotation = asyncio.create_task(rotate(db, both, COLUMNS))
        await until(lambda: waits_for_a_lock(db))
        rotation.cancel()
        await asyncio.wait([rotation])
        for key, missing in (NEW, "FLOORLINE_OLD_SECRET_KEY: "), (OLD, "FLOORLINE_SECRET_KEY: "):
            with pytest.raises(BadSetting, match=f"^{missing}"):
                await join(db, vault_with(key))

        rotation = asyncio.create_task(rotate(db, both, COLUMNS))
        await until(lambda: waits_for_a_lock(db))
        await saver.execute("COMMIT")
    finally:
        await saver.close()

    assert await rotation == 0
    await join(db, vault_with(NEW))
    assert sorted(
        map(Cipher(NEW).open, await db.values("SELECT sealed FROM hook_runner.script_secrets"))
    ) == ["B", "a"]


async def test_a_secret_that_neither_key_decrypts_is_named_and_keeps_the_rotation_open(db):
    await db.execute(ADD_SECRET, "damaged", Cipher("another").seal("c"))
    with pytest.raises(Conflict, match=r"hook_runner.script_secrets.sealed of co, damaged"):
        await rotate(db, vault_with(NEW, OLD), COLUMNS)
    with pytest.raises(BadSetting, match="rotate-key"):
        await join(db, vault_with(NEW))


@pytest.mark.integration
async def test_the_key_is_rotated_under_running_services(site):
    old, db = site.settings["secret_key"], site.identity
    before = await site.play("outbox-sender")
    site.settings |= {"secret_key": NEW, "old_secret_key": old}
    with pytest.raises(Conflict, match=r"Nothing was changed.*outbox.sender"):
        await rotate(db, vault_with(NEW, old), COLUMNS)
    await before.stop()
    await site.start(*SERVICES)
    admin, line = await site.company(), line_with_workcenters("one")
    source = {"url": "opc.tcp://127.0.0.1:1", "user": "plc", "tags": {"good": {"address": "ns=1;s=Good"}}}
    line["machines"].append({"machineId": "press", "process": "press", "cycleSec": 1, "source": source})

    async with PlexStandIn() as plex, Receiver() as receiver:
        await apply_line(admin, line)
        await admin.gateway.post("/api/lines/site-1/one/machines/cut-01/credentials")
        await admin.gateway.put("/api/lines/site-1/one/machines/press/source/password", {"password": "plc's"})
        await admin.outbox.put("/api/plex", plex.settings)
        await admin.hooks.put("/api/secrets/a", {"value": "a script's"})
        ana = await admin.rows.post("/api/users", {"name": "ana", "roles": [], "badge": "12345678"})
        webhook = await admin.webhooks.post(
            "/api/webhooks", {"name": "MES", "url": receiver.url, "events": ["operator.login"]}
        )
        provider = {"name": "Office", "issuer": receiver.url, "clientId": "a", "clientSecret": "a client's"}
        await admin.rows.put("/api/sign-on", provider | {"groups": [{"group": "QA", "roles": ["quality"]}]})
        records = [
            (admin.rows, "/api/sign-on"),
            (admin.outbox, "/api/plex"),
            (admin.hooks, "/api/secrets/a"),
            (admin.rows, f"/api/users/{ana['id']}"),
            (admin.webhooks, f"/api/webhooks/{webhook['id']}"),
            (admin.gateway, "/api/lines/site-1/one"),
        ]
        etags = [(await api.get(path))["etag"] for api, path in records]
        secrets = sorted(map(Cipher(old).open, await stored(db)))

        command = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "floorline_cli", "rotate-key"),
            env=as_environment(site.settings),
            stdout=asyncio.subprocess.PIPE,
        )
        assert f"re-encrypted: {len(secrets)}." in (await command.communicate())[0].decode()

        assert {"plc's", "a script's", "a client's", plex.password} < set(secrets)
        assert sorted(map(Cipher(NEW).open, await stored(db))) == secrets
        assert [(await api.get(path))["etag"] for api, path in records] == etags
        await admin.webhooks.post(f"/api/webhooks/{webhook['id']}/test")
        assert receiver.at("/")[0].is_signed_with(webhook["secret"])
        await admin.outbox.put("/api/plex", {k: v for k, v in plex.settings.items() if k != "password"})
        await admin.hooks.put("/api/secrets/b", {"value": "a later one"})
        assert "a later one" in map(Cipher(NEW).open, await stored(db))

    restarted = vault_with(NEW)
    await join(db, restarted)
    await restarted.load_hashing_keys(db)
    badge_hash = BadgeHasher(lambda: restarted.key_for("badges")).hash(admin.company_id, "12345678")
    assert await db.value("SELECT name FROM users WHERE badge_hash = $1", badge_hash) == "ana"
