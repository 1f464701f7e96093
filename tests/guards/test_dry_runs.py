"""A dry run answers as the real calls would, and keeps nothing."""

import pytest

from floorline_contracts.bus import SERVICES

SCRIPT = {"name": "Veto", "source": "function main() {}"}
HOOK = {"transaction": "shop_floor.scrap", "when": "before", "scriptId": "$script"}


@pytest.fixture
async def admin(shared_site):
    await shared_site.ensure(*SERVICES)
    return await shared_site.company()


def call(method, path, body=None, placeholder=None):
    return {"method": method, "path": path, "body": body or {}, "placeholder": placeholder}


async def dry_run(api, *calls):
    return (await api.post("/api/dry-run", {"calls": calls}))["answers"]


async def test_each_call_sees_those_before_it_and_a_refusal_stops_only_what_needs_it(admin):
    answers = await dry_run(
        admin.hooks,
        call("POST", "/api/scripts", SCRIPT | {"source": "function main( {"}, "$broken"),
        call("POST", "/api/hooks", HOOK | {"scriptId": "$broken"}),
        call("POST", "/api/scripts", SCRIPT, "$script"),
        call("POST", "/api/hooks", HOOK, "$hook"),
        call("DELETE", "/api/scripts/$script"),
        call("PATCH", "/api/hooks/$hook", {"note": "$script"}),
    )

    assert [answer["status"] for answer in answers] == [422, 424, 201, 201, 409, 200]
    assert (answers[4]["body"]["code"], answers[5]["body"]["note"]) == ("script-in-use", "$script")
    for path in ("/api/scripts", "/api/hooks", "/api/audit"):
        assert await admin.hooks.items(path) == []


async def test_a_call_that_a_rollback_would_not_undo_is_refused(admin):
    answers = await dry_run(
        admin.rows,
        call("POST", "/api/escalations", {"role": "packer", "type": "question"}),
        call("POST", "/api/dry-run", {"calls": []}),
    )

    assert [answer["body"]["code"] for answer in answers] == ["no-dry-run"] * 2
    assert await admin.rows.items("/api/escalations") == []


async def test_only_an_admin_learns_whether_a_secret_differs(admin, receiver):
    headers = {"X-Same": "one", "X-Other": "two"}
    wanted = {"name": "MES", "url": receiver.url, "events": ["operator.login"], "headers": headers}
    added = await admin.webhooks.post("/api/webhooks", wanted)
    change = call("PATCH", f"/api/webhooks/{added['id']}", {"headers": headers | {"X-Other": "three"}})

    [answer] = await dry_run(admin.webhooks, change)

    assert answer["changedSecrets"] == ["headers.X-Other"]
    assert (await admin.webhooks.get(change["path"]))["etag"] == added["etag"]
    await (await admin.user("ivo", "integrator")).webhooks.post("/api/dry-run", {"calls": []}, expect=403)


async def test_a_wrong_guess_at_a_stored_secret_or_badge_is_audited(admin):
    await admin.hooks.put("/api/secrets/key", {"value": "the right"})
    guesses = [
        call("PUT", "/api/secrets/key", {"value": value}) for value in ("the right", "a wrong", "a worse")
    ]
    await dry_run(admin.hooks, guesses[0], call("PUT", "/api/secrets/new", {"value": "a first"}))
    people = [call("POST", "/api/users", {"name": name, "roles": [], "badge": name * 8}) for name in "12"]
    await dry_run(admin.rows, *people)
    for api in (admin.hooks, admin.rows):
        assert await api.items("/api/audit", action="secret.tried") == []
    await admin.rows.post("/api/users", {"name": "ana", "roles": [], "badge": "12345678"})

    await dry_run(admin.hooks, *guesses)
    await dry_run(admin.rows, *people)

    [secret] = await admin.hooks.items("/api/audit", action="secret.tried")
    assert (secret["by"], secret["targetName"], secret["changes"]) == (
        "admin",
        "key",
        {"wrong": {"value": 2}},
    )
    [badges] = await admin.rows.items("/api/audit", action="secret.tried")
    assert (badges["target"], badges["changes"]) == ("/api/users", {"wrong": {"badge": 2}})
