"""The state folder: one SQLite database with each machine's state and its unacked events."""

import asyncio
import fcntl
import secrets
import sqlite3
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from floorline.durable_machine import NumberedPayload

#: The pause after a commit, in which the next one's saves gather. A lone save is committed at once.
COMMIT_PAUSE_SEC = 0.05

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS machines (topic TEXT PRIMARY KEY, document BLOB NOT NULL, served INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS events (
    topic TEXT, seq INTEGER, payload BLOB NOT NULL, PRIMARY KEY (topic, seq)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS connector (id TEXT NOT NULL);
"""

_Change = Callable[[sqlite3.Connection], object]


class StateFolderUnusable(OSError):
    """Its message names the cause, and what to do."""


class StateFolderInUse(StateFolderUnusable):
    pass


class StateStore:
    """Changes are applied in the order of their calls, and those of all machines share a commit.

    Commits run on a thread, since they wait for the disk. Reads do not wait for them, and run on the loop.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._waiting: list[tuple[_Change, asyncio.Future[None]]] = []
        self._committer: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        path = self._folder / "machines.sqlite"
        with ExitStack() as opened:
            try:
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                lock = opened.enter_context((self._folder / "machines.lock").open("w"))
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._writer = opened.enter_context(closing(sqlite3.connect(path, check_same_thread=False)))
                self._writer.executescript(_SCHEMA)
                self._reader = opened.enter_context(closing(sqlite3.connect(path)))
            except BlockingIOError:
                raise StateFolderInUse(
                    f"Another connector is using {self._folder}. Stop it, or give this one another folder."
                ) from None
            except (OSError, sqlite3.OperationalError) as error:
                raise StateFolderUnusable(f"The state cannot be kept in {self._folder}: {error}.") from None
            except sqlite3.DatabaseError as error:
                raise StateFolderUnusable(
                    f"{path} is damaged ({error}). Move it away, and counting starts from new baselines."
                ) from None
            self._thread = opened.enter_context(ThreadPoolExecutor(1, "state-store"))
            self._opened = opened.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        with self._opened:
            if self._committer:
                await self._committer

    async def connector_id(self, *, renew: bool) -> str:
        if not renew and (row := self._reader.execute("SELECT id FROM connector").fetchone()):
            return str(row[0])
        new_id = secrets.token_hex(8)
        await self._commit(
            lambda db: db.execute("REPLACE INTO connector (rowid, id) VALUES (1, ?)", (new_id,))
        )
        return new_id

    async def load(self, topic: str) -> tuple[bytes, bool] | None:
        """A machine's document, and whether it has been served without a break since that was saved."""
        await self._commit(lambda _: None)  # a save of its former task may still be under way
        query = "SELECT document, served FROM machines WHERE topic = ?"
        row = self._reader.execute(query, (topic,)).fetchone()
        return (row[0], bool(row[1])) if row else None

    def events_after(self, topic: str, seq: int, limit: int) -> list[NumberedPayload]:
        query = "SELECT seq, payload FROM events WHERE topic = ? AND seq > ? ORDER BY seq LIMIT ?"
        return self._reader.execute(query, (topic, seq, limit)).fetchall()

    async def save(self, topic: str, document: bytes, events: list[NumberedPayload], acked: int) -> None:
        def change(db: sqlite3.Connection) -> None:
            db.execute("REPLACE INTO machines VALUES (?, ?, true)", (topic, document))
            db.executemany("REPLACE INTO events VALUES (?, ?, ?)", [(topic, *event) for event in events])
            db.execute("DELETE FROM events WHERE topic = ? AND seq <= ?", (topic, acked))

        await self._commit(change)

    async def replace(self, topic: str, document: bytes) -> None:
        """Stores a machine's document, and discards all its events."""

        def change(db: sqlite3.Connection) -> None:
            db.execute("REPLACE INTO machines VALUES (?, ?, true)", (topic, document))
            db.execute("DELETE FROM events WHERE topic = ?", (topic,))

        await self._commit(change)

    async def mark_others_unserved(self, topics: Collection[str]) -> None:
        served = self._reader.execute("SELECT topic FROM machines WHERE served").fetchall()
        if others := [row for row in served if row[0] not in topics]:
            statement = "UPDATE machines SET served = false WHERE topic = ?"
            await self._commit(lambda db: db.executemany(statement, others))

    def _commit(self, change: _Change) -> asyncio.Future[None]:
        future: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.append((change, future))
        if not self._committer or self._committer.done():
            self._committer = asyncio.create_task(self._commit_waiting())
        return future

    async def _commit_waiting(self) -> None:
        while self._waiting:
            batch, self._waiting, failure = self._waiting, [], None
            try:
                changes = [change for change, _ in batch]
                await asyncio.get_running_loop().run_in_executor(self._thread, self._apply, changes)
            except sqlite3.Error as error:
                failure = f"The state cannot be stored in {self._folder}: {error}."
            for _, future in batch:
                if future.cancelled():
                    continue
                if failure:
                    future.set_exception(StateFolderUnusable(failure))
                else:
                    future.set_result(None)
            await asyncio.sleep(COMMIT_PAUSE_SEC)

    def _apply(self, changes: list[_Change]) -> None:
        with self._writer:
            for change in changes:
                change(self._writer)
