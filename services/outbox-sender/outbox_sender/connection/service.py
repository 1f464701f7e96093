"""Saves and removes a company's one connection, of either kind, and prepares a check of it."""

from sqlalchemy.dialects.postgresql import insert

from floorline_contracts.base import JsonObject
from floorline_contracts.erp_scripts import ErpScriptChosen
from floorline_contracts.writes import ErpNamed
from floorline_runtime import audit
from floorline_runtime.config_cache import ConfigCache, bump_revision, lock_revision
from floorline_runtime.db.database import Tx
from floorline_runtime.erp_names import store_erp_names
from floorline_runtime.http.preconditions import Preconditions
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict
from floorline_runtime.runtime import Runtime
from outbox_sender.blocking.outages import Outages
from outbox_sender.config import SendingConfig
from outbox_sender.connection.kinds import ConnectionKind, ConnectorT, StoredT
from outbox_sender.connection.models import CheckOptions
from outbox_sender.connectors import read_stored_connection
from outbox_sender.holds.statuses import StatusChanges
from outbox_sender.tables import connections


class Connections:
    def __init__(
        self, runtime: Runtime, configs: ConfigCache[SendingConfig], outages: Outages, statuses: StatusChanges
    ) -> None:
        self._db = runtime.db
        self._events = runtime.events
        self._configs = configs
        self._outages = outages
        self._statuses = statuses

    async def lock(self, tx: Tx, company_id: str, preconditions: Preconditions) -> None:
        """Keeps others from changing the connection until the transaction ends, and checks its version."""
        await lock_revision(tx, company_id)
        current = await read_stored_connection(tx, company_id)
        preconditions.check(current.to_public() if current else None)

    async def save(self, tx: Tx, company_id: str, columns: JsonObject) -> None:
        """Replaces a connection of the same kind, and wakes whatever waits for the ERP."""
        revision = await bump_revision(tx, company_id)
        earlier, script_id = await read_stored_connection(tx, company_id), columns.get("script_id")
        if earlier and bool(earlier.script_id) != bool(script_id):
            raise Conflict(
                f"{earlier.name} is connected, and a company has one ERP. Pause the sender, remove that"
                " connection, then save this one.",
                code="another-erp-connected",
            )
        columns = columns | {"credentials_revision": revision, "signed_in": False}
        await tx.execute(
            insert(connections)
            .values(company_id=company_id, **columns)
            .on_conflict_do_update(constraint=connections.primary_key, set_=columns)
        )
        named = ErpNamed(company_id=company_id, name=columns["name"])
        await store_erp_names(tx, [named])
        await self._events.add(tx, named)
        if script_id:
            await self._events.add(tx, ErpScriptChosen(company_id=company_id, script_id=script_id))
        await self._statuses.queue_for_held(tx, company_id)
        await self._outages.unblock(tx, company_id)

    async def remove(
        self, kind: ConnectionKind[StoredT, ConnectorT], caller: Caller, preconditions: Preconditions
    ) -> None:
        company_id = caller.company_id
        async with self._db.transaction() as tx:
            await bump_revision(tx, company_id)
            current = await kind.read(tx, company_id)
            preconditions.check(current.to_public())
            await tx.execute("DELETE FROM connections WHERE company_id = $1", company_id)
            if current.script_id:
                await self._events.add(tx, ErpScriptChosen(company_id=company_id, script_id=None))
            await self._outages.end(tx, company_id, f"{caller.name} removed the connection.")
            await audit.record(tx, caller, f"{kind.name}.removed", kind.name)

    async def prepare_check(
        self, kind: ConnectionKind[StoredT, ConnectorT], company_id: str, options: CheckOptions | None
    ) -> tuple[ConnectorT, SendingConfig]:
        """A save already allows one more sign-in, so the check that follows it does not add another."""
        await kind.read(self._db, company_id)
        if not (options and options.after_save):
            await self._outages.try_again(company_id)
        config = await self._configs.current(company_id)
        if not isinstance(config.erp, kind.connector_class):
            raise kind.not_set_up()
        return config.erp, config
