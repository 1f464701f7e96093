"""A local stack's folder: its layout, its lock, and the ports and secrets saved in it."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from floorline_cli.stack.files import load_or_create, new_secret, save
from floorline_cli.stack.process import free_port
from floorline_cli.stack.programs import StackError
from floorline_cli.stack.server import Port
from floorline_contracts.bus import SERVICES, ServiceName
from floorline_runtime.identity import passwords

MAX_LOG_BYTES = 32 * 1024 * 1024


class StackAccess(BaseModel):
    """The stack's access.json. Users may edit it, so its field names are fixed."""

    model_config = ConfigDict(extra="forbid")

    ports: dict[ServiceName, Port] = Field(
        default_factory=lambda: {name: free_port() for name in SERVICES}, min_length=len(SERVICES)
    )
    demo_port: Port = Field(default_factory=free_port)
    demo_smtp_port: Port = Field(default_factory=free_port)
    demo_modbus_port: Port = Field(default_factory=free_port)
    secret_key: str = Field(default_factory=new_secret)
    old_secret_key: str = ""
    connector_key: str = Field(default_factory=new_secret)
    admin_password: str = Field(default_factory=passwords.generate)
    admin_token: str = ""


class LocalStackFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.access_file = path / "access.json"
        self.stack_file = path / "stack.json"
        self.logs = path / "logs"
        self.connector = path / "connector"
        self.demo = path / "demo"

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def save_access(self, access: StackAccess) -> None:
        save(self.access_file, access)

    @contextmanager
    def locked(self) -> Iterator[StackAccess]:
        """Locks the folder and loads access.json. The kernel releases the lock even if we are killed."""
        if not self.path.exists():
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.path / ".gitignore").write_text("*\n")  # it holds secrets, and is often inside a checkout
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise StackError(
                    f"Another `floorline up` is using {self.path}. Stop it, or choose another --dir."
                ) from None
            self._require_own_stack()
            self.stack_file.unlink(missing_ok=True)  # left by a stack that was killed
            access = load_or_create(self.access_file, StackAccess)
            self.logs.mkdir(mode=0o700, exist_ok=True)
            yield access
        finally:
            os.close(descriptor)

    def rotate_logs(self) -> None:
        """Rotates each long log to NAME.log.1 by copy and truncate, because its writer keeps it open."""
        for log in self.logs.glob("*.log"):
            if log.stat().st_size > MAX_LOG_BYTES:
                shutil.copyfile(log, log.with_suffix(".log.1"))
                os.truncate(log, 0)

    def _require_own_stack(self) -> None:
        if not self.access_file.exists():
            for name in ("postgres", "rabbitmq", "mosquitto", "demo"):
                if (self.path / name).exists():
                    raise StackError(
                        f"{self.path} already has a `{name}` in it, but not the access.json of a stack. "
                        "Put that file back, or choose another folder with --dir."
                    )
        elif self.access_file.stat().st_uid != os.geteuid():
            raise StackError(
                f"The stack in {self.path} belongs to another user. "
                "Start it as that user, or choose another folder with --dir."
            )
