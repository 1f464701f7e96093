"""The demo's SQLite file: named values and capped logs, which survive a restart."""

import sqlite3
from pathlib import Path
from typing import Any, Literal

from floorline_contracts import exact_json

LogName = Literal["ledger", "webhooks", "mail"]

#: Each log keeps its newest entries only.
MAX_LOG_ENTRIES = 5000


class DemoStore:
    def __init__(self, path: Path) -> None:
        path.touch(mode=0o600)  # it contains the Plex password and the webhook's secret
        self._db = sqlite3.connect(path)
        self._db.executescript(
            """
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL;
            CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value BLOB);
            CREATE TABLE IF NOT EXISTS logs (log TEXT, n INTEGER, entry BLOB, PRIMARY KEY (log, n));
            """
        )

    def close(self) -> None:
        self._db.close()

    def get(self, name: str, default: object = None) -> Any:
        found = self._db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return exact_json.loads(found[0]) if found else default

    def set(self, name: str, value: object) -> None:
        with self._db:
            self._db.execute("REPLACE INTO facts VALUES (?, ?)", [name, exact_json.dumps(value)])

    def append(self, log: LogName, entry: object) -> None:
        with self._db:
            [last] = self._db.execute("SELECT coalesce(max(n), 0) FROM logs WHERE log = ?", [log]).fetchone()
            self._db.execute("INSERT INTO logs VALUES (?, ?, ?)", [log, last + 1, exact_json.dumps(entry)])
            self._db.execute("DELETE FROM logs WHERE log = ? AND n <= ?", [log, last + 1 - MAX_LOG_ENTRIES])

    def newest(self, log: LogName, limit: int = MAX_LOG_ENTRIES) -> list[Any]:
        found = self._db.execute("SELECT entry FROM logs WHERE log = ? ORDER BY n DESC LIMIT ?", [log, limit])
        return [exact_json.loads(entry) for [entry] in found]
