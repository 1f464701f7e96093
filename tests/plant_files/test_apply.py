"""`floorline export` and `floorline apply` against real services."""

import asyncio
import re
import sys
from unittest.mock import patch

import pytest

from floorline import Client, Unreachable
from floorline_cli.plant_files.kinds import KINDS
from floorline_contracts.bus import SERVICES
from tests.plant_files.plant import (
    ENVIRONMENT,
    ERP,
    OPC_UA,
    SCRAP,
    audit_of,
    contents,
    edit,
    floorline,
    read,
    stack_of,
    write,
)

LINE = "lines/site-1/line-1.json"

#: The PUT, PATCH and DELETE calls that change something other than the set-up.
NOT_SETUP = re.compile(
    r"/api/me/.*|.*/tokens/\{\w+\}|.*/credentials"  # one person's or one device's
    r"|/api/emails/.*|.*/machines/\{machineId\}/(order|materials/.*)"  # the day's work
)


async def exported_from(admin, folder):
    await floorline(admin, "export", folder)
    return contents(folder)


def before_each_change(action):
    """Runs `action(path)` before each call of `apply` that changes something."""
    send, loop = Client.send, asyncio.get_running_loop()

    async def intercepted(self, service, method, path, *args, **options):
        if method != "GET" and path != "/api/dry-run":
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(action(path), loop))
        return await send(self, service, method, path, *args, **options)

    return patch.object(Client, "send", intercepted)


async def test_every_set_up_record_has_a_kind(shared_site, exported):
    for service in SERVICES:
        document = (await shared_site.http.get(f"{shared_site.replica(service).url}/openapi.json")).json()
        kinds = [kind for kind in KINDS if kind.service == service]
        for path, operations in document["paths"].items():
            for method, operation in operations.items():
                is_marked = operation.get("x-setup-change")
                if is_marked or (method in ("put", "patch", "delete") and not NOT_SETUP.fullmatch(path)):
                    assert is_marked, f"{method} {path} needs SETUP_CHANGE, or a place in NOT_SETUP"
                    assert any(f"{path}/".startswith(f"{kind.path}/") for kind in kinds), (
                        f"{path} needs a kind"
                    )
    assert [kind.home for kind in KINDS if not (exported / kind.home).exists()] == ["erp-script.json"]


async def test_an_export_reads_well_and_has_no_id_or_secret(exported):
    files = contents(exported)

    assert (
        files["scripts/veto.js"].decode()
        == '// Größe\nfunction main() { return { veto: !secrets.get("erp-key") }; }\n'
    )
    assert files["secrets.json"].decode().splitlines()[:4] == [
        "[",
        "  {",
        '    "name": "erp-key",',
        '    "value": {',
    ]
    assert [(hook["script"], hook.get("scriptNamesake")) for hook in read(exported / "hooks.json")] == [
        ("Veto", 2),
        ("Veto", None),
        ("../Old", None),
    ]
    assert files["variables.env.example"].decode().split() == [f"{name}=" for name in sorted(ENVIRONMENT)]
    assert {"people/con_.json", "people/jose-nunez.json", "workcenters/press-1-a-2.json"} < files.keys()
    assert all(re.fullmatch(r"([a-z0-9_-]+[./])+[a-z]+", name) for name in files)
    text = b"".join(files.values()).decode()
    assert '"lot": 4711.10' in text
    assert not re.search(r"etag|createdAt|[a-z]+_[0-9a-f]{16}|whsec_", text)
    assert [value for value in ENVIRONMENT.values() if value in text] == []


async def test_a_dry_run_shows_the_difference_an_apply_makes_it_and_a_second_does_nothing(
    empty, exported, tmp_path
):
    shown = await floorline(empty, "apply", exported, "--use-all-addresses", "--dry-run")
    assert await audit_of(empty) == []
    assert "add workcenter Press 1/A\n" in shown
    assert [value for value in ENVIRONMENT.values() if value in shown] == []

    made = await floorline(empty, "apply", exported, "--use-all-addresses")

    assert made.splitlines()[:-1] == shown.splitlines()[:-1]
    assert await exported_from(empty, tmp_path) == contents(exported)
    audit = await audit_of(empty)
    for env in (ENVIRONMENT, {}):
        assert await floorline(empty, "apply", exported, "--prune", env=env) == "Nothing to change.\n"
    assert await audit_of(empty) == audit

    others = {name: value[:-4] + "QUE=" for name, value in ENVIRONMENT.items()}
    changed = await floorline(empty, "apply", exported, env=others)
    assert [each["action"] for each in await audit_of(empty)].count("secret.tried") == 8
    assert changed.count(": a new value") == len(ENVIRONMENT) - 1  # a person's password is their own
    assert await floorline(empty, "apply", exported, env=others) == "Nothing to change.\n"


