"""Today's `floorline up` starts in a folder that the release's left behind."""

import json
import shutil
import signal

import pytest

from floorline import Client
from floorline_cli.stack.process import free_port
from floorline_sim.plex import PlexStandIn
from floorline_sim.receiver import Receiver
from tests.stack.up import floorline_up
from tests.support.servers import Servers
from tests.upgrade.machine import ManualMachine
from tests.upgrade.release import FOLDER, Release


def with_free_ports(saved):
    """Every number in an access.json is a port, and the saved ones may be taken on this machine."""
    if isinstance(saved, dict):
        return {name: with_free_ports(value) for name, value in saved.items()}
    return free_port() if isinstance(saved, int) else saved


def copy_stack_files(folder):
    """Gives the content of each access.json, by the name of its folder."""
    shutil.copytree(FOLDER / "stack", folder)
    contents = {}
    for file in folder.rglob("access.json"):
        contents[file.parent.name] = with_free_ports(json.loads(file.read_text()))
        file.write_text(json.dumps(contents[file.parent.name]))
    return contents


@pytest.mark.integration
@pytest.mark.timeout(600)
async def test_a_stack_keeps_its_addresses_credentials_and_data(tmp_path):
    folder = tmp_path / "stack"
    saved = copy_stack_files(folder)
    async with PlexStandIn() as plex, Receiver() as receiver:
        release = Release(plex_port=plex.port, receiver_port=receiver.port)
        plex.password = release.context["plexPassword"]
        postgres = Servers.at(folder).postgres
        await postgres.start()
        try:
            await release.load_into(postgres.url)
        finally:
            await postgres.stop()

        async with floorline_up(folder) as up:
            stack = await up.ready()
            assert stack["urls"] == {
                name: f"http://127.0.0.1:{n}" for name, n in saved["stack"]["ports"].items()
            }
            assert stack["mqtt"]["port"] == saved["mosquitto"]["port"]
            assert "{password}@127.0.0.1:{port}/".format(**saved["postgres"]) in stack["databaseUrl"]
            assert (stack["adminToken"], up.password) == (
                release.context["tokens"]["admin"],
                release.context["passwords"]["admin"],
            )
            async with Client.for_stack(folder) as client:
                assert [unit["unitId"] for unit in (await client.trace_lot("FILM-7"))["units"]] == ["U1"]
            async with ManualMachine(stack["mqtt"]["port"], release.context["machines"]["bond-01"]) as bond:
                await bond.emit("alarm-cleared", alarmId="heater")
            assert await up.end(signal.SIGINT) == 0
