"""The base class of the stack's Postgres, RabbitMQ and Mosquitto: a folder, a saved login, start and stop."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, ClassVar, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from floorline_cli.stack.files import load_or_create, new_secret, save
from floorline_cli.stack.process import ChildProcess, free_port, require_free
from floorline_cli.stack.programs import StackError
from floorline_runtime.private_files import sync_folder

Port = Annotated[int, Field(ge=1, le=65535)]


class ServerAccess(BaseModel):
    """A server's access.json. Users may edit it, so its field names are fixed."""

    model_config = ConfigDict(extra="forbid")

    port: Port = Field(default_factory=free_port)
    password: str = Field(default_factory=new_secret)

    def ports(self) -> list[int]:
        return [self.port]


AccessT = TypeVar("AccessT", bound=ServerAccess)


class PrivateServer(ABC, Generic[AccessT]):
    """A server on loopback with everything it owns in `folder`. It logs there too, unless `log` is given."""

    name: ClassVar[str]
    access_model: type[AccessT]

    def __init__(self, folder: Path, log: Path | None = None) -> None:
        self.folder = folder.absolute()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.data = self.folder / "data"
        self.log = log or self.folder / f"{self.name}.log"
        self._access_file = self.folder / "access.json"
        if self.data.exists() and not self._access_file.exists():
            raise StackError(
                f"{self._access_file} is missing, and with it the password to {self.data}. Put it back."
            )
        self.access = load_or_create(self._access_file, self.access_model)
        # The user's environment is not inherited: PGDATA or RABBITMQ_* would point at another server.
        self._env = {"PATH": os.pathsep.join(os.get_exec_path()), "HOME": str(self.folder), "LANG": "C.UTF-8"}
        self.child = self._new_process()

    @property
    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    def _new_process(self) -> ChildProcess: ...

    @abstractmethod
    async def _prepare(self, *, new: bool) -> None:
        """Writes what the server reads as it starts. If `new`, the data folder is empty."""

    @abstractmethod
    async def _accepts_login(self) -> bool: ...

    @property
    def port(self) -> int:
        return self.access.port

    @property
    def pid(self) -> int:
        return self.child.pid

    @property
    def running(self) -> bool:
        return self.child.running

    def require_ports(self) -> None:
        for port in self.access.ports():
            require_free(port, self.name, self._access_file)

    async def start(self, on_spawn: Callable[[], None] = lambda: None) -> None:
        """Calls `on_spawn` as soon as there is a pid, and returns once the server accepts a login."""
        self._require_stopped()
        self.require_ports()
        # This marker exists until the first start succeeds. Data beside it was never used, and is discarded.
        unfinished = self.folder / "unfinished"
        if new := unfinished.exists() or not self.data.exists():
            self.folder.mkdir(mode=0o700, exist_ok=True)  # it may have been deleted whole
            save(self._access_file, self.access)
            unfinished.touch()
            self.wipe()
            self.data.mkdir(mode=0o700)
        try:
            await self._prepare(new=new)
            await self.child.start()
            on_spawn()
            await self.child.ready(self._accepts_login)
        except BaseException:
            await self.child.kill()
            raise
        if new:
            unfinished.unlink()
            # If a power cut brought the marker back, the next start would delete real data.
            sync_folder(self.folder)

    async def stop(self) -> None:
        await self.child.stop()

    async def kill(self) -> None:
        await self.child.kill()

    def wipe(self) -> None:
        """Deletes all data, but keeps the ports and the admin's login."""
        self._require_stopped()
        if self.data.exists():
            shutil.rmtree(self.data)

    def _require_stopped(self) -> None:
        if self.running:
            raise StackError(f"{self.name} is running. Stop it first.")
