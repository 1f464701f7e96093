"""Postgres refuses the writes of some sessions or tables, and takes those of others."""

import asyncpg
import pytest

from floorline_runtime.db.errors import DatabaseDiskFull, DatabaseDown
from floorline_runtime.faults import DISK_FULL, READ_ONLY
from tests.support.waiting import until


async def test_sessions_that_began_read_only_are_reported_and_replaced(site):
    runtime = (await site.play("hook-runner", lease_timeout_sec=5)).runtime
    outside = await asyncpg.connect(site.servers.postgres.url)

    async def has_faults(*faults):
        return await runtime.health.faults() == [*faults]

    async def can_write():
        try:
            await runtime.db.execute("UPDATE leases SET since = now()")
        except DatabaseDown:
            return False
        return True

    try:
        await outside.execute(f"ALTER DATABASE {site.name} SET default_transaction_read_only = on")
        await outside.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1", site.name
        )
        await until(lambda: has_faults(READ_ONLY))
        await outside.execute(f"ALTER DATABASE {site.name} RESET default_transaction_read_only")
    finally:
        await outside.close()
    await until(can_write)
    await until(runtime.leases.present.is_set)
    await until(has_faults)


async def test_a_write_that_finds_no_space_is_reported_though_the_check_finds_some(site):
    runtime = (await site.play("hook-runner")).runtime
    assert await runtime.health.faults() == []
    with pytest.raises(DatabaseDiskFull):
        await runtime.db.execute("DO $$ BEGIN RAISE disk_full; END $$")
    assert await runtime.health.faults() == [DISK_FULL]
