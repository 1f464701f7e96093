"""One of Floorline's own programs as a child of the stack: a service, or the demo plant."""

import sys
from collections.abc import Callable, Mapping, Sequence

import aiohttp

from floorline_cli.stack.environment import http_url
from floorline_cli.stack.folder import Folder
from floorline_cli.stack.process import ChildProcess, require_free


class WebChild:
    """Runs `python -m` with `module`. It is ready when /readyz on the first of its ports says so."""

    def __init__(
        self, name: str, module: Sequence[str], env: Mapping[str, str], ports: Sequence[int], folder: Folder
    ) -> None:
        self.name = name
        self._ports = ports
        self._folder = folder
        # -P: a file in the user's working folder must not stand in for one of our modules.
        self.child = ChildProcess(name, [sys.executable, "-P", "-m", *module], env, folder.log(name))

    def require_ports(self) -> None:
        for port in self._ports:
            require_free(port, self.name, self._folder.access_file)

    async def start(self, spawned: Callable[[], None]) -> None:
        self.require_ports()
        await self.child.start()
        spawned()
        await self.child.ready(self._is_ready)

    async def _is_ready(self) -> bool:
        try:
            async with aiohttp.request(
                "GET", f"{http_url(self._ports[0])}/readyz", timeout=aiohttp.ClientTimeout(total=10)
            ) as reply:
                return reply.status == 200
        except (aiohttp.ClientError, TimeoutError):
            return False
