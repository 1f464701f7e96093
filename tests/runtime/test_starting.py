import asyncpg
import pytest
from cryptography.exceptions import InvalidTag
from yarl import URL

from floorline_runtime.cipher import Cipher
from floorline_runtime.db.schema import migrate
from floorline_runtime.settings import BadSetting, Settings, load
from tests.runtime.tally import SERVICE
from tests.support.waiting import until


def test_missing_and_bad_settings_are_named_without_their_values(monkeypatch):
    monkeypatch.delenv("FLOORLINE_DATABASE_URL", raising=False)
    monkeypatch.setenv("FLOORLINE_AMQP_URL", "http://user:hunter2@broker")
    monkeypatch.setenv("FLOORLINE_SECRET_KEY", "hunter2")
    with pytest.raises(BadSetting) as refusal:
        load(Settings)
    lines = str(refusal.value).splitlines()
    assert lines[0] == "FLOORLINE_DATABASE_URL: is not set"
    assert sorted(line.split(":")[0] for line in lines[1:]) == ["FLOORLINE_AMQP_URL", "FLOORLINE_SECRET_KEY"]
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("setting", ["database_url", "amqp_url", "secret_key"])
async def test_a_wrong_password_or_key_stops_the_service_and_is_named(module_site, start_tally, setting):
    await module_site.play("outbox-sender")  # ties the database to the site's key
    wrong = "hunter2" * 5
    value = wrong if setting == "secret_key" else URL(module_site.settings[setting]).with_password(wrong)
    [replica] = await start_tally(module_site, wait=False, **{setting: value})
    assert await replica.child.wait() == 1
    assert f"FLOORLINE_{setting.upper()}: " in replica.log
    assert "hunter2" not in replica.log


async def test_no_call_is_served_before_the_key_has_been_checked(module_site, start_tally):
    await module_site.play("outbox-sender")
    admin, locker = await module_site.company(), await asyncpg.connect(module_site.database_url)
    try:
        await locker.execute("BEGIN; LOCK identity.installation")
        [replica] = await start_tally(module_site, wait=False, secret_key="wrong" * 8)
        await until(
            lambda: locker.fetchval(
                "SELECT true FROM pg_locks WHERE NOT granted AND relation = 'identity.installation'::regclass"
                " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
            )
        )
        await admin.hooks.post("/api/marks", replica=replica, expect=503)
    finally:
        await locker.close()


async def test_replicas_that_start_together_migrate_once(site, start_tally):
    replicas = await start_tally(site, 3)
    assert [error for replica in replicas for error in replica.errors] == []
    db = await site.database("hook-runner")
    assert await db.values("SELECT version_num FROM alembic_version") == ["0001"]


async def test_a_user_who_only_owns_the_database_is_enough(site, start_tally):
    name = site.name
    await site.identity.execute("DROP SCHEMA identity CASCADE")
    await site.identity.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{name}'")
    await site.identity.execute(f"ALTER DATABASE {name} OWNER TO {name}")
    [replica] = await start_tally(
        site, database_url=URL(site.database_url).with_user(name).with_password(name)
    )
    admin = await site.company()
    await admin.hooks.post("/api/marks")
    await until(lambda: site.identity.value("SELECT term FROM hook_runner.marks"))
    assert replica.errors == []


async def test_a_database_from_a_newer_release_is_left_alone(site):
    await migrate(site.database_url, *SERVICE.migration_sets())
    await site.identity.execute("UPDATE hook_runner.alembic_version SET version_num = '0999'")
    with pytest.raises(BadSetting, match="a newer Floorline"):
        await migrate(site.database_url, *SERVICE.migration_sets())


def test_a_sealed_secret_opens_only_with_its_key():
    sealed = Cipher("a" * 32).seal("pässword")
    assert "pässword".encode() not in sealed
    assert Cipher("a" * 32).open(sealed) == "pässword"
    with pytest.raises(InvalidTag):
        Cipher("b" * 32).open(sealed)
