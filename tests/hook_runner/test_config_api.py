import asyncio
from unittest.mock import ANY

import pytest

from floorline_contracts.hooks import Verdict
from tests.hook_runner.plant import main


async def test_a_new_hook_is_required_on_and_has_ten_seconds(company):
    hook = await company.hook(note="Why it is here")
    assert await company.api.get(f"/api/hooks/{hook['id']}") == hook
    assert (hook["required"], hook["enabled"], hook["timeLimitSec"]) == (True, True, 10)
    assert hook["note"] == "Why it is here"
    cleared = await company.api.patch(f"/api/hooks/{hook['id']}", {"note": None, "timeLimitSec": 30})
    assert cleared == hook | {"note": None, "timeLimitSec": 30, "etag": ANY}


async def test_numbers_count_from_one_in_each_company_and_are_never_used_again(company):
    script = await company.script()
    hooks = await asyncio.gather(*(company.hook(script=script) for _ in range(3)))
    assert sorted(hook["number"] for hook in hooks) == [1, 2, 3]
    for hook in hooks:
        await company.api.delete(f"/api/hooks/{hook['id']}")
    assert (await company.hook(script=script))["number"] == 4


async def test_a_hook_that_changes_its_transaction_goes_last_there(company):
    script = await company.script()
    moved = await company.hook(script=script, kind="status")
    await company.hook(script=script)
    await company.api.patch(f"/api/hooks/{moved['id']}", {"transaction": "shop_floor.scrap"})
    listed = await company.api.items("/api/hooks", transaction="shop_floor.scrap", limit=1)
    assert [hook["number"] for hook in listed] == [2, 1]


async def test_a_bad_hook_is_refused_by_field(company):
    hook = await company.hook()
    good = {name: hook[name] for name in ("transaction", "when", "scriptId")}
    for field, value in [
        ("timeLimitSec", 0),
        ("timeLimitSec", 31),
        ("transaction", "shop_floor.shipping"),
        ("when", "during"),
        ("scriptId", "script_missing"),
        ("enabled", None),
        ("advisory", True),
    ]:
        for method, path in [("POST", "/api/hooks"), ("PATCH", f"/api/hooks/{hook['id']}")]:
            problem = await company.api.call(method, path, good | {field: value}, expect=422)
            assert field in problem["detail"] + problem["errors"][0]["field"]
    assert await company.api.items("/api/hooks") == [hook]


async def test_a_syntax_error_is_refused_with_its_line_and_the_saved_version_stays(company):
    broken = {"source": "function main() {\n  const a = 1;\n  return {a: };\n}"}
    problem = await company.api.post("/api/scripts", {"name": "Broken", **broken}, expect=422)
    assert (problem["code"], problem["errors"][0]["field"]) == ("bad-script", "source")
    assert problem["detail"].endswith("on line 3")

    script = await company.script()
    await company.api.patch(f"/api/scripts/{script['id']}", broken, expect=422)
    await company.api.patch(f"/api/scripts/{script['id']}", {"source": main("") + " " * 2**18}, expect=422)
    assert await company.api.items("/api/scripts") == [script]


async def test_each_new_source_is_a_version_and_hooks_run_the_latest(company):
    hook = await company.hook("return {veto: true}")
    path = f"/api/scripts/{hook['scriptId']}"
    assert (await company.before()).stopped
    assert (await company.api.patch(path, {"source": main("")}))["version"] == 2
    assert (await company.api.patch(path, {"source": main(""), "name": "Renamed"}))["version"] == 2
    assert await company.before() == Verdict()

    versions = await company.api.items(f"{path}/versions", limit=1)
    assert [(each["version"], each["source"], each["savedBy"]) for each in versions] == [
        (2, main(""), "admin"),
        (1, main("return {veto: true}"), "admin"),
    ]
    assert [each["scriptVersion"] for each in await company.executions()] == [1, 2]


@pytest.mark.parametrize("when", ["before", "after"])
async def test_a_hook_that_is_on_always_has_an_active_script(company, when):
    hook = await company.hook(when=when)
    hook_path, script_path = f"/api/hooks/{hook['id']}", f"/api/scripts/{hook['scriptId']}"
    problem = await company.api.patch(script_path, {"active": False}, expect=409)
    assert problem["detail"].startswith("A script is used by hook 1. Turn it off")

    await company.api.patch(hook_path, {"enabled": False})
    inactive = await company.api.patch(script_path, {"active": False})
    assert await company.api.items("/api/scripts", active=True) == []
    assert (await company.api.patch(hook_path, {"enabled": True}, expect=409))["code"] == "script-not-active"
    await company.api.post(
        "/api/hooks", {k: hook[k] for k in ("transaction", "when", "scriptId")}, expect=409
    )

    await company.api.delete(script_path, expect=409)
    await company.api.delete(hook_path)
    assert await company.api.delete(script_path) == inactive
    await company.api.get(script_path, expect=404)


async def set_up_everything(company):
    hook = await company.hook("email.sendWithTemplate('notice', {}, {to: 'a@plant.example'})")
    await company.template()
    await company.api.put("/api/secrets/key", {"value": "hunter2hunter2"})
    await company.api.put("/api/allowed-hosts/mes.example", {})
    await company.before()
    [execution], [email] = await company.executions(), await company.api.items("/api/emails")
    return {
        "/api/hooks": hook["id"],
        "/api/scripts": hook["scriptId"],
        "/api/email-templates": "notice",
        "/api/secrets": "key",
        "/api/allowed-hosts": "mes.example",
        "/api/emails": email["id"],
        "/api/executions": execution["id"],
    }


async def test_all_is_the_admins_and_quality_may_read_executions(company, plant):
    stranger = await plant.company()
    quality = (await company.account.user("quinn", "quality")).hooks
    integrator = (await company.account.user("ines", "integrator")).hooks
    records = await set_up_everything(company)
    for path, key in records.items():
        assert (await company.api.get(f"{path}/{key}"))["id"] == key
        assert await stranger.api.items(path) == []
        await stranger.api.get(f"{path}/{key}", expect=404)
        await integrator.get(path, expect=403)
        await quality.get(f"{path}/{key}", expect=200 if path == "/api/executions" else 403)
    await stranger.api.post(f"/api/hooks/{records['/api/hooks']}/test", expect=404)
    borrowed = {"transaction": "shop_floor.scrap", "when": "before", "scriptId": records["/api/scripts"]}
    for path in ("/api/hooks", "/api/hooks/test", "/api/hooks/trial"):
        await stranger.api.post(path, borrowed, expect=422)


async def test_every_record_can_be_removed_and_every_change_is_audited(company):
    records = await set_up_everything(company)
    del records["/api/executions"]
    await company.api.patch(f"/api/hooks/{records['/api/hooks']}", {"required": False})
    for path, key in records.items():
        await company.api.delete(f"{path}/{key}")
        assert await company.api.items(path) == []
    audit = (await company.api.items("/api/audit"))[::-1]
    assert " ".join(record["action"] for record in audit) == (
        "script.added hook.added email-template.saved secret.saved allowed-host.saved hook.changed"
        " hook.removed script.removed email-template.removed secret.removed allowed-host.removed"
        " email.removed"
    )
    assert (audit[5]["by"], audit[5]["changes"]) == ("admin", {"required": False})
    assert "hunter2" not in str(audit)
    assert len(await company.executions()) == 1
