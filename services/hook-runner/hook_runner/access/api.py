from typing import Annotated

from fastapi import APIRouter
from pydantic import AfterValidator, Field

from floorline_contracts.base import Input, Slug, Text
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Page, Paging
from floorline_runtime.http.access import Admin
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.problems import Invalid
from floorline_runtime.vault import Vault
from hook_runner.access.hosts import normal_host
from hook_runner.records import Named, Records
from hook_runner.setups import changing
from hook_runner.tables import allowed_hosts, script_secrets

HostName = Annotated[str, AfterValidator(normal_host)]


class SecretValue(Input):
    # A shorter one would turn up by chance, and be masked, in all sorts of text.
    value: str = Field(min_length=6, max_length=8000)


class Secret(Named):
    pass


class HostNote(Input):
    note: Text | None = None


class AllowedHost(Named):
    note: str | None


def secret_routes(db: Database, vault: Vault) -> APIRouter:
    api = api_router("Secrets")
    secrets = Records("secret", script_secrets, Secret)

    @api.put("/api/secrets/{name}")
    async def save_secret(caller: Admin, name: Slug, body: SecretValue) -> Secret:
        """Scripts read it with `secrets.get(name)`. It is never shown again, and is masked in executions."""
        async with changing(db, caller.company_id) as tx:
            return await secrets.put(tx, caller, name, {"sealed": vault.seal(body.value)}, audited={})

    @api.get("/api/secrets")
    async def list_secrets(caller: Admin, paging: InQuery[Paging]) -> Page[Secret]:
        """By name, without their values."""
        return await secrets.by_name(db, caller.company_id, paging)

    @api.get("/api/secrets/{name}")
    async def read_secret(caller: Admin, name: Slug) -> Secret:
        return await secrets.read(db, caller.company_id, name)

    @api.delete("/api/secrets/{name}")
    async def remove_secret(caller: Admin, name: Slug) -> Secret:
        async with changing(db, caller.company_id) as tx:
            return await secrets.remove(tx, caller, name)

    return api


def host_routes(db: Database, outbound: Outbound) -> APIRouter:
    api = api_router("Allowed hosts")
    hosts = Records("allowed host", allowed_hosts, AllowedHost)

    @api.put("/api/allowed-hosts/{name}")
    async def allow_host(caller: Admin, name: HostName, body: HostNote) -> AllowedHost:
        """Lets scripts call `mes.example.com` on any port, or `mes.example.com:8443` on that one."""
        try:
            outbound.check_url(f"http://{name}")
        except ValueError as refusal:
            raise Invalid(f"name: {refusal}", field="name") from None
        async with changing(db, caller.company_id) as tx:
            return await hosts.put(tx, caller, name, dict(body), audited=body.model_dump())

    @api.get("/api/allowed-hosts")
    async def list_allowed_hosts(caller: Admin, paging: InQuery[Paging]) -> Page[AllowedHost]:
        """By name. Scripts can call no others."""
        return await hosts.by_name(db, caller.company_id, paging)

    @api.get("/api/allowed-hosts/{name}")
    async def read_allowed_host(caller: Admin, name: HostName) -> AllowedHost:
        return await hosts.read(db, caller.company_id, name)

    @api.delete("/api/allowed-hosts/{name}")
    async def remove_allowed_host(caller: Admin, name: HostName) -> AllowedHost:
        async with changing(db, caller.company_id) as tx:
            return await hosts.remove(tx, caller, name)

    return api
