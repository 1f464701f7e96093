"""Declares the lines in a mounted folder, and again whenever a file changes.

A file at the top belongs to the installation's only company. With several, each has a subfolder of its name.
"""

import asyncio
from pathlib import Path

from floorline_contracts.line_file import MAX_FILE_BYTES, BadLineFile, parse_line_file
from floorline_contracts.rows import SYSTEM, NewRow
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.episodes import Episodes
from floorline_runtime.identity.caller import ADMIN, Caller
from floorline_runtime.logs import log
from line_gateway.lines.store import Lines

EVERY_SEC = 2

#: By each file's path within the folder. An error stands in for what could not be read.
Contents = dict[Path, bytes | str]


class LineFolder:
    def __init__(self, folder: Path, db: Database, lines: Lines, episodes: Episodes) -> None:
        self._folder = folder
        self._db = db
        self._lines = lines
        self._episodes = episodes
        self._applied: dict[tuple[str, Path], bytes | str] = {}
        self._declared_in: dict[tuple[str, str, str], Path] = {}
        self._homeless: set[Path] = set()

    async def apply_changes(self) -> None:
        contents = await asyncio.to_thread(self._read)
        companies = {row["name"]: row["id"] for row in await self._db.rows("SELECT id, name FROM companies")}
        found = {}
        for path, content in contents.items():
            owners = [companies.get(path.parts[0])] if path.parent.name else list(companies.values())
            if len(owners) == 1 and owners[0]:
                found[owners[0], path] = content
            elif companies and path not in self._homeless:
                self._homeless.add(path)
                log.error("line file is in no company's subfolder", file=str(path), companies=list(companies))
        for company_id, path in self._applied.keys() - found.keys():
            async with self._db.transaction() as tx:
                await self._episodes.close(tx, company_id, f"line-file/{path}", "The file is gone.")
            self._release(company_id, path)
        for (company_id, path), content in found.items():
            if self._applied.get((company_id, path)) != content:
                async with self._db.transaction() as tx:
                    await self._apply(tx, company_id, path, content)
                self._applied[company_id, path] = content

    def _read(self) -> Contents:
        contents: Contents = {}
        for file in sorted(
            [*self._folder.glob("*.[jJ][sS][oO][nN]"), *self._folder.glob("*/*.[jJ][sS][oO][nN]")]
        ):
            path = file.relative_to(self._folder)
            if any(
                part.startswith(".") for part in path.parts
            ):  # editors' drafts, and Kubernetes' own copies
                continue
            try:
                with file.open("rb") as opened:
                    contents[path] = opened.read(MAX_FILE_BYTES + 1)
            except OSError as error:
                contents[path] = f"It cannot be read: {error.strerror}."
        return contents

    def _release(self, company_id: str, path: Path) -> None:
        """Another file may have been refused for naming the same line, so the others are read anew."""
        self._declared_in = {
            line: by for line, by in self._declared_in.items() if (line[0], by) != (company_id, path)
        }
        in_force = {(line[0], by) for line, by in self._declared_in.items()}
        self._applied = {file: content for file, content in self._applied.items() if file in in_force}

    async def _apply(self, tx: Tx, company_id: str, path: Path, content: bytes | str) -> None:
        cause = f"line-file/{path}"
        try:
            if isinstance(content, str):
                raise BadLineFile(content)
            file = parse_line_file(content)
            first = self._declared_in.setdefault((company_id, file.site_id, file.line_id), path)
            if first != path:
                raise BadLineFile(f"{first} already declares {file.site_id}/{file.line_id}.")
        except BadLineFile as mistake:
            log.error("line file refused", file=str(path), cause=str(mistake))
            text = f"The line file {path} was not applied, so its line runs as before. {mistake}"
            row = NewRow(
                role=ADMIN, type="line-file-refused", description=text[:4000], metadata={"file": str(path)}
            )
            await self._episodes.open(tx, company_id, cause, row)
        else:
            await self._lines.declare(tx, Caller(company_id, SYSTEM, f"file {path}", SYSTEM, ()), file)
            await self._episodes.close(tx, company_id, cause, "The file has been applied.")
