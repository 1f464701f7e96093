from floorline_runtime.config_cache import ConfigCache, bump_revision


async def test_the_configuration_is_loaded_once_for_each_revision_even_after_a_restore(site):
    db, loads = (await site.play("hook-runner")).runtime.db, []

    async def load(_tx, company_id, _revision, previous):
        loads.append((company_id, previous))
        return len(loads)

    async def change():
        async with db.transaction() as tx:
            await bump_revision(tx, "co")

    cache = ConfigCache(db, load)
    assert [await cache.current("co"), await cache.current("co"), await cache.current("other")] == [1, 1, 2]
    await change()
    async with db.transaction() as tx:
        assert [await cache.locked(tx, "co"), await cache.current("co")] == [3, 3]

    await db.execute("DELETE FROM config_revisions")  # as in a backup from before the change
    await change()
    assert await cache.current("co") == 4
    assert loads == [("co", None), ("other", None), ("co", 1), ("co", 3)]
