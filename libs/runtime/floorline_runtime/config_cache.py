"""Keeps each company's configuration in memory, and reloads it when its revision in Postgres changes.

Every change to the configuration bumps the revision in the same transaction. Every use reads the
revision first, so no replica acts on a stale copy and no invalidation message is needed.
"""

from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from floorline_runtime.db.database import Database, Queries, Tx

ConfigT = TypeVar("ConfigT")

# Revisions follow the clock, so that a restored backup cannot reuse a number that a replica has cached.
_BUMP = """
INSERT INTO config_revisions AS old (company_id, revision)
VALUES ($1, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint)
ON CONFLICT (company_id) DO UPDATE SET revision = greatest(old.revision + 1, excluded.revision)
RETURNING revision
"""

_LOCK = """
INSERT INTO config_revisions AS old (company_id, revision) VALUES ($1, 0)
ON CONFLICT (company_id) DO UPDATE SET revision = old.revision
RETURNING revision
"""


def revision_sql(company_id: str) -> str:
    """An SQL expression for a company's revision, for a statement that reads or checks it along the way."""
    return f"coalesce((SELECT revision FROM config_revisions WHERE company_id = {company_id}), 0)"


_READ = f"SELECT {revision_sql('$1')}"


async def bump_revision(tx: Tx, company_id: str) -> int:
    """The first statement of any change to the configuration. It also takes `lock_revision`'s lock."""
    revision: int = await tx.value(_BUMP, company_id)
    return revision


async def lock_revision(tx: Tx, company_id: str) -> int:
    """Returns the revision, which nobody else can bump or lock until the transaction ends."""
    revision: int = await tx.value(_LOCK, company_id)
    return revision


async def read_revision(db: Queries, company_id: str) -> int:
    """A company that has configured nothing is at revision 0."""
    revision: int = await db.value(_READ, company_id)
    return revision


class ConfigCache(Generic[ConfigT]):
    """`load(tx, company_id, revision, previous)` reads the configuration as it is at that revision.

    `previous` is the copy that is being replaced, if any, for a loader that reads only what changed.
    """

    def __init__(
        self, db: Database, load: Callable[[Tx, str, int, ConfigT | None], Awaitable[ConfigT]]
    ) -> None:
        self._db = db
        self._load = load
        self._cached: dict[str, tuple[int, ConfigT]] = {}

    async def current(self, company_id: str) -> ConfigT:
        return await self.at(company_id, await read_revision(self._db.queues, company_id))

    async def at(self, company_id: str, revision: int) -> ConfigT:
        """The configuration at a revision that the caller has just read, or at a later one."""
        cached = self._cached.get(company_id)
        if cached and cached[0] == revision:
            return cached[1]
        async with self._db.transaction() as tx:
            await tx.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            return await self._reload(tx, company_id, await read_revision(tx, company_id))

    async def locked(self, tx: Tx, company_id: str) -> ConfigT:
        """The current configuration, which cannot change until the transaction ends."""
        revision = await lock_revision(tx, company_id)
        cached = self._cached.get(company_id)
        return cached[1] if cached and cached[0] == revision else await self._reload(tx, company_id, revision)

    async def _reload(self, tx: Tx, company_id: str, revision: int) -> ConfigT:
        cached = self._cached.get(company_id)
        previous = cached[1] if cached and cached[0] <= revision else None
        config = await self._load(tx, company_id, revision, previous)
        self._cached[company_id] = (revision, config)
        return config
