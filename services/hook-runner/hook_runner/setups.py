"""Everything that a company has set up for its hooks, kept in memory under a revision.

Whoever uses a set-up reads the revision from Postgres first, so no replica ever runs a stale hook.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, Table, select

from floorline_contracts.base import new_id
from floorline_contracts.hooks import Transaction
from floorline_runtime.db.database import Database, Tx
from hook_runner import tables
from hook_runner.hooks.models import Hook, When
from hook_runner.mail.models import Template
from hook_runner.scripts.models import Script


@dataclass(frozen=True)
class Setup:
    company_id: str
    revision: str | None
    hooks: list[Hook]  # those that are on, in order
    scripts: dict[str, Script]  # theirs
    sealed_secrets: dict[str, bytes]
    hosts: set[str]
    templates: dict[str, Template]

    def hooks_on(self, when: When, transaction: Transaction) -> list[Hook]:
        return [hook for hook in self.hooks if hook.when == when and hook.transaction == transaction]


@asynccontextmanager
async def changing(db: Database, company_id: str) -> AsyncIterator[Tx]:
    """The transaction for any change of set-up. One company's changes take turns."""
    async with db.transaction() as tx:
        # Not a counter, which a restored backup would wind back to a number that some replica has cached.
        await tx.execute(
            "INSERT INTO setups (company_id, revision) VALUES ($1, $2)"
            " ON CONFLICT (company_id) DO UPDATE SET revision = $2",
            company_id,
            new_id("rev"),
        )
        yield tx


class Setups:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._cached: dict[str, Setup] = {}

    async def current(self, company_id: str) -> Setup:
        revision = await self._db.value("SELECT revision FROM setups WHERE company_id = $1", company_id)
        return await self.at(company_id, revision)

    async def at(self, company_id: str, revision: str | None) -> Setup:
        """The set-up as of a revision that the caller has just read, or a later one."""
        setup = self._cached.get(company_id)
        if setup is None or setup.revision != revision:
            async with self._db.transaction() as tx:
                setup = self._cached[company_id] = await _load(tx, company_id)
        return setup


async def _load(tx: Tx, company_id: str) -> Setup:
    def all_of(table: Table) -> Select[*tuple[Any, ...]]:
        return select(table).where(table.c.company_id == company_id)

    await tx.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    revision = await tx.value("SELECT revision FROM setups WHERE company_id = $1", company_id)
    hooks = await tx.all(Hook, all_of(tables.hooks).where(tables.hooks.c.enabled).order_by("position"))
    in_use = all_of(tables.scripts).where(tables.scripts.c.id.in_({hook.script_id for hook in hooks}))
    return Setup(
        company_id,
        revision,
        hooks,
        scripts={script.id: script for script in await tx.all(Script, in_use)},
        sealed_secrets={row["name"]: row["sealed"] for row in await tx.rows(all_of(tables.script_secrets))},
        hosts={row["name"] for row in await tx.rows(all_of(tables.allowed_hosts))},
        templates={each.name: each for each in await tx.all(Template, all_of(tables.email_templates))},
    )
