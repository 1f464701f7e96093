"""The admins' endpoints for a line's connector, and for its sources' passwords and tests."""

import base64

from fastapi import APIRouter, Response

from floorline_contracts.base import new_id
from floorline_contracts.connector_link import SetupAnswer, SetupRequest
from floorline_contracts.source_probe import Listing, Probe
from floorline_runtime import audit
from floorline_runtime.db.database import Database
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.preconditions import IfUnchanged, Preconditions
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.http.setup_changes import SETUP_CHANGE, compare_secret, is_dry_run
from floorline_runtime.identity.caller import Caller
from floorline_runtime.identity.tokens import IssuedToken
from floorline_runtime.problems import Conflict, NotFound
from floorline_runtime.vault import Vault
from line_gateway.lines.models import LineId, MachineId, SiteId
from line_gateway.lines.store import Lines
from line_gateway.sources import claims, source_secrets
from line_gateway.sources.changes import SourceChanges
from line_gateway.sources.claims import Claims
from line_gateway.sources.models import (
    ConnectorView,
    LineName,
    SourceBrowse,
    SourceCheck,
    SourcePassword,
    SourceTest,
)
from line_gateway.sources.setup_requests import SetupRequests

_CONNECTOR = "/api/lines/{siteId}/{lineId}/connector"
_PASSWORD = "/api/lines/{siteId}/{lineId}/machines/{machineId}/source/password"

_BINARY = "application/octet-stream"  # client generators know no more specific type
_AS_FILE: dict[int | str, dict[str, object]] = {
    200: {"content": {_BINARY: {"schema": {"type": "string", "format": "binary"}}}}
}


