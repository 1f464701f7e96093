"""Simulated PLCs that other people wrote, each in a process of its own, behind one interface.

async with ModbusPeer(folder, {"Count": Variable("uint16")}) as plc:
    source = plc.source(good=plc.tag("Count"))
    await plc.set(Count=7)
"""

import asyncio
import json
import os
import shutil
import signal
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from floorline_cli.stack.process import HOST, ChildProcess, free_port
from floorline_connector.drivers.base import DriverOptions
from floorline_contracts.source import Source

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Variable:
    type: str
    read_only: bool = False

    @property
    def zero(self):
        return "" if self.type.startswith("string") else False if self.type == "bool" else 0


class PlcPeer:
    script: str

    def __init__(self, folder, variables):
        self.folder = folder
        self.variables = variables
        self.port, self._control_port = free_port(), free_port()
        self._process = None

    @property
    def url(self):
        raise NotImplementedError

    def tag(self, name, **fields):
        """A variable as a tag of the line file. A name that the PLC lacks gives an address that it lacks."""
        raise NotImplementedError

    def source_fields(self):
        return {"url": self.url}

    def source(self, *, settings=None, **tags):
        return Source.model_validate(self.source_fields() | (settings or {}) | {"tags": tags})

    @property
    def options(self):
        return DriverOptions(allow_loopback=True)

    async def __aenter__(self):
        try:
            await self.start()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_):
        await self.kill()

    async def start(self, **values):
        """Variables that are not given start at zero."""
        assert (HERE / ".installed/stamp").exists(), f"Install the simulators first: sh {HERE}/install.sh"
        variables = {
            name: {"type": each.type, "readOnly": each.read_only, "value": values.get(name, each.zero)}
            | self._placement(name)
            for name, each in self.variables.items()
        }
        config = {"port": self.port, "controlPort": self._control_port, "variables": variables}
        argv = [self._interpreter(), HERE / self.script, json.dumps(config | self._config())]
        env = {"HOME": str(self.folder), "PYTHONPATH": str(HERE / ".installed")}
        self._process = ChildProcess(self.script, argv, env, self.folder / f"{self.script}.log")
        await self._process.start()
        await self._process.ready(self._is_ready)

    async def kill(self):
        if self._process:
            await self._process.kill()

    async def restart(self, **values):
        await self.kill()
        await self.start(**values)

    @contextmanager
    def frozen(self):
        os.kill(self._process.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self._process.pid, signal.SIGCONT)

    async def until_serving(self):
        """Waits until it has recovered from a freeze."""
        await self._process.ready(self._is_ready)

    async def set(self, **values):
        """Changes the variables together, as one scan of a PLC does."""
        await self.control(values=values)

    async def values(self):
        return (await self.control())["values"]

    async def writes(self):
        """Each write that a client has made since the start, as `(variable, value)`."""
        return [tuple(each) for each in (await self.control(listWrites=True))["writes"]]

    async def control(self, **request):
        reader, writer = await asyncio.open_connection(HOST, self._control_port)
        try:
            writer.write(json.dumps({"values": {}} | request).encode() + b"\n")
            return json.loads(await reader.readline())
        finally:
            writer.close()

    async def _is_ready(self):
        try:
            await self.control()
        except OSError:
            return False
        return True

    def _interpreter(self):
        return shutil.which("node")

    def _placement(self, name):
        return {}

    def _config(self):
        return {}
