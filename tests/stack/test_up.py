import os
import resource
import signal
import socket
import stat
from urllib.parse import urlsplit

import httpx
import pytest

from floorline_cli.stack import company
from floorline_cli.stack.environment import could_redirect_stack
from floorline_cli.stack.folder import MAX_LOG_BYTES, LocalStackFolder
from floorline_cli.stack.process import free_port
from floorline_cli.stack.programs import StackError
from floorline_contracts.bus import SERVICES
from floorline_runtime.identity import setup
from tests.stack.processes import LOOPBACK, alive, descendants, listening
from tests.stack.up import FLOORLINE, floorline_up
from tests.support.waiting import until

CHILDREN = {"postgres", "rabbitmq", "mosquitto", "connector", *SERVICES}


def as_admin(stack):
    headers = {"Authorization": f"Bearer {stack['adminToken']}"}
    return httpx.AsyncClient(
        base_url=stack["urls"]["escalations-api"], headers=headers, trust_env=False, timeout=60
    )


async def all_ready(stack):
    async with as_admin(stack) as http:
        try:
            return all(
                [(await http.get(f"{url}/readyz")).status_code == 200 for url in stack["urls"].values()]
            )
        except httpx.TransportError:
            return False


async def refusal(folder):
    async with floorline_up(folder) as up:
        assert await up.process.wait() == 1
        assert "Traceback" not in up.output
        return up.output


@pytest.mark.timeout(600)
@pytest.mark.integration
async def test_the_life_of_a_stack(tmp_path):
    folder = tmp_path / "my plant"
    nowhere = f"127.0.0.1:{free_port()}"
    users_own = {
        "FLOORLINE_DATABASE_URL": f"postgresql://me:pw@{nowhere}/mine",
        "floorline_amqp_url": f"amqp://me:pw@{nowhere}/",
        "floorline_port": "not a port",
        "PGSSLMODE": "require",
        "RABBITMQ_NODE_PORT": "not a port",
    }

    # Ctrl-C in the middle of the first start leaves nothing, and does not spoil the next.
    async with floorline_up(folder) as up:
        await up.says("mosquitto is ready")
        assert await up.end(signal.SIGINT) == 0
        assert not (folder / "stack.json").exists()

    few_files = ("prlimit", "--nofile=1024:4096", *FLOORLINE)
    async with floorline_up(folder, command=few_files, env=users_own) as up:
        first = await up.ready()
        assert resource.prlimit(first["pids"]["mosquitto"], resource.RLIMIT_NOFILE) == (4096, 4096)
        password = up.password
        assert set(first) == {"urls", "mqtt", "databaseUrl", "adminToken", "pids"}
        assert set(first["urls"]) == set(SERVICES)
        assert set(first["pids"]) == CHILDREN
        assert set(first["pids"].values()) <= descendants(up.process.pid)
        assert stat.S_IMODE((folder / "stack.json").stat().st_mode) == 0o600
        assert first["urls"]["escalations-api"] in up.output
        assert await all_ready(first)

        listeners = listening(descendants(up.process.pid))
        assert first["mqtt"]["port"] in {port for _, port in listeners}
        assert {address for address, _ in listeners} <= LOOPBACK

        async with as_admin(first) as http:
            assert (await http.get("/api/escalations")).json()["items"] == []
            row = (await http.post("/api/escalations", json={"role": "operator", "type": "check"})).json()

        assert "Another `floorline up` is using" in await refusal(folder)
        assert up.stack == first

        # Every child comes back, even when all die at once.
        for pid in first["pids"].values():
            os.kill(pid, signal.SIGKILL)
        await until(lambda: not set(up.stack["pids"].values()) & set(first["pids"].values()))
        await until(lambda: all_ready(first), timeout=200)
        assert len(alive(up.stack["pids"].values())) == len(CHILDREN)

        assert await up.end(signal.SIGKILL) == -signal.SIGKILL

    port = urlsplit(first["urls"]["hook-runner"]).port
    with socket.create_server(("127.0.0.1", port)):
        assert f"hook-runner needs port {port}, and another program has taken it" in await refusal(folder)
    assert not (folder / "stack.json").exists()

    async with floorline_up(folder) as up:
        again = await up.ready()
        assert again | {"pids": {}} == first | {"pids": {}}
        assert up.password == password
        async with as_admin(again) as http:
            assert (await http.get(f"/api/escalations/{row['id']}")).json()["type"] == "check"

        assert await up.end(signal.SIGTERM) == 0
        assert not (folder / "stack.json").exists()

    logs = {log.stem: log.read_text(errors="replace") for log in (folder / "logs").iterdir()}
    assert set(logs) == CHILDREN
    assert "database system is shut down" in logs["postgres"].splitlines()[-1]
    for secret in (first["adminToken"], password, urlsplit(first["databaseUrl"]).password):
        assert not any(secret in text for text in logs.values())


async def test_the_admins_token_lasts_until_it_is_revoked(site):
    url = site.database_url
    first = await company.ensure_admin(url, password="generated", token="")
    assert await company.ensure_admin(url, password="generated", token=first.token) == first

    async with setup.open_identity(url) as db:
        await db.execute("DELETE FROM tokens")
    renewed = await company.ensure_admin(url, password="no longer the password", token=first.token)
    assert renewed.token != first.token
    assert renewed.password is None
    assert (await company.ensure_admin(url, password="generated", token=renewed.token)).token == renewed.token


@pytest.mark.parametrize(
    ("variable", "dropped", "dropped_in_demo"),
    [
        ("FLOORLINE_DATABASE_URL", True, True),
        ("Floorline_Mqtt_Url", True, True),
        ("FLOORLINE_DEMO_URL", True, True),
        ("PGHOST", True, True),
        ("FLOORLINE_SMTP_URL", False, True),
        ("FLOORLINE_LOG_LEVEL", False, False),
        ("PATH", False, False),
    ],
)
def test_which_of_the_users_variables_are_dropped(variable, dropped, dropped_in_demo):
    assert could_redirect_stack(variable, demo=False) == dropped
    assert could_redirect_stack(variable, demo=True) == dropped_in_demo


def test_a_folder_with_somebody_elses_postgres_is_left_alone(tmp_path):
    (tmp_path / "postgres").mkdir()
    with pytest.raises(StackError, match="already has a `postgres`"), LocalStackFolder(tmp_path).locked():
        pass
    assert [path.name for path in tmp_path.rglob("*")] == ["postgres"]


def test_a_mistake_in_the_access_file_is_named_and_loses_nothing(tmp_path):
    folder = LocalStackFolder(tmp_path)
    with folder.locked() as access:
        edited = folder.access_file.read_text().replace(f'"demo_port": {access.demo_port}', '"demo_port": 0')
    folder.access_file.write_text(edited)
    with pytest.raises(StackError, match=r"access\.json cannot be read \(demo_port"), folder.locked():
        pass
    assert folder.access_file.read_text() == edited


def test_a_long_log_is_moved_aside_while_its_writer_goes_on(tmp_path):
    folder = LocalStackFolder(tmp_path)
    with folder.locked(), folder.log("postgres").open("ab", buffering=0) as writer:
        writer.truncate(MAX_LOG_BYTES + 1)
        folder.rotate_logs()
        writer.write(b"next line\n")
        folder.rotate_logs()
    assert folder.log("postgres").read_text() == "next line\n"
    assert (folder.logs / "postgres.log.1").stat().st_size == MAX_LOG_BYTES + 1
