"""The endpoints under /api/plex."""

from fastapi import APIRouter
from sqlalchemy.dialects.postgresql import insert

from floorline_runtime import audit
from floorline_runtime.config_cache import ConfigCache, bump_revision
from floorline_runtime.db.database import Database
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.routing import api_router
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.problems import Invalid, NotFound
from floorline_runtime.vault import Vault
from outbox_sender.blocking.outages import Outages
from outbox_sender.config import SendingConfig, read_stored_connection
from outbox_sender.connection.check import check_sources
from outbox_sender.connection.models import ConnectionCheck, NewConnection
from outbox_sender.holds.statuses import StatusChanges
from outbox_sender.plex.connector import PlexConnector
from outbox_sender.plex.models import PlexConnection, StoredConnection
from outbox_sender.tables import connections


def _not_set_up() -> NotFound:
    return NotFound("Plex is not set up yet. Save the connection with PUT /api/plex.", code="plex-not-set-up")


def _kept_password(stored: StoredConnection | None, body: NewConnection) -> bytes:
    if stored is None or (stored.base_url, stored.username) != (body.base_url, body.username):
        raise Invalid("password: is required for a new baseUrl or username.", field="password")
    return stored.sealed_password


def routes(
    db: Database,
    vault: Vault,
    outbound: Outbound,
    configs: ConfigCache[SendingConfig],
    outages: Outages,
    statuses: StatusChanges,
) -> APIRouter:
    api = api_router("Plex")

    @api.get("/api/plex")
    async def read_connection(caller: Admin) -> PlexConnection:
        """The connection, without its password."""
        stored = await read_stored_connection(db, caller.company_id)
        if not stored:
            raise _not_set_up()
        return stored.to_public()

    @api.put("/api/plex")
    async def save_connection(caller: Admin, body: NewConnection) -> PlexConnection:
        """Replaces the connection, and wakes whatever waits for Plex."""
        try:
            outbound.check_url(body.base_url)
        except ValueError as error:
            raise Invalid(f"baseUrl: {error}", field="baseUrl") from None
        fields = body.model_dump(by_alias=False, exclude={"password"})
        async with db.transaction() as tx:
            await bump_revision(tx, caller.company_id)
            fields["sealed_password"] = (
                vault.seal(body.password.get_secret_value())
                if body.password
                else _kept_password(await read_stored_connection(tx, caller.company_id), body)
            )
            stored = await tx.one(
                StoredConnection,
                insert(connections)
                .values(company_id=caller.company_id, **fields)
                .on_conflict_do_update(constraint=connections.primary_key, set_=fields)
                .returning(connections),
            )
            changes = body.model_dump(exclude={"password"}) | {"passwordChanged": bool(body.password)}
            await audit.record(tx, caller, "plex.saved", "plex", changes)
            await statuses.queue_for_held(tx, caller.company_id)
            await outages.unblock(tx, caller.company_id)
        return stored.to_public()

    @api.delete("/api/plex", status_code=204)
    async def remove_connection(caller: Admin) -> None:
        """From then on writes and moves are Not sent. To keep them queued, pause the sender instead."""
        async with db.transaction() as tx:
            await bump_revision(tx, caller.company_id)
            if not await tx.value(
                "DELETE FROM connections WHERE company_id = $1 RETURNING 1", caller.company_id
            ):
                raise _not_set_up()
            await audit.record(tx, caller, "plex.removed", "plex")
            await outages.end(tx, caller.company_id, f"{caller.name} removed the connection.")

    @api.post("/api/plex/check")
    async def check_connection(caller: Admin) -> ConnectionCheck:
        """Compares each data source's id and input names with Plex's own description. Books nothing."""
        plex = (await configs.current(caller.company_id)).erp
        if not isinstance(plex, PlexConnector):
            raise _not_set_up()
        return await check_sources(plex)

    return api