async def test_edits_are_applied_however_they_are_spelled_and_saved(copy, folder):
    edit(
        folder / "sites/site-1.json",
        shifts=[{"name": "Day", "from": "08:00", "to": "16:00", "days": ["Monday"]}],
    )
    edit(folder / "people/jose-nunez.json", language=None, badge=None, password=None)
    edit(folder / "people/con_.json", disabled=None)
    edit(folder / "tablets/pack.json", lockAfter="90s")
    edit(folder / "webhooks/mes.json", headers={"accept": "text/plain"}, oauth=None, payload=None)
    (folder / "webhooks/mes.payload.txt").unlink()
    edit(folder / LINE, hopTimeout="7m")
    (folder / "scripts/veto.js").write_text("// Größe\nfunction main() { return {}; }\n")
    hooks = read(folder / "hooks.json")
    write(folder / "hooks.json", [SCRAP | {"script": "../Old", "enabled": False}, *reversed(hooks)])
    for file in folder.rglob("*.js*"):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))

    output = await floorline(copy, "apply", folder)

    assert (
        'change tablet site-1/line-1/packer/Pack\n    - lockAfter: "5m"\n    + lockAfter: "90s"\n' in output
    )
    assert "    + source| function main() { return {}; }\n" in output
    assert "Größe" not in output
    assert await floorline(copy, "apply", folder) == "Nothing to change.\n"
    assert [hook["number"] for hook in await copy.hooks.items("/api/hooks")] == [3, 4, 2, 1]
    assert [script["active"] for script in await copy.hooks.items("/api/scripts")].count(False) == 1
    people = {each["name"]: each for each in await copy.rows.items("/api/users")}
    assert (people["José Núñez"]["language"], people["José Núñez"]["hasBadge"]) == ("en", True)
    assert not people["CON"]["disabled"]
    mes = (await copy.webhooks.items("/api/webhooks"))[-1]
    assert (mes["headerNames"], mes["oauth"], mes["payload"]) == (["accept"], None, None)


async def test_every_mistake_that_only_a_server_finds_is_named_and_nothing_is_changed(empty, folder):
    await empty.user("second", "admin")
    (folder / "scripts/veto.js").write_text("\nfunction main( {")
    edit(folder / "webhooks/mes-2.json", rules=[{"variable": "event.id", "comparer": "in", "value": 1}])
    edit(folder / "sites/site-1.json", timeZone="Mars/Olympus")
    edit(folder / "people/admin.json", roles=["packer"])
    write(
        folder / "people/eve.json",
        {"name": "eve", "roles": ["admin"], "password": {"env": "PLANT_PLEX_PASSWORD"}},
    )
    write(
        folder / "hooks.json",
        [*read(folder / "hooks.json"), SCRAP | {"script": "Gone"}, SCRAP | {"script": "ERP"}],
    )
    write(folder / "erp-script.json", {"name": "ERP", "script": "Veto", "scriptNamesake": 2})
    env = ENVIRONMENT | {"PLANT_SECRET_ERP_KEY": ""}

    output = await floorline(empty, "apply", folder, "--use-all-addresses", env=env, status=1)

    for mistake in (
        r"scripts/veto.json: script Veto: SyntaxError.*line 2",
        r"webhooks/mes-2.json: webhook MES \(2\): rules\[0\].value: must be a list",
        r"sites/site-1.json: site site-1: timeZone: must be the name of a time zone",
        r"people/admin.json: person admin: you are using this account",
        r"hooks.json: hook Gone before shop_floor.scrap: script: no file in scripts/ has the name Gone",
        r"hooks.json: hook ERP before shop_floor.scrap: The script has no main",
        r"erp-script.json: ERP connection: Plex is connected, and a company has one ERP",
        r"scripts/veto-2.json: script Veto \(2\): the ERP connection needs it .* function book",
        r"secrets.json: secret erp-key: value: set the environment variable PLANT_SECRET_ERP_KEY",
    ):
        assert re.search(f"^{mistake}", output, re.MULTILINE), output
    assert len(output.splitlines()) == 10
    assert await audit_of(empty) == []
    assert await empty.webhooks.items("/api/entities") == []
    visitor = await empty.user("visitor", "integrator")
    assert "not an admin" in await floorline(visitor, "export", folder, status=1)


