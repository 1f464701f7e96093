"""Declares the lines in a mounted folder, and again whenever a file changes.

A file at the top belongs to the installation's only company. With several, each has a subfolder of its name.
"""

import asyncio
from pathlib import Path

from floorline_contracts.escalations import SYSTEM, NewEscalation
from floorline_contracts.keys import AlertKey
from floorline_contracts.line_file import MAX_FILE_BYTES, BadLineFile, parse_line_file
from floorline_runtime.alerts import Alerts
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.identity.caller import ADMIN, Caller
from floorline_runtime.logs import log
from line_gateway.lines.models import line_key
from line_gateway.lines.store import Lines

EVERY_SEC = 2

#: By each file's path within the folder. An error stands in for what could not be read.
Contents = dict[Path, bytes | str]
File = tuple[str, Path]  # a company's id, and a path


class LineFolder:
    def __init__(self, folder: Path, db: Database, lines: Lines, alerts: Alerts) -> None:
        self._folder = folder
        self._db = db
        self._lines = lines
        self._alerts = alerts
        self._applied: dict[File, bytes | str] = {}
        self._homeless: set[Path] = set()

    async def apply_changes(self) -> None:
        found = await self._with_companies(await asyncio.to_thread(self._read))
        if found == self._applied:
            return
        declared_in: dict[str, Path] = {}
        for company_id, path in sorted(found.keys() | self._applied.keys()):
            content, cause = found.get((company_id, path)), AlertKey("line-file", str(path))
            async with self._db.transaction() as tx:
                mistake = content if isinstance(content, str) else None
                if isinstance(content, bytes):
                    mistake = await self._declare(tx, company_id, path, content, declared_in)
                if not mistake or content != self._applied.get((company_id, path), content):
                    await self._alerts.close(tx, company_id, cause, "The file has changed.")
                if mistake:
                    log.error("line file refused", file=str(path), cause=mistake)
                    await self._alerts.open(tx, company_id, cause, _refused(path, mistake))
        self._applied = found

    async def _declare(
        self, tx: Tx, company_id: str, path: Path, content: bytes, declared_in: dict[str, Path]
    ) -> str | None:
        """Gives the mistake, if there is one."""
        try:
            file = parse_line_file(content)
        except BadLineFile as mistake:
            return str(mistake)
        first = declared_in.setdefault(line_key(company_id, file.site_id, file.line_id), path)
        if first != path:
            return f"{first} already declares {file.site_id}/{file.line_id}."
        await self._lines.declare(tx, Caller(company_id, SYSTEM, f"file {path}", SYSTEM, ()), file)
        return None

    async def _with_companies(self, contents: Contents) -> dict[File, bytes | str]:
        companies = {row["name"]: row["id"] for row in await self._db.rows("SELECT id, name FROM companies")}
        found = {}
        for path, content in contents.items():
            owners = [companies.get(path.parts[0])] if path.parent.name else list(companies.values())
            if len(owners) == 1 and owners[0]:
                found[owners[0], path] = content
            elif companies and path not in self._homeless:
                self._homeless.add(path)
                log.error("line file is in no company's subfolder", file=str(path), companies=list(companies))
        return found

    def _read(self) -> Contents:
        contents: Contents = {}
        for file in [*self._folder.glob("*"), *self._folder.glob("*/*")]:
            path = file.relative_to(self._folder)
            hidden = any(part.startswith(".") for part in path.parts)  # editors' drafts, Kubernetes' copies
            if hidden or path.suffix.lower() != ".json":
                continue
            try:
                with file.open("rb") as opened:
                    contents[path] = opened.read(MAX_FILE_BYTES + 1)
            except OSError as error:
                contents[path] = f"It cannot be read: {error.strerror}."
        return contents


def _refused(path: Path, mistake: str) -> NewEscalation:
    text = f"The line file {path} was not applied, so its line runs as before. {mistake}"
    return NewEscalation(
        role=ADMIN, type="line-file-refused", description=text[:4000], metadata={"file": str(path)}
    )
