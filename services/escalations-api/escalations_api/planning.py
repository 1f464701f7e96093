"""Query planning for searches and reports."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from floorline_runtime.db.database import Database, Tx


@asynccontextmanager
async def custom_plan_transaction(db: Database) -> AsyncIterator[Tx]:
    """A transaction in which Postgres plans each statement for its actual parameters.

    One search may match a few escalations (a lot) or most of them (a site). A plan cached for the second
    would scan the whole table for the first.
    """
    async with db.transaction() as tx:
        await tx.execute("SET LOCAL plan_cache_mode = force_custom_plan")
        yield tx