async def test_nothing_is_removed_unless_asked_and_never_a_site_or_the_own_account(copy, folder, tmp_path):
    audit, line = await audit_of(copy), read(folder / LINE)
    for name in contents(folder).keys() - {"floorline.json"}:
        (folder / name).unlink()

    assert "kept without --prune: workcenter" in await floorline(copy, "apply", folder)
    assert await audit_of(copy) == audit

    write(folder / LINE, line)
    assert "workcenters that will not exist: Press 1/A" in await floorline(
        copy, "apply", folder, "--prune", "--dry-run"
    )
    (folder / LINE).unlink()
    assert "remove person José Núñez\n" in await floorline(copy, "apply", folder, "--prune")
    left = {"floorline.json", "people/admin.json", "sites/site-1.json", "variables.env.example"}
    assert (await exported_from(copy, tmp_path / "left")).keys() == left


async def test_a_new_install_gets_no_address_unasked(empty, folder):
    output = await floorline(empty, "apply", folder, status=3)

    assert f"The install does not match allowed-hosts.json, {LINE}, plex.json, sign-on.json, webh" in output
    assert re.search(
        r"Plex connection is left out. To use baseUrl .*/test, .* --use-address plex.json", output
    )
    await empty.outbox.get("/api/plex", expect=404)
    await empty.rows.get("/api/sign-on", expect=404)
    assert await empty.webhooks.items("/api/webhooks") == await empty.hooks.items("/api/allowed-hosts") == []
    assert await empty.gateway.items("/api/lines") == []
    assert len(await empty.outbox.items("/api/workcenters")) == 4
    assert "Nothing to change" not in await floorline(empty, "apply", folder, "--dry-run", status=3)

    await floorline(empty, "apply", folder, "--use-address", str(folder / "plex.json"), status=3)
    assert (await empty.outbox.get("/api/plex"))["username"] == "test"
    assert await empty.webhooks.items("/api/webhooks") == []


async def test_production_keeps_its_addresses_and_their_secrets_and_gets_the_rest(copy, folder, receiver):
    real = f"{receiver.url}/real"
    plex = await copy.outbox.put(
        "/api/plex", {"baseUrl": real, "username": "real", "password": "real password"}
    )
    mes = f"/api/webhooks/{(await copy.webhooks.items('/api/webhooks'))[-1]['id']}"
    await copy.webhooks.patch(mes, {"url": real, "headers": {"X-Key": "real key"}})
    [erp] = [script for script in await copy.hooks.items("/api/scripts") if script["name"] == "ERP"]
    erp = await copy.hooks.patch(f"/api/scripts/{erp['id']}", {"source": ERP.replace("/test", "/real")})
    line = read(folder / LINE)
    line["machines"][-1]["source"] = OPC_UA | {"url": "opc.tcp://127.0.0.1:2"}
    await copy.gateway.put("/api/lines/site-1/line-1", line)
    edit(folder / "webhooks/mes.json", maxAttempts=9)
    edit(folder / LINE, hopTimeout="7m")
    source = 'function main() { http.get("https://erp.example/test/stock"); }'
    write(folder / "scripts/stock.json", {"name": "Stock", "source": source})
    write(folder / "hooks.json", [*read(folder / "hooks.json"), SCRAP | {"script": "Stock"}])

    output = await floorline(copy, "apply", folder, "--prune", status=3)

    assert "Changes made: 2.\n" in output
    assert "a new value" not in output
    assert await copy.outbox.get("/api/plex") == plex
    assert await copy.hooks.get(f"/api/scripts/{erp['id']}") == erp
    await copy.webhooks.when(mes, url=real, maxAttempts=9)
    file = (await copy.gateway.get("/api/lines/site-1/line-1"))["file"]
    assert (file["hopTimeout"], file["machines"][-1]["source"]["url"]) == ("7m", "opc.tcp://127.0.0.1:2")

    edit(folder / "plex.json", baseUrl={"env": "PLEX_URL"}, username={"env": "PLEX_USER"}, concurrency=2)
    own = [f"--keep-address={file}" for file in re.findall(r"--use-address (\S+)", output)]
    await floorline(copy, "apply", folder, *own, env={"PLEX_URL": real, "PLEX_USER": "real"})
    await copy.outbox.when("/api/plex", baseUrl=real, concurrency=2)
    output = await floorline(
        copy, "apply", folder, env={"PLEX_URL": f"{real}2", "PLEX_USER": "real"}, status=1
    )
    assert "password: is required for a new baseUrl or username. Set PLANT_PLEX_PASSWORD." in output


