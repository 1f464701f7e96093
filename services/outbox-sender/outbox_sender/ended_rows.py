"""Hears how the sender's own rows ended, and passes each to the part that raised it."""

from floorline_contracts.rows import RowEvent
from floorline_runtime.db.database import Tx
from floorline_runtime.episodes import Episodes
from outbox_sender.entries.desk import Desk
from outbox_sender.entries.rows import UNCONFIRMED
from outbox_sender.holds.pauses import PAUSED, Pauses


class EndedRows:
    def __init__(self, episodes: Episodes, desk: Desk, pauses: Pauses) -> None:
        self._episodes = episodes
        self._desk = desk
        self._pauses = pauses

    async def on_rows(self, tx: Tx, events: list[RowEvent]) -> None:
        for event in events:
            row = event.data
            if row.status == "pending" or row.type not in (*UNCONFIRMED, PAUSED):
                continue
            # Anybody may park a row of these types, so only an episode's own key is trusted.
            cause = await self._episodes.forget(tx, event.company_id, row.key)
            if cause == PAUSED:
                await self._pauses.on_row_ended(tx, event.company_id, row)
            elif cause:
                entry_id = cause.partition("/")[2]
                await self._desk.on_row_ended(tx, event.company_id, entry_id, row, row.ended_at or event.at)
