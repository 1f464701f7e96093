"""The endpoints under /api/allowed-hosts."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import AfterValidator

from floorline_contracts.base import Input, Text
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Page, Paging
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.preconditions import IfUnchanged
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.http.setup_changes import SETUP_CHANGE
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.problems import Invalid
from hook_runner.config import config_transaction
from hook_runner.domain.config import NamedRecord
from hook_runner.domain.hosts import normalize_host
from hook_runner.records import CompanyRecords
from hook_runner.tables import allowed_hosts

HostName = Annotated[str, AfterValidator(normalize_host)]


class HostNote(Input):
    note: Text | None = None


class AllowedHost(NamedRecord):
    note: str | None


def routes(db: Database, outbound: Outbound) -> APIRouter:
    api = api_router("Allowed hosts")
    hosts = CompanyRecords("allowed host", allowed_hosts, AllowedHost)

    @api.put("/api/allowed-hosts/{name}", openapi_extra=SETUP_CHANGE)
    async def allow_host(
        caller: Admin, name: HostName, body: HostNote, preconditions: IfUnchanged
    ) -> AllowedHost:
        """Lets scripts call `mes.example.com` on any port, or `mes.example.com:8443` on that one."""
        try:
            outbound.check_url(f"http://{name}")
        except ValueError as refusal:
            raise Invalid(f"name: {refusal}", field="name") from None
        async with config_transaction(db, caller.company_id) as tx:
            preconditions.check(await hosts.find(tx, caller.company_id, name))
            return await hosts.put(tx, caller, name, dict(body), audited=body.model_dump())

    @api.get("/api/allowed-hosts")
    async def list_allowed_hosts(caller: Admin, paging: InQuery[Paging]) -> Page[AllowedHost]:
        """By name. Scripts can call no others."""
        return await hosts.page_by_name(db, caller.company_id, paging)

    @api.get("/api/allowed-hosts/{name}")
    async def read_allowed_host(caller: Admin, name: HostName) -> AllowedHost:
        return await hosts.read(db, caller.company_id, name)

    @api.delete("/api/allowed-hosts/{name}", openapi_extra=SETUP_CHANGE)
    async def remove_allowed_host(caller: Admin, name: HostName, preconditions: IfUnchanged) -> AllowedHost:
        async with config_transaction(db, caller.company_id) as tx:
            preconditions.check(await hosts.read(tx, caller.company_id, name))
            return await hosts.remove(tx, caller, name)

    return api
