"""`floorline up` as a user runs it."""

import asyncio
import json
import os
import re
import signal
import sys
from contextlib import asynccontextmanager

from tests.stack.processes import alive, descendants
from tests.support.waiting import until

FLOORLINE = (sys.executable, "-m", "floorline_cli")


class Up:
    def __init__(self, process, folder, output):
        self.process, self.folder, self._output = process, folder, output

    @property
    def output(self):
        return self._output.read_text()

    @property
    def stack(self):
        return json.loads((self.folder / "stack.json").read_text())

    @property
    def password(self):
        return re.search(r"Password +(.+)", self.output)[1]

    async def says(self, text):
        await until(lambda: text in self.output or self.process.returncode is not None, timeout=200)
        assert text in self.output

    async def ready(self):
        await self.says("Floorline is running")
        return self.stack

    async def end(self, signal_number):
        """Sends a signal, and checks that no process is left."""
        tree = descendants(self.process.pid)
        assert tree
        self.process.send_signal(signal_number)
        status = await self.process.wait()
        if status < 0:
            await until(lambda: not alive(tree))
        assert not alive(tree)
        return status


@asynccontextmanager
async def floorline_up(folder, *options, command=FLOORLINE, env=None):
    output = folder.with_name(f"up-{len(list(folder.parent.glob('up-*.txt')))}.txt")
    with output.open("wb") as file:
        process = await asyncio.create_subprocess_exec(
            *(*command, "up", "--dir", folder.name, *options),
            cwd=folder.parent,
            env=os.environ | (env or {}),
            stdout=file,
            stderr=file,
            # As in a terminal, also when the tests run under nohup.
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
        )
    try:
        yield Up(process, folder, output)
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
