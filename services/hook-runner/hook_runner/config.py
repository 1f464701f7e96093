"""Loads a company's `HookConfig` for the runtime's `ConfigCache`, and invalidates it on every change."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from sqlalchemy import Select, Table, any_, select

from floorline_runtime.config_cache import bump_revision
from floorline_runtime.db.database import Database, Tx
from hook_runner import tables
from hook_runner.domain.config import Hook, HookConfig, Script, Template


@asynccontextmanager
async def config_transaction(db: Database, company_id: str) -> AsyncIterator[Tx]:
    """The transaction for any change to the configuration. It serializes one company's changes."""
    async with db.transaction() as tx:
        await bump_revision(tx, company_id)
        yield tx


async def load_config(tx: Tx, company_id: str, _revision: int, _previous: HookConfig | None) -> HookConfig:
    def all_of(table: Table) -> Select[*tuple[Any, ...]]:
        return select(table).where(table.c.company_id == company_id)

    hooks = await tx.all(Hook, all_of(tables.hooks).where(tables.hooks.c.enabled).order_by("position"))
    scripts = tables.scripts.c
    in_use = all_of(tables.scripts).where(
        scripts.id.in_({hook.script_id for hook in hooks}) | (any_(scripts.functions) == "book")
    )
    return HookConfig(
        company_id,
        hooks,
        scripts={script.id: script for script in await tx.all(Script, in_use)},
        sealed_secrets={row["name"]: row["sealed"] for row in await tx.rows(all_of(tables.script_secrets))},
        allowed_hosts={row["name"] for row in await tx.rows(all_of(tables.allowed_hosts))},
        templates={each.name: each for each in await tx.all(Template, all_of(tables.email_templates))},
        time_zones={
            row["site_id"]: row["time_zone"] for row in await tx.rows(all_of(tables.site_time_zones))
        },
    )
