"""Loads what capture.sh saved of a release, as if that release had been stopped here a moment ago."""

import json
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import asyncpg

FOLDER = Path(__file__).with_name("8a9508a")
DOWNTIME = timedelta(minutes=1)

_TIME = re.compile(r"\d{4}-\d\d-\d\d([ T])\d\d:\d\d:\d\d")
_ADDRESS = re.compile(r"(?<=127\.0\.0\.1:)\d+")

_SCHEMAS = "SELECT nspname FROM pg_namespace WHERE nspname !~ '^(pg_.*|information_schema|public)$'"
# What the release would have stored had it run in this database. Any other value means a restored backup.
_SET_HOME = """
UPDATE identity.installation
SET home = concat((pg_control_system()).system_identifier, ':', 'identity.installation'::regclass::oid)
"""


class Release:
    """`context` has the credentials and the machines' memories, and `answers` what the release's APIs said.

    In the dump and the answers alike, every time is moved forward so that the release stopped `DOWNTIME`
    ago. However old the files are, no timeout has then passed and nothing is due to be pruned. The stored
    addresses get the ports of this test's own stand-ins.
    """

    def __init__(self, *, plex_port, receiver_port):
        self.context = json.loads((FOLDER / "context.json").read_bytes())
        ports = self.context["ports"]
        self._ports = {str(ports["plex"]): str(plex_port), str(ports["receiver"]): str(receiver_port)}
        age = datetime.now(UTC) - DOWNTIME - datetime.fromisoformat(self.context["stoppedAt"])
        self._shift = timedelta(seconds=int(age.total_seconds()))
        lines = self._read("answers.jsonl").splitlines()
        self.answers = [json.loads(line, parse_float=Decimal) for line in lines]

    def answer(self, path):
        return next(each["answer"] for each in self.answers if each["path"] == path)

    async def load_into(self, database_url):
        """Replaces everything in the database."""
        connection = await asyncpg.connect(database_url)
        try:
            for schema in await connection.fetch(_SCHEMAS):
                await connection.execute(f"DROP SCHEMA {schema['nspname']} CASCADE")
            await connection.execute(self._read("database.sql"))
            await connection.execute(_SET_HOME)
        finally:
            await connection.close()

    def _read(self, name):
        text = (FOLDER / name).read_text(encoding="utf-8")
        text = _TIME.sub(
            lambda time: (datetime.fromisoformat(time[0]) + self._shift).isoformat(time[1]), text
        )
        return _ADDRESS.sub(lambda port: self._ports[port[0]], text)
