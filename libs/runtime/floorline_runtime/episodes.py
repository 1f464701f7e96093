"""Whatever is stuck becomes a row for a person: one for each episode, closed when the cause is gone."""

from floorline_contracts.base import new_id
from floorline_contracts.rows import SYSTEM, NewRow, ParkRow, ResolveRow
from floorline_runtime.bus.events import Events
from floorline_runtime.db.database import Tx


class Episodes:
    """A `cause` names one thing that can be stuck, such as `plex-unreachable` or `webhook-failing/ID`."""

    def __init__(self, events: Events) -> None:
        self._events = events

    async def open(
        self, tx: Tx, company_id: str, cause: str, row: NewRow, *, correlation_id: str | None = None
    ) -> bool:
        """Parks the row under a new key, unless this cause's episode is already open (then False)."""
        key = await tx.value(
            "INSERT INTO episodes (company_id, cause, row_key) VALUES ($1, $2, $3)"
            " ON CONFLICT DO NOTHING RETURNING row_key",
            company_id,
            cause,
            new_id(row.type),
        )
        if key:
            keyed = row.model_copy(update={"key": key})
            await self._events.add(
                tx, ParkRow(company_id=company_id, correlation_id=correlation_id, row=keyed)
            )
        return key is not None

    async def close(self, tx: Tx, company_id: str, cause: str, note: str, *, by: str = SYSTEM) -> bool:
        """Resolves the episode's row, if a person has not. False if no episode was open."""
        key = await tx.value(
            "DELETE FROM episodes WHERE company_id = $1 AND cause = $2 RETURNING row_key", company_id, cause
        )
        if key:
            await self._events.add(
                tx, ResolveRow(company_id=company_id, key=key, by=by, resolution={"note": note})
            )
        return key is not None

    async def forget(self, tx: Tx, company_id: str, row_key: str) -> str | None:
        """Ends the episode of a row that somebody else ended, and gives its cause, if it was one of ours."""
        cause: str | None = await tx.value(
            "DELETE FROM episodes WHERE company_id = $1 AND row_key = $2 RETURNING cause", company_id, row_key
        )
        return cause
