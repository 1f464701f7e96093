"""Plex as an `ErpConnector`."""

from floorline_contracts.writes import ReadBack
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.outcomes import CallOutcome, Down, Refused, Unknown, Up
from outbox_sender.domain.workcenter import Workcenter
from outbox_sender.erp.connector import ErpConnector, StoredConnection
from outbox_sender.erp.gate import CallGate
from outbox_sender.plex import lookups
from outbox_sender.plex.client import PlexClient
from outbox_sender.plex.inputs import source_of, variables_of


class PlexConnector(ErpConnector):
    def __init__(self, stored: StoredConnection, gate: CallGate, client: PlexClient) -> None:
        super().__init__(stored, gate)
        self.client = client

    def missing_set_up(self, entry: Entry, workcenter: Workcenter | None) -> str | None:
        if self.data_source_id(entry) is None:
            return f"the Plex connection has no dataSources.{source_of(entry)}.id"
        used = self.client.sources[source_of(entry)].inputs.values()
        if workcenter and workcenter.plex_key is None and "workcenter.plexKey" in used:
            return f"the workcenter {workcenter.id} has no Plex key"
        if workcenter and workcenter.plex_code is None and "workcenter.plexCode" in used:
            return f"the workcenter {workcenter.id} has no Plex code"
        return None

    def data_source_id(self, entry: Entry) -> int | None:
        return self.client.sources[source_of(entry)].id

    async def book(self, entry: Entry, workcenter: Workcenter | None) -> CallOutcome:
        outcome = await self.client.execute(source_of(entry), variables_of(entry, workcenter))
        if isinstance(outcome, Down) and outcome.intercepted and await lookups.calls_get_through(self.client):
            # As an outage, this one entry would block its lane for ever.
            return Refused(f"{outcome.reason}. It lets other calls through, so check this one's text")
        return outcome

    async def ping(self) -> Up | Unknown | Down:
        return await self.client.ping()

    async def read_back(self, move: Entry) -> ReadBack:
        return await lookups.read_back(self.client, move)

    async def find(self, entry: Entry) -> ReadBack:
        return await self.read_back(entry)

    async def anyone_clocked_in(self, write: Entry, workcenter: Workcenter) -> bool:
        return await lookups.anyone_clocked_in(self.client, variables_of(write, workcenter))

    async def master_unit_contents(self, master_unit: str) -> dict[str, str] | None:
        return await lookups.master_unit_contents(self.client, master_unit)
