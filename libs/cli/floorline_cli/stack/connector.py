"""The local stack's built-in connector."""

import sys
from collections.abc import Callable, Mapping

from floorline_cli.stack.folder import LocalStackFolder
from floorline_cli.stack.process import ChildProcess
from floorline_contracts.connector_link import SYNCED_FILE


class ConnectorProcess:
    """Runs `floorline connect`. It is ready once it has synced with line-gateway."""

    def __init__(self, env: Mapping[str, str], folder: LocalStackFolder) -> None:
        self._synced = folder.connector / SYNCED_FILE
        argv = [sys.executable, "-P", "-m", "floorline_cli", "connect", "--state", str(folder.connector)]
        self.child = ChildProcess("connector", argv, env, folder.log("connector"))

    def require_ports(self) -> None:
        """It listens on none."""

    async def start(self, on_spawn: Callable[[], None]) -> None:
        self._synced.unlink(missing_ok=True)
        await self.child.start()
        on_spawn()
        await self.child.ready(self._has_synced)

    async def _has_synced(self) -> bool:
        return self._synced.exists()
