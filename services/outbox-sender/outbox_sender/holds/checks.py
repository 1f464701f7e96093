"""Checks whether a move would take something that is held, by its own names or inside its master unit."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from floorline_runtime.config_cache import ConfigCache
from floorline_runtime.db.database import Database
from outbox_sender.config import SendingConfig
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.holds import HeldItem, names_in
from outbox_sender.erp.connector import ErpConnector
from outbox_sender.erp.errors import LookupFailed
from outbox_sender.holds import store

#: How long a submission waits for Plex to list a master unit. It is listed again before it is sent.
_SUBMISSION_LOOKUP_SEC = 2.0


@dataclass(frozen=True)
class NotHeld:
    """A move that passed the check. `contents` are its master unit's, or None if they were not read."""

    contents: list[str] | None = None


class HoldChecks:
    """An entry that moves nothing passes every check without a query."""

    def __init__(self, db: Database, configs: ConfigCache[SendingConfig]) -> None:
        self._db = db.queues
        self._configs = configs

    async def by_name(self, entry: Entry, contents: list[str] | None = None) -> HeldItem | None:
        if not entry.moves_material:
            return None
        return await store.first_held(self._db, entry.company_id, [*names_in(entry), *(contents or [])])

    async def on_submission(self, entry: Entry) -> HeldItem | None:
        if (held := await self.by_name(entry)) or not await self._needs_contents(entry):
            return held
        config, contents = await self._configs.current(entry.company_id), None
        if config.erp and not config.blocked:
            with suppress(LookupFailed, TimeoutError):
                async with asyncio.timeout(_SUBMISSION_LOOKUP_SEC):
                    contents = await self._read_contents(entry, config.erp)
        return await self.by_name(entry, await self._built_from(entry) if contents is None else contents)

    async def by_contents(self, entry: Entry, erp: ErpConnector) -> HeldItem | NotHeld:
        """Raises `LookupFailed` if Plex is down, or if nothing says what is on the master unit."""
        if not await self._needs_contents(entry):
            return NotHeld()
        contents = await self._read_contents(entry, erp)
        return await self.by_name(entry, contents) or NotHeld(contents)

    async def still_passes(self, entry: Entry, earlier: NotHeld) -> bool:
        """Repeats the check once the entry is committed as `sending`, just before its call.

        A hold is committed before its acknowledgement looks for calls under way. So either this check
        sees the hold, or the acknowledgement sees the call and waits for it.
        """
        if earlier.contents is None and await self._needs_contents(entry):
            return False
        return not await self.by_name(entry, earlier.contents)

    async def _needs_contents(self, entry: Entry) -> bool:
        return bool(entry.master_unit) and await store.anything_held(self._db, entry.company_id)

    async def _read_contents(self, move: Entry, erp: ErpConnector) -> list[str]:
        """Plex's list wins over our own builds, since a held container may have been taken off there."""
        assert move.master_unit
        try:
            async with erp.slot():
                listed = await erp.master_unit_contents(move.master_unit)
        except LookupFailed as error:
            built = await self._built_from(move)
            if error.down or not (built or move.kind == "master_unit_build"):
                raise
            return built
        return await self._built_from(move) if listed is None else list(listed)

    async def _built_from(self, move: Entry) -> list[str]:
        assert move.master_unit
        return await store.built_from(self._db, move.company_id, move.master_unit)
