"""A private Postgres."""

import os
import signal
from pathlib import Path

import asyncpg

from floorline_cli.stack.process import HOST, ChildProcess
from floorline_cli.stack.programs import POSTGRES
from floorline_cli.stack.server import PrivateServer, ServerAccess
from floorline_runtime.private_files import write_private

USER = DATABASE = "floorline"

# Postgres refuses to run as root, and the postgres user may be unable to reach a folder under /root.
# So root opens the folder as descriptor 9, drops its privileges, and Postgres uses /proc/self/fd/9.
AS_POSTGRES = """
set -e
[ "$(stat -c %U "$0")" = postgres ] || chown -R postgres: "$0"
exec 9<"$0" setpriv --reuid postgres --regid postgres --clear-groups --pdeathsig keep "$@"
"""


class Postgres(PrivateServer[ServerAccess]):
    name = "postgres"
    access_model = ServerAccess

    @property
    def url(self) -> str:
        return f"postgresql://{USER}:{self.access.password}@{HOST}:{self.port}/{DATABASE}"

    @property
    def _data_path_for_postgres(self) -> Path:
        return Path("/proc/self/fd/9") if os.geteuid() == 0 else self.data

    def _bin_folder(self) -> Path:
        """The folder of Postgres's programs, preferring the major version that created the data.

        No other version can open that data, and Debian keeps it installed beside a newer one.
        """
        version_file = self.data / "cluster/PG_VERSION"
        if (
            version_file.exists()
            and (folder := Path("/usr/lib/postgresql", version_file.read_text().strip(), "bin")).exists()
        ):
            return folder
        return POSTGRES.path().parent

    def _program(self, name: str, *arguments: str) -> ChildProcess:
        argv: list[str | Path] = [self._bin_folder() / name, "-D", self._data_path_for_postgres / "cluster"]
        if os.geteuid() == 0:
            argv = ["sh", "-c", AS_POSTGRES, self.data, *argv]
        # SIGINT is Postgres's fast shutdown. SIGTERM would wait for every client to disconnect.
        return ChildProcess(
            name, [*argv, *arguments], self._env, self.log, cwd=Path("/"), stop_signal=signal.SIGINT
        )

    def _new_process(self) -> ChildProcess:
        return self._program(
            "postgres",
            f"--listen_addresses={HOST}",
            f"--port={self.port}",
            "--unix_socket_directories=",
            "--max_connections=300",
            "--timezone=UTC",
        )

    async def _prepare(self, *, new: bool) -> None:
        # Remove a stale pid file, whose pid may have been reused. The port is free, so no server is running.
        (self.data / "cluster/postmaster.pid").unlink(missing_ok=True)
        if not new:
            return
        write_private(self.data / "password", self.access.password)
        initdb = self._program(
            "initdb",
            f"--username={USER}",
            f"--pwfile={self._data_path_for_postgres / 'password'}",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--locale=C.UTF-8",
            "--no-instructions",
        )
        try:
            await initdb.start()
            if await initdb.wait():
                raise initdb.failure("could not create the database")
        finally:
            await initdb.kill()
            (self.data / "password").unlink()

    async def _accepts_login(self) -> bool:
        try:
            connection = await asyncpg.connect(self.url, database="postgres", ssl=False)
        except (OSError, asyncpg.CannotConnectNowError, asyncpg.PostgresConnectionError):
            return False
        try:
            if not await connection.fetchval("SELECT true FROM pg_database WHERE datname = $1", DATABASE):
                await connection.execute(f"CREATE DATABASE {DATABASE}")
        finally:
            await connection.close()
        return True
