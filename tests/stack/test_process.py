import asyncio
import os
import signal
import socket
import sys

import pytest

from floorline_cli.stack.process import EPHEMERAL_PORTS, ChildProcess, free_port, is_free
from floorline_cli.stack.programs import Program, StackError
from floorline_cli.stack.supervisor import next_restart_delay
from tests.stack.processes import alive, descendants
from tests.support.waiting import until

pytestmark = pytest.mark.integration

# Leaves a grandchild in a session of its own whose parent has gone, as a daemon does.
DAEMONIZES = '(setsid sleep 600 & echo "$!" >"$0"); exec sleep 600'

STARTS_A_CHILD = """
import asyncio, os, pathlib, sys
from floorline_cli.stack.process import ChildProcess

async def main():
    child = ChildProcess("child", sys.argv[2:], os.environ, pathlib.Path(sys.argv[1]))
    await child.start()
    await child.wait()

asyncio.run(main())
"""


def shell(script, tmp_path):
    return ChildProcess("script", ["sh", "-c", script, tmp_path / "said"], os.environ, tmp_path / "log")


async def said(tmp_path):
    return await until(lambda: (tmp_path / "said").exists() and (tmp_path / "said").read_text())


@pytest.mark.parametrize(("ending", "status"), [("stop", 143), ("kill", 137), ("from outside", 137)])
async def test_a_childs_daemons_end_with_it(tmp_path, ending, status):
    child = shell(DAEMONIZES, tmp_path)
    await child.start()
    tree = {child.pid, int(await said(tmp_path))}
    assert alive(tree) == tree

    if ending == "from outside":
        os.kill(child.pid, signal.SIGKILL)
    else:
        await getattr(child, ending)()

    assert await child.wait() == status
    assert not alive(tree)


async def test_children_end_when_their_parent_is_killed(tmp_path):
    parent = await asyncio.create_subprocess_exec(
        sys.executable, "-c", STARTS_A_CHILD, tmp_path / "log", "sh", "-c", DAEMONIZES, tmp_path / "said"
    )
    daemon = int(await said(tmp_path))
    await until(lambda: daemon in descendants(parent.pid))
    tree = descendants(parent.pid)

    parent.kill()

    await parent.wait()
    await until(lambda: not alive(tree))


async def test_a_child_that_will_not_stop_is_killed(tmp_path):
    child = shell('trap "" TERM; echo deaf >"$0"; exec sleep 600', tmp_path)
    await child.start()
    await said(tmp_path)
    await child.stop(timeout=0.1)
    assert await child.wait() == 137


async def test_a_frozen_child_still_stops_gracefully(tmp_path):
    child = shell("exec sleep 600", tmp_path)
    await child.start()
    os.kill(child.pid, signal.SIGSTOP)
    await child.stop(timeout=60)
    assert await child.wait() == 143


async def test_a_child_that_dies_while_starting_is_quoted(tmp_path):
    async def never():
        return False

    child = shell("echo no such setting; exit 3", tmp_path)
    await child.start()
    with pytest.raises(StackError, match=r"(?s)script ended with status 3 while starting.*no such setting"):
        await child.ready(never)


async def test_a_missing_program_is_named(tmp_path):
    with pytest.raises(StackError, match=r"(?s)could not be started.*no-such-program"):
        await ChildProcess("ghost", ["no-such-program"], os.environ, tmp_path / "log").start()
    with pytest.raises(StackError, match=r"Ghost is not installed.*Debian calls it ghost-server"):
        Program("Ghost", "ghost-server", "no-such-program").path()


def test_free_ports_are_outside_the_ephemeral_range_and_reserved():
    low, high = map(int, EPHEMERAL_PORTS.read_text().split())
    for port in [free_port() for _ in range(10)]:
        assert not low <= port <= high
        assert is_free(port)
        with socket.socket(type=socket.SOCK_DGRAM) as twin, pytest.raises(OSError, match="in use"):
            twin.bind(("127.0.0.1", port))


def test_restarts_slow_down_until_a_child_runs_steadily():
    pauses = [0.0]
    for uptime_sec in (1, 1, 1, 1, 1, 1, 1, 1, 60):
        pauses.append(next_restart_delay(pauses[-1], uptime_sec))
    assert pauses[1:] == [0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 5, 5, 0.1]
