"""The endpoints under /api/plex."""

from fastapi import APIRouter

from floorline_runtime import audit
from floorline_runtime.db.database import Queries
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.preconditions import IfUnchanged
from floorline_runtime.http.routing import api_router
from floorline_runtime.http.setup_changes import SETUP_CHANGE, compare_secret, is_dry_run
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.problems import Invalid
from floorline_runtime.runtime import Runtime
from outbox_sender.connection.kinds import PLEX
from outbox_sender.connection.models import CheckOptions, ConnectionCheck, NewConnection
from outbox_sender.connection.plex_check import check_sources
from outbox_sender.connection.service import Connections
from outbox_sender.connectors import read_stored_connection
from outbox_sender.plex.models import PlexConnection, StoredPlexConnection


async def _kept_password(db: Queries, company_id: str, body: NewConnection) -> bytes:
    stored, account = await read_stored_connection(db, company_id), (body.base_url, body.username)
    if not isinstance(stored, StoredPlexConnection) or (stored.base_url, stored.username) != account:
        raise Invalid("password: is required for a new baseUrl or username.", field="password")
    return stored.sealed_password


def routes(runtime: Runtime, outbound: Outbound, connections: Connections) -> APIRouter:
    api, db = api_router("Plex"), runtime.db

    @api.get("/api/plex")
    async def read_connection(caller: Admin) -> PlexConnection:
        """The connection, without its password."""
        return (await PLEX.read(db, caller.company_id)).to_public()

    @api.put("/api/plex", openapi_extra=SETUP_CHANGE)
    async def save_connection(
        caller: Admin, body: NewConnection, preconditions: IfUnchanged
    ) -> PlexConnection:
        """Replaces the connection, and wakes whatever waits for Plex."""
        try:
            outbound.check_url(body.base_url)
        except ValueError as error:
            raise Invalid(f"baseUrl: {error}", field="baseUrl") from None
        columns = body.model_dump(by_alias=False, exclude={"password"}) | {"name": "Plex"}
        async with db.transaction() as tx:
            await connections.lock(tx, caller.company_id, preconditions)
            stored = await read_stored_connection(tx, caller.company_id)
            if is_dry_run() and body.password and isinstance(stored, StoredPlexConnection):
                password = runtime.vault.open(stored.sealed_password)
                compare_secret("password", password, body.password.get_secret_value())
            columns["sealed_password"] = (
                await runtime.vault.seal(tx, body.password.get_secret_value())
                if body.password
                else await runtime.vault.reseal(tx, await _kept_password(tx, caller.company_id, body))
            )
            await connections.save(tx, caller.company_id, columns)
            changes = body.model_dump(exclude={"password"}) | {"passwordChanged": bool(body.password)}
            await audit.record(tx, caller, "plex.saved", "plex", changes)
            return (await PLEX.read(tx, caller.company_id)).to_public()

    @api.delete("/api/plex", status_code=204, openapi_extra=SETUP_CHANGE)
    async def remove_connection(caller: Admin, preconditions: IfUnchanged) -> None:
        """From then on writes and moves are Not sent. To keep them queued, pause the sender instead."""
        await connections.remove(PLEX, caller, preconditions)

    @api.post("/api/plex/check")
    async def check_connection(caller: Admin, body: CheckOptions | None = None) -> ConnectionCheck:
        """Compares each data source's id and input names with Plex's own description. Books nothing."""
        plex, _ = await connections.prepare_check(PLEX, caller.company_id, body)
        return await check_sources(plex)

    return api