async def test_a_script_is_connected_as_the_erp_by_its_name(empty, folder, tmp_path):
    (folder / "plex.json").unlink()
    write(folder / "erp-script.json", {"name": "Tryton", "script": "ERP"})
    await floorline(empty, "apply", folder, status=3)
    await empty.outbox.get("/api/erp-script", expect=404)

    await floorline(empty, "apply", folder, "--use-address", "erp-script.json", status=3)

    connection = await empty.outbox.get("/api/erp-script")
    assert (await empty.hooks.get(f"/api/scripts/{connection['scriptId']}"))["source"] == ERP
    assert "Changes made" not in await floorline(empty, "apply", folder, status=3)
    (folder / "scripts/erp.js").write_text(f'const DATABASE = "test";\n{ERP}')
    assert "script ERP is left out" in await floorline(empty, "apply", folder, status=3)
    await floorline(empty, "export", tmp_path / "again")
    assert (tmp_path / "again/scripts/erp.js").read_text() == ERP
    assert read(tmp_path / "again/erp-script.json")["script"] == "ERP"


async def test_an_apply_that_is_cut_off_again_and_again_ends_as_a_whole_one_does(empty, exported, tmp_path):
    calls = 0

    async def fail_now_and_then(_path):
        nonlocal calls
        calls += 1
        if calls in (4, 13, 17, 26):
            raise Unreachable("Cannot reach the service.")

    with before_each_change(fail_now_and_then):
        for _ in range(4):
            output = await floorline(empty, "apply", exported, "--use-all-addresses", status=1)
            assert "Run the command again to make the rest." in output
        await floorline(empty, "apply", exported, "--use-all-addresses")

    assert await exported_from(empty, tmp_path) == contents(exported)


@pytest.mark.parametrize("exists", [True, False], ids=["changed", "added"])
async def test_what_a_colleague_saves_meanwhile_is_not_undone(empty, tmp_path, exists):
    path, theirs = "/api/workcenters/Cut", {"siteId": "site-1", "approve": ["scrap"]}
    if exists:
        await empty.outbox.put(path, {"siteId": "site-1"})
    write(tmp_path / "floorline.json", {"format": 1})
    write(tmp_path / "workcenters/cut.json", {"name": "Cut", "siteId": "site-2"})

    with before_each_change(lambda _path: empty.outbox.put(path, theirs)):
        output = await floorline(empty, "apply", tmp_path, status=1)

    assert "Stopped at workcenter Cut, after 0 of 1 changes: Somebody has just changed it" in output
    assert (await empty.outbox.get(path))["approve"] == ["scrap"]


@pytest.mark.parametrize("earlier", [0, 1])
async def test_a_plc_password_is_not_given_to_a_line_that_has_just_been_changed(
    empty, exported, tmp_path, earlier
):
    line, [password] = read(exported / LINE), read(exported / "plc-passwords.json")
    line["machines"].append({"machineId": "press-2", "process": "stamp", "source": OPC_UA | {"user": "b"}})
    write(tmp_path / "floorline.json", {"format": 1})
    write(tmp_path / LINE, line)
    write(tmp_path / "plc-passwords.json", [password, password | {"account": "opc.tcp://b@127.0.0.1:1"}])

    async def change_the_line(path):
        if f"press-{earlier + 1}" in path:
            await empty.gateway.put("/api/lines/site-1/line-1", line | {"hopTimeout": "7m"})

    with before_each_change(change_the_line):
        output = await floorline(empty, "apply", tmp_path, "--use-all-addresses", status=1)

    assert re.search(f"Stopped at PLC password .* after {earlier + 1} of 3 changes: Somebody", output)


