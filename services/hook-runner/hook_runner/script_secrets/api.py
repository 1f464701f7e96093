"""The endpoints under /api/secrets."""

from fastapi import APIRouter
from pydantic import Field
from sqlalchemy import select

from floorline_contracts.base import Input, Slug
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Page, Paging
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.preconditions import IfUnchanged
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.http.setup_changes import SETUP_CHANGE, compare_secret, is_dry_run
from floorline_runtime.vault import Vault
from hook_runner.config import config_transaction
from hook_runner.domain.config import NamedRecord
from hook_runner.records import CompanyRecords
from hook_runner.tables import script_secrets
from hook_runner.usage import refuse_if_named


class SecretValue(Input):
    # A shorter one would turn up by chance, and be masked, in all sorts of text.
    value: str = Field(min_length=6, max_length=8000)


class Secret(NamedRecord):
    pass


def routes(db: Database, vault: Vault) -> APIRouter:
    api = api_router("Secrets")
    secrets = CompanyRecords("secret", script_secrets, Secret)

    @api.put("/api/secrets/{name}", openapi_extra=SETUP_CHANGE)
    async def save_secret(caller: Admin, name: Slug, body: SecretValue, preconditions: IfUnchanged) -> Secret:
        """Scripts read it with `secrets.get(name)`. It is never shown again, and is masked in executions."""
        async with config_transaction(db, caller.company_id) as tx:
            preconditions.check(await secrets.find(tx, caller.company_id, name))
            query = select(script_secrets.c.sealed).where(secrets.owned_by(caller.company_id, name))
            if is_dry_run() and (stored := await tx.value(query)):
                compare_secret("value", vault.open(stored), body.value)
            sealed = await vault.seal(tx, body.value)
            return await secrets.put(tx, caller, name, {"sealed": sealed}, audited={})

    @api.get("/api/secrets")
    async def list_secrets(caller: Admin, paging: InQuery[Paging]) -> Page[Secret]:
        """By name, without their values."""
        return await secrets.page_by_name(db, caller.company_id, paging)

    @api.get("/api/secrets/{name}")
    async def read_secret(caller: Admin, name: Slug) -> Secret:
        return await secrets.read(db, caller.company_id, name)

    @api.delete("/api/secrets/{name}", openapi_extra=SETUP_CHANGE)
    async def remove_secret(caller: Admin, name: Slug, preconditions: IfUnchanged) -> Secret:
        """Refused while the script of an enabled hook, or of the ERP connection, names it."""
        async with config_transaction(db, caller.company_id) as tx:
            preconditions.check(await secrets.read(tx, caller.company_id, name))
            removed = await secrets.remove(tx, caller, name)
            await refuse_if_named(tx, caller.company_id, "secret", name, read_by="secrets")
            return removed

    return api
