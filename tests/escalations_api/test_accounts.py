import asyncio
from dataclasses import replace
from datetime import timedelta
from unittest.mock import ANY

import pytest

from escalations_api.accounts.throttle import FREE_ATTEMPTS
from floorline_runtime.identity import tokens
from tests.escalations_api.helpers import LINE_1, park
from tests.support.waiting import until

USERS = "/api/users"


async def session_of(account, user_id):
    issued = await tokens.issue(account.site.identity, user_id, session=True, lasts=timedelta(hours=1))
    return issued.id, replace(account, token=issued.token)


async def token_ids(admin, user_id):
    return {token["id"] for token in await admin.rows.items(f"{USERS}/{user_id}/tokens")}


async def test_an_account_from_its_making_to_its_removal(admin):
    grant = {"role": "bond-cell", "access": "park", **LINE_1}
    user = await admin.rows.post(
        USERS, {"name": "Ana", "password": "night shift", "roles": ["packer", grant]}
    )
    path = f"{USERS}/{user['id']}"
    issued = await admin.rows.post(f"{path}/tokens", {})
    ana = replace(admin, token=issued["token"])

    me = await ana.rows.get("/api/me")
    assert (me["name"], me["roles"], me["isAdmin"], me["hasPassword"]) == (
        "Ana",
        ["packer", grant],
        False,
        True,
    )
    assert me["company"] == {"id": admin.company_id, "name": admin.company_name}
    assert (
        await admin.rows.items(USERS, role="bond-cell") == await admin.rows.items(USERS, name="ana") == [user]
    )
    await ana.rows.get(USERS, expect=403)
    await ana.rows.post(f"{path}/tokens", expect=403)
    await (await admin.site.company()).rows.post(f"{path}/tokens", expect=404)

    changed = await admin.rows.patch(path, {"fullName": "Ana Lima", "roles": ["bonder"], "password": None})
    assert changed == user | {"fullName": "Ana Lima", "roles": ["bonder"], "hasPassword": False, "etag": ANY}
    await admin.rows.delete(f"{path}/tokens/{issued['id']}")
    await until(lambda: ana.rows.get("/api/me", expect=401))
    await admin.rows.delete(path)
    await admin.rows.get(path, expect=404)

    audit = await admin.rows.items("/api/audit")
    assert [record["action"] for record in reversed(audit)] == [
        *("user.created", "token.created", "user.changed", "token.revoked", "user.deleted")
    ]
    assert "night shift" not in str(audit)
    assert issued["token"] not in str(audit)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"name": "ADMIN"}, 409),
        ({"name": "Floorline"}, 422),
        ({"name": None}, 422),
        ({"password": "short"}, 422),
        ({"roles": [{"role": "packer", "lineId": "line-1"}]}, 422),
        ({"roles": [{"role": "admin", "siteId": "site-1"}]}, 422),
    ],
)
async def test_a_bad_account_is_refused_whether_new_or_changed(admin, body, status):
    await admin.rows.post(USERS, {"name": "bo", "roles": [], **body}, expect=status)
    await admin.rows.patch(f"{USERS}/{(await admin.user('ana')).user_id}", body, expect=status)


async def test_the_last_admin_cannot_be_locked_out(admin):
    await admin.rows.post(USERS, {"name": "no way in", "roles": ["admin"]})
    await admin.user("only parks", {"role": "admin", "access": "park"})
    path = f"{USERS}/{admin.user_id}"
    [token_id] = await token_ids(admin, admin.user_id)
    await admin.rows.post(f"{path}/tokens", {"expiresIn": "1h"})
    for method, where, body in [
        ("PATCH", path, {"roles": ["quality"]}),
        ("PATCH", path, {"disabled": True}),
        ("DELETE", path, None),
        ("DELETE", f"{path}/tokens/{token_id}", None),
    ]:
        assert (await admin.rows.call(method, where, body, expect=409))["code"] == "last-admin"


async def test_of_two_admins_who_remove_each_other_one_remains(admin):
    second = await admin.user("second", "admin")
    await asyncio.gather(
        admin.rows.send("DELETE", f"{USERS}/{second.user_id}"),
        second.rows.send("DELETE", f"{USERS}/{admin.user_id}"),
    )
    assert (
        await admin.site.identity.value("SELECT count(*) FROM users WHERE company_id = $1", admin.company_id)
        == 1
    )


async def test_a_changed_password_ends_sessions_but_not_tokens(admin):
    ana = await admin.user("ana", password="first password")
    lasting = await token_ids(admin, ana.user_id)
    await session_of(admin, ana.user_id)
    here_id, here = await session_of(admin, ana.user_id)

    change = {"currentPassword": "first password", "password": "second password"}
    await here.rows.put("/api/me/password", change)
    assert await token_ids(admin, ana.user_id) == {here_id, *lasting}
    assert (await here.rows.put("/api/me/password", change, expect=422))["code"] == "wrong-password"

    await admin.rows.patch(f"{USERS}/{ana.user_id}", {"password": "third password"})
    assert await token_ids(admin, ana.user_id) == lasting
    await ana.rows.put("/api/me/password", change | {"currentPassword": "third password"})


async def test_guesses_at_the_current_password_are_slowed(admin):
    ana = await admin.user("ana", password="first password")
    db = await admin.site.database("escalations-api")

    def change(current, status):
        body = {"currentPassword": current, "password": "second password"}
        return ana.rows.put("/api/me/password", body, expect=status)

    def move_the_wait(by):
        statement = "UPDATE sign_in_tries SET next_at = next_at + $2::interval WHERE starts_with(key, $1)"
        return db.execute(statement, ana.user_id, by)

    for _ in range(FREE_ATTEMPTS):
        await change("a guess", 422)
    await move_the_wait(timedelta(hours=1))  # so that a slow machine cannot sit it out
    assert (await change("first password", 429))["code"] == "too-many-tries"
    await move_the_wait(timedelta(hours=-2))
    await change("first password", 204)
    await change("a guess", 422)


async def test_the_roles_in_use_show_rows_that_nobody_can_see(admin):
    ana = await admin.user(
        "ana", "packer", {"role": "packer", **LINE_1}, {"role": "bonder", "access": "park"}
    )
    await park(admin, "pakcer")
    roles = {
        role["name"]: (role["people"], role["pendingRows"]) for role in await admin.rows.items("/api/roles")
    }
    assert roles == {
        **dict.fromkeys(["approver", "integrator", "quality", "bonder"], (0, 0)),
        "admin": (1, 0),
        "packer": (1, 0),
        "pakcer": (0, 1),
    }
    assert [role["name"] for role in await ana.rows.items("/api/roles", limit=1)] == ["bonder", "packer"]


async def test_enabling_an_account_again_revives_no_token(admin):
    ana = await admin.user("ana", "packer")
    path = f"/api/users/{ana.user_id}"
    await admin.rows.patch(path, {"disabled": False})
    assert len(await admin.rows.items(f"{path}/tokens")) == 1

    await admin.rows.patch(path, {"disabled": True})
    assert await admin.rows.items(f"{path}/tokens") == []
    assert (await admin.rows.post(f"{path}/tokens", {}, expect=409))["code"] == "account-disabled"
    await tokens.issue(admin.site.identity, ana.user_id, session=True)  # a sign-in that was under way
    await admin.rows.patch(path, {"disabled": False})

    assert await admin.rows.items(f"{path}/tokens") == []
    await until(lambda: ana.rows.get("/api/me", expect=401))
