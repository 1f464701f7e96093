"""The audit log names what was changed, and is searched by names."""

from alembic import command

from floorline_runtime.db.revisions import with_alembic
from floorline_runtime.runtime import shared_migration_sets


async def named(api, **filters):
    return [
        (each["action"], each["targetName"]) for each in reversed(await api.items("/api/audit", **filters))
    ]


async def test_a_person_is_found_by_each_of_their_names_even_after_removal(shared_site):
    await shared_site.ensure("escalations-api")
    admin, stranger = await shared_site.company(), await shared_site.company()
    rows, boss = admin.rows, await admin.user("boss", "admin")
    await rows.patch(f"/api/users/{boss.user_id}", {"fullName": "Rosa Díaz"})
    ana = await boss.rows.post("/api/users", {"name": "ana", "roles": []})
    await rows.patch(f"/api/users/{ana['id']}", {"name": "100%_sure"})
    await rows.delete(f"/api/users/{ana['id']}")

    history = [("user.created", "ana"), ("user.changed", "100%_sure"), ("user.deleted", "100%_sure")]
    for search in ("AN", "%", "_", ana["id"]):
        assert await named(rows, search=search) == history
    assert await named(rows, target="ana") == await named(rows, by="boss") == history[:1]
    assert await named(rows, search="rosa d") == [
        ("user.changed", "boss"),
        history[0],
    ]
    assert await named(stranger.rows, search="ana") == []


async def test_earlier_records_get_the_name_of_their_time(site):
    _, runtime = shared_migration_sets("hook-runner")
    await with_alembic(site.database_url, runtime, lambda config: command.upgrade(config, "0004"))
    admin, db = await site.company(), await site.database("hook-runner")
    records = [
        ("script.added", "script_1", {"name": "Old", "note": "\0"}, "Old"),
        ("script.changed", "script_1", {}, "Old"),
        ("script.changed", "script_1", {"name": "New"}, "New"),
        ("script.changed", "script_1", {}, "New"),
        ("hook.added", "hook_1", {"number": 3}, "Hook 3"),
        ("hook.moved", "hook_1", {"past": 2}, "Hook 3"),
        ("user.changed", admin.user_id, {}, "admin"),
        ("user.changed", "user_1", {}, "gone"),
        ("user.deleted", "user_1", {"name": "gone"}, "gone"),
        ("token.created", "tok_1", {"name": "MES", "user": "ana"}, "ana"),
        ("erp-script.saved", "erp-script", {"name": "Tryton"}, "erp-script"),
    ]
    for number, (action, target, changes, _) in enumerate(records):
        await db.execute(
            "INSERT INTO audit VALUES ($1, 'co', 'admin', $2, $3, $4)",
            f"{number:02}",
            action,
            target,
            changes,
        )

    await with_alembic(site.database_url, runtime, lambda config: command.upgrade(config, "head"))

    assert await db.values("SELECT target_name FROM audit ORDER BY id") == [name for *_, name in records]
