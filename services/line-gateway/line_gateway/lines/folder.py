"""Declares the lines in a mounted folder, and again whenever a file changes.

A file at the top belongs to the installation's only company. With several, each has a subfolder of its name.
"""

import asyncio
from pathlib import Path

from floorline_contracts.escalations import NewEscalation
from floorline_contracts.facets import EscalationType, LineFileFacets
from floorline_contracts.keys import AlertKey, LineKey
from floorline_contracts.line_file import MAX_FILE_BYTES, BadLineFile, parse_line_file
from floorline_runtime.alerts import Alerts
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.identity.caller import ADMIN, Caller
from floorline_runtime.logs import log
from line_gateway.lines.store import Lines

POLL_SEC = 2
_ALERT_KIND = "line-file"

#: Files' contents by their path within the folder, or an error message for one that cannot be read.
Contents = dict[Path, bytes | str]
CompanyFile = tuple[str, Path]  # a company's id, and a path


class LineFolder:
    def __init__(self, folder: Path, db: Database, lines: Lines, alerts: Alerts) -> None:
        self._folder = folder
        self._db = db
        self._lines = lines
        self._alerts = alerts
        self._applied: dict[CompanyFile, bytes | str] = {}
        self._reported_unowned: set[Path] = set()

    async def apply_changes(self) -> None:
        found = await self._with_companies(await asyncio.to_thread(self._read))
        if found == self._applied:
            return
        declared_in: dict[LineKey, Path] = {}
        for company_id, path in sorted(found.keys() | self._applied.keys()):
            content, alert_key = found.get((company_id, path)), AlertKey(_ALERT_KIND, str(path))
            async with self._db.transaction() as tx:
                error = content if isinstance(content, str) else None
                if isinstance(content, bytes):
                    error = await self._declare(tx, company_id, path, content, declared_in)
                if not error or content != self._applied.get((company_id, path), content):
                    await self._alerts.close(tx, company_id, alert_key, "The file has changed.")
                if error:
                    log.error("line file refused", file=str(path), cause=error)
                    await self._alerts.open(tx, company_id, alert_key, _refusal_escalation(path, error))
        self._applied = found

    async def _declare(
        self, tx: Tx, company_id: str, path: Path, content: bytes, declared_in: dict[LineKey, Path]
    ) -> str | None:
        """Declares the file's line. Returns the error message if the file is refused."""
        try:
            file = parse_line_file(content)
        except BadLineFile as error:
            return str(error)
        first = declared_in.setdefault(LineKey(company_id, file.site_id, file.line_id), path)
        if first != path:
            return f"{first} already declares {file.site_id}/{file.line_id}."
        await self._lines.declare(tx, Caller.without_account(company_id, f"file {path}"), file)
        return None

    async def _with_companies(self, contents: Contents) -> dict[CompanyFile, bytes | str]:
        companies = {row["name"]: row["id"] for row in await self._db.rows("SELECT id, name FROM companies")}
        found = {}
        for path, content in contents.items():
            owners = [companies.get(path.parts[0])] if path.parent.name else list(companies.values())
            if len(owners) == 1 and owners[0]:
                found[owners[0], path] = content
            elif companies and path not in self._reported_unowned:
                self._reported_unowned.add(path)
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


def _refusal_escalation(path: Path, error: str) -> NewEscalation:
    text = f"The line file {path} was not applied, so its line runs as before. {error}"
    return NewEscalation(
        role=ADMIN,
        type=EscalationType.LINE_FILE_REFUSED,
        description=text[:4000],
        metadata=dict(LineFileFacets(file=str(path))),
    )