async def test_what_another_apply_has_just_added_is_not_added_twice(empty, receiver, tmp_path):
    script = {"name": "Veto", "source": "function main() {}"}
    tablet = {"name": "Pack", "siteId": "site-1", "lineId": "line-1", "stationId": "packer"}
    webhook = {"name": "MES", "url": receiver.url, "events": ["write.sent"]}
    hook = SCRAP | {"scriptId": (await empty.hooks.post("/api/scripts", script))["id"]}
    write(tmp_path / "floorline.json", {"format": 1})
    write(tmp_path / "scripts/veto.json", script)

    for api, path, body, file, written, total in (
        (empty.hooks, "/api/scripts", script, "scripts/veto-2.json", script | {"namesake": 2}, 2),
        (empty.hooks, "/api/hooks", hook, "hooks.json", SCRAP | {"script": "Veto"}, 1),
        (empty.rows, "/api/tablets", tablet, "tablets/pack.json", tablet, 1),
        (empty.webhooks, "/api/webhooks", webhook, "webhooks/mes.json", webhook, 1),
    ):
        write(tmp_path / file, written)
        with before_each_change(lambda path, api=api, body=body: api.post(path, body)):
            output = await floorline(empty, "apply", tmp_path, "--use-all-addresses", status=1)
        assert "after 0 of 1 changes: Somebody has just changed it" in output
        assert len(await api.items(path)) == total


async def test_a_line_reads_no_other_plc_unasked_and_keeps_what_its_own_need(copy, folder):
    line, path = read(folder / LINE), "/api/lines/site-1/line-1"
    line["machines"].append({"machineId": "press-2", "process": "stamp", "source": OPC_UA})
    write(folder / LINE, line)
    await floorline(copy, "apply", folder)
    stored = await copy.gateway.get(path)
    assert stored["file"]["machines"][-1]["machineId"] == "press-2"

    elsewhere = OPC_UA | {"url": "opc.tcp://127.0.0.1:2"}
    line["machines"][-2:] = [{"machineId": "press-3", "process": "stamp", "source": elsewhere}]
    write(folder / LINE, line)
    for name in ("plc-passwords.json", "trusted-certificates.json"):
        (folder / name).unlink()
    output = await floorline(copy, "apply", folder, "--prune", status=3)

    assert "line site-1/line-1 is left out. To use press-3 at opc.tcp://127.0.0.1:2," in output
    assert await copy.gateway.get(path) == stored
    assert len(await copy.gateway.items("/api/trusted-certificates")) == 1


async def test_every_apply_prints_the_warnings(empty, tmp_path):
    write(tmp_path / "floorline.json", {"format": 1})
    write(tmp_path / "people/ana.json", {"name": "ana", "roles": ["Quality"]})

    for _ in range(2):
        assert 'Warning: person ana: The role "Quality" differs' in await floorline(empty, "apply", tmp_path)


async def test_an_export_over_an_older_one_keeps_chosen_names_and_other_files(copy, folder, tmp_path):
    edit(folder / "plex.json", baseUrl={"env": "PLEX_URL"}, password={"env": "MY_PASSWORD"})
    (folder / "people/con_.json").rename(folder / "people/leaver.json")
    (folder / "sites/site-1.json").write_text("<<<<<<< ours")
    for name in ("README.md", "scripts/notes.md", ".git/config.json"):
        write(folder / name, "mine")
    await copy.hooks.delete("/api/email-templates/scrap")
    before = contents(folder)

    after = await exported_from(copy, folder)

    assert before.keys() - after.keys() == {f"email-templates/scrap.{end}" for end in ("json", "txt", "html")}
    changed = {name for name in after if after[name] != before[name]}
    assert changed == {"plex.json", "sites/site-1.json", "variables.env.example"}
    plex = read(folder / "plex.json")
    assert (plex["baseUrl"], plex["password"]) == ({"env": "PLEX_URL"}, {"env": "MY_PASSWORD"})

    write(tmp_path / "other/scripts/build.js", "mine")
    assert "not an earlier export" in await floorline(copy, "export", tmp_path / "other", status=1)
    assert contents(tmp_path / "other").keys() == {"scripts/build.js"}


@pytest.mark.integration
async def test_names_and_secrets_survive_a_locale_that_lacks_their_letters(empty, tmp_path):
    write(tmp_path / "floorline.json", {"format": 1})
    write(tmp_path / "scripts/größe.json", {"name": "冲压", "source": {"file": "größe.js"}})
    (tmp_path / "scripts/größe.js").write_text("function main() {}")
    write(tmp_path / "secrets.json", {"name": "key", "value": {"env": "KEY"}})
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "cp1252"}

    for command in ("apply", "export"):
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "floorline_cli", command, tmp_path, "--dir", stack_of(empty)),
            env=locale | {"KEY": "contraseña"},
        )
        assert await process.wait() == 0

    assert read(tmp_path / "scripts/größe.json")["source"] == {"file": "größe.js"}
    assert await floorline(empty, "apply", tmp_path, env={"KEY": "contraseña"}) == "Nothing to change.\n"