def routes(
    db: Database,
    vault: Vault,
    lines: Lines,
    line_claims: Claims,
    requests: SetupRequests,
    changes: SourceChanges,
) -> APIRouter:
    api = api_router("Sources")

    async def change_password(
        caller: Caller,
        site_id: str,
        line_id: str,
        machine_id: str,
        body: SourcePassword | None,
        preconditions: Preconditions,
    ) -> Response:
        async with db.transaction() as tx:
            await lines.lock_for_change(tx, caller.company_id, site_id, line_id)
            line = await lines.get(tx, caller.company_id, site_id, line_id)
            preconditions.check(line)
            if not (source := line.file.sources.get(machine_id)):
                raise NotFound(f"{line_id} has no machine {machine_id} with a source.")
            server = source.broker or source.url
            if body and not source.user:
                raise Conflict(f"The source of {machine_id} has no user. Give it one first.", code="no-user")
            if body and body.server not in (None, server):
                raise Conflict(
                    f"The source of {machine_id} is at {server}, which this password was not meant for.",
                    code="source-changed",
                )
            if is_dry_run() and body:
                stored = (await source_secrets.load(tx, vault, line.id)).of(source)
                compare_secret("password", stored.password, body.password)
            line = await lines.renew_version(tx, line)
            await source_secrets.set_password(tx, vault, line.id, source, body.password if body else None)
            action = "source-password.set" if body else "source-password.removed"
            await audit.record(tx, caller, action, f"{site_id}/{line_id}/{machine_id}", {"server": server})
            changes.announce(tx, line.id)
        return Response(status_code=204, headers={"ETag": line.etag})

    async def ask_about(caller: Caller, test: SourceTest) -> SetupAnswer:
        line = test.key(caller.company_id)
        secrets = (await source_secrets.load(db, vault, str(line))).of(test.source)
        secrets.password = test.password or secrets.password
        request = SetupRequest(id=new_id("test"), action="test", source=test.source, secrets=secrets)
        if isinstance(test, SourceBrowse):
            request.action, request.folder = "browse", test.folder
        return await requests.ask(line, request)

    @api.get(_CONNECTOR)
    async def read_connector(caller: Admin, site_id: SiteId, line_id: LineId) -> ConnectorView:
        """The connector that serves the line's machines with a `source`."""
        line = await lines.get(db, caller.company_id, site_id, line_id)
        served = await claims.read(db, line.id)
        holder = served.claim.holder if served else None
        accounts = await source_secrets.accounts_with_passwords(db, line.id)
        return ConnectorView(
            kind=None if holder is None else "box" if holder.token_id else "built-in",
            host=served.host if served else None,
            last_seen=served.seen_at if served else None,
            online=bool(served and served.silent_for < line_claims.silence),
            trouble=served.trouble if served else None,
            has_credentials=bool(served and served.token_id),
            passwords=[
                machine_id
                for machine_id, source in line.file.sources.items()
                if source_secrets.account_of(source) in accounts
            ],
        )

    @api.post(_CONNECTOR + "/credentials", status_code=201)
    async def issue_connector_credentials(
        caller: Admin, site_id: SiteId, line_id: LineId, preconditions: IfUnchanged
    ) -> IssuedToken:
        """A token for `floorline connect`, shown once. It reaches this line alone, and replaces the last."""
        async with db.transaction() as tx:
            await lines.lock_for_change(tx, caller.company_id, site_id, line_id)
            line = await lines.get(tx, caller.company_id, site_id, line_id)
            served = await claims.read(tx, line.id)
            preconditions.check_absent(
                bool(served and served.token_id),
                f"Somebody has made a token for {line_id} meanwhile, so nothing was changed.",
            )
            await audit.record(tx, caller, "connector-credentials.issued", f"{site_id}/{line_id}")
            return await line_claims.issue_token(tx, line.id)

    @api.delete(_CONNECTOR + "/credentials", status_code=204)
    async def revoke_connector_credentials(caller: Admin, site_id: SiteId, line_id: LineId) -> None:
        """Cuts the box off, and gives the line to the built-in connector."""
        async with db.transaction() as tx:
            line = await lines.get(tx, caller.company_id, site_id, line_id)
            await audit.record(tx, caller, "connector-credentials.revoked", f"{site_id}/{line_id}")
            await line_claims.replace_token(tx, line.id, None)

    @api.put(_PASSWORD, status_code=204, openapi_extra=SETUP_CHANGE)
    async def set_source_password(
        caller: Admin,
        site_id: SiteId,
        line_id: LineId,
        machine_id: MachineId,
        body: SourcePassword,
        preconditions: IfUnchanged,
    ) -> Response:
        """It serves the line's sources that have the same server, `security` and `user`, and no others.

        Its version is the line's, which it renews.
        """
        return await change_password(caller, site_id, line_id, machine_id, body, preconditions)

    @api.delete(_PASSWORD, status_code=204, openapi_extra=SETUP_CHANGE)
    async def remove_source_password(
        caller: Admin, site_id: SiteId, line_id: LineId, machine_id: MachineId, preconditions: IfUnchanged
    ) -> Response:
        return await change_password(caller, site_id, line_id, machine_id, None, preconditions)

    @api.post("/api/sources/check", status_code=204)
    async def check_source(caller: Admin, body: SourceCheck) -> None:
        """Only looks for mistakes, which make it a 422."""

    @api.post("/api/sources/test")
    async def test_source(caller: Admin, body: SourceTest) -> Probe:
        """Has the line's connector read each tag once. It writes no tag, and saves nothing."""
        return (await ask_about(caller, body)).probe or Probe()

    @api.post("/api/sources/browse")
    async def browse_source(caller: Admin, body: SourceBrowse) -> Listing:
        """Has the line's connector list one level of the PLC's tags."""
        return (await ask_about(caller, body)).listing or Listing()

    @api.get("/api/sources/connector-certificate", response_class=Response, responses=_AS_FILE)
    async def download_connector_certificate(caller: Admin, name: InQuery[LineName]) -> Response:
        """The OPC UA client certificate of the line's connector, as DER, for a server's trust list."""
        line = name.key(caller.company_id)
        answer = await requests.ask(line, SetupRequest(id=new_id("test"), action="certificate"))
        return Response(
            base64.b64decode(answer.certificate or ""),
            media_type=_BINARY,
            headers={"Content-Disposition": 'attachment; filename="floorline-connector.der"'},
        )

    return api
