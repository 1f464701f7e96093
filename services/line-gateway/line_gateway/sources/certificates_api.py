"""The endpoints with which admins trust an OPC UA server's certificate."""

from typing import Annotated

from fastapi import APIRouter, Path
from sqlalchemy import select

from floorline_contracts.base import Key, new_id
from floorline_contracts.plc_addresses import parse_endpoint
from floorline_runtime import audit
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Page, Paging, page
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.http.setup_changes import SETUP_CHANGE
from floorline_runtime.problems import Conflict, NotFound
from line_gateway.sources.changes import SourceChanges
from line_gateway.sources.models import NewTrustedCertificate, TrustedCertificate
from line_gateway.tables import trusted_certificates

MAX_CERTIFICATES = 2000

_TRUST = """
INSERT INTO trusted_certificates AS old (id, company_id, server, fingerprint, subject, by)
VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (company_id, server, fingerprint) DO UPDATE SET subject = old.subject RETURNING *
"""


def routes(db: Database, changes: SourceChanges) -> APIRouter:
    api = api_router("Sources")

    @api.get("/api/trusted-certificates")
    async def list_trusted_certificates(caller: Admin, paging: InQuery[Paging]) -> Page[TrustedCertificate]:
        query = select(trusted_certificates).where(trusted_certificates.c.company_id == caller.company_id)
        return await page(db, TrustedCertificate, query, paging)

    @api.post("/api/trusted-certificates", status_code=201, openapi_extra=SETUP_CHANGE)
    async def trust_certificate(caller: Admin, body: NewTrustedCertificate) -> TrustedCertificate:
        """The company's connectors then accept it from that host and port. A repeat changes nothing."""
        server = str(parse_endpoint(body.url))
        async with db.transaction() as tx:
            trusted = await tx.one(
                TrustedCertificate,
                _TRUST,
                *(new_id("cert"), caller.company_id, server, body.fingerprint, body.subject, caller.name),
            )
            count = "SELECT count(*) FROM trusted_certificates WHERE company_id = $1"
            if await tx.value(count, caller.company_id) > MAX_CERTIFICATES:
                raise Conflict(
                    f"At most {MAX_CERTIFICATES:,} certificates can be trusted. Remove one first.",
                    code="too-many-certificates",
                )
            await audit.record(tx, caller, "certificate.trusted", server, {"fingerprint": body.fingerprint})
            changes.announce(tx, caller.company_id)
        return trusted

    @api.delete("/api/trusted-certificates/{id}", status_code=204, openapi_extra=SETUP_CHANGE)
    async def distrust_certificate(caller: Admin, certificate_id: Annotated[Key, Path(alias="id")]) -> None:
        """Connectors drop their connections to that server within seconds."""
        async with db.transaction() as tx:
            removed = await tx.first(
                TrustedCertificate,
                "DELETE FROM trusted_certificates WHERE id = $1 AND company_id = $2 RETURNING *",
                *(certificate_id, caller.company_id),
            )
            if not removed:
                raise NotFound(f"There is no trusted certificate {certificate_id}.")
            await audit.record(
                tx, caller, "certificate.distrusted", removed.server, {"fingerprint": removed.fingerprint}
            )
            changes.announce(tx, caller.company_id)

    return api
