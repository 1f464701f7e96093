"""Changes the operator of a tablet. A tablet has at most one, and a person operates at most one tablet.

Locking ends the session but not the operator's turn, so a claim lasts while they are away at the machine.
"""

from datetime import timedelta

from escalations_api.accounts import stations
from escalations_api.accounts.departures import Departures
from escalations_api.accounts.store import lock_accounts, read_caller
from escalations_api.tablets import store
from escalations_api.tablets.models import Tablet
from floorline_contracts.base import duration
from floorline_runtime import access, audit
from floorline_runtime.bus.events import Events
from floorline_runtime.db.database import Tx
from floorline_runtime.identity import tokens
from floorline_runtime.identity.caller import Caller

#: Longer than the interval at which a page that is in use extends its session, so that the page locks first.
_EXPIRY_MARGIN = timedelta(seconds=30)


def session_lifetime(tablet: Tablet) -> timedelta:
    return duration(tablet.lock_after) + _EXPIRY_MARGIN


async def lock_tablet(tx: Tx, tablet: Tablet) -> Tablet:
    """Reads it again under the accounts' lock, which orders sign-ins, revocations and disablings."""
    await lock_accounts(tx, tablet.company_id)
    return await store.read(tx, tablet.company_id, tablet.id)


class TabletOperators:
    """Each method needs the tablet as `lock_tablet` gave it."""

    def __init__(self, events: Events, departures: Departures) -> None:
        self._events = events
        self._departures = departures

    async def sign_in(self, tx: Tx, tablet: Tablet, person: Caller, *, by_badge: bool) -> str:
        """Returns the new session's token. Somebody who comes from another tablet keeps their claims."""
        if tablet.operator_id != person.user_id:
            await self.vacate(tx, tablet)
            await tx.execute("UPDATE tablets SET operator_id = NULL WHERE operator_id = $1", person.user_id)
            await tx.execute("UPDATE tablets SET operator_id = $2 WHERE id = $1", tablet.id, person.user_id)
        await tx.execute("DELETE FROM tokens WHERE user_id = $1 AND tablet_id IS NOT NULL", person.user_id)
        if access.to_see_work(person).covers(tablet.site_id, tablet.line_id):
            await stations.sign_in(tx, self._events, person, tablet.station)
        if tablet.operator_id != person.user_id or not by_badge:
            how = {"with": "badge" if by_badge else "password", "after": tablet.operator}
            await audit.record(tx, person, "tablet.signed-in", tablet.id, how)
        issued = await tokens.issue(
            tx,
            person.user_id,
            name=tablet.name,
            session=True,
            lasts=session_lifetime(tablet),
            tablet_id=tablet.id,
            by_badge=by_badge,
        )
        return issued.token

    async def vacate(self, tx: Tx, tablet: Tablet) -> None:
        """Signs the operator out, unless they have since signed in at another station."""
        await tx.execute("DELETE FROM tokens WHERE tablet_id = $1", tablet.id)
        if tablet.operator_id is None:
            return
        await tx.execute("UPDATE tablets SET operator_id = NULL WHERE id = $1", tablet.id)
        attendance = await stations.station_of(tx, tablet.operator_id)
        if attendance is None or stations.is_at(attendance, tablet.station):
            await self._departures.sign_out(tx, await read_caller(tx, tablet.operator_id))
