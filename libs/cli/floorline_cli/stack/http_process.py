"""A child process that serves HTTP: one of the services, or the demo plant."""

import sys
from collections.abc import Callable, Mapping, Sequence

import aiohttp

from floorline_cli.stack.environment import http_url
from floorline_cli.stack.folder import LocalStackFolder
from floorline_cli.stack.process import ChildProcess, require_free


class HttpProcess:
    """Runs `python -m` with `module`. It is ready when /readyz on the first of its ports says so."""

    def __init__(
        self,
        name: str,
        module: Sequence[str],
        env: Mapping[str, str],
        ports: Sequence[int],
        folder: LocalStackFolder,
    ) -> None:
        self.name = name
        self._ports = ports
        self._folder = folder
        # -P keeps the working folder off sys.path, so that a user's file cannot shadow one of our modules.
        self.child = ChildProcess(name, [sys.executable, "-P", "-m", *module], env, folder.log(name))

    def require_ports(self) -> None:
        for port in self._ports:
            require_free(port, self.name, self._folder.access_file)

    async def start(self, on_spawn: Callable[[], None]) -> None:
        self.require_ports()
        await self.child.start()
        on_spawn()
        await self.child.ready(self._is_ready)

    async def _is_ready(self) -> bool:
        try:
            async with aiohttp.request(
                "GET", f"{http_url(self._ports[0])}/readyz", timeout=aiohttp.ClientTimeout(total=10)
            ) as reply:
                return reply.status == 200
        except (aiohttp.ClientError, TimeoutError):
            return False
