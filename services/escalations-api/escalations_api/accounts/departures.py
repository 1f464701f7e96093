"""What follows when a person stops working: they leave their station, and their claims are released."""

from escalations_api.accounts import stations
from escalations_api.escalations import claims
from escalations_api.escalations.executor import CommandExecutor
from floorline_contracts.phrases import phrase
from floorline_runtime.bus.events import Events
from floorline_runtime.db.database import Tx
from floorline_runtime.identity.caller import Caller


class Departures:
    def __init__(self, events: Events, executor: CommandExecutor) -> None:
        self._events = events
        self._executor = executor

    async def sign_out(self, tx: Tx, person: Caller) -> None:
        await self._leave(tx, person, phrase("{name} signed out.", name=person.name))

    async def close_account(self, tx: Tx, person: Caller) -> None:
        await self._leave(tx, person, phrase("The account of {name} was closed.", name=person.name))

    async def apply_new_roles(self, tx: Tx, person: Caller) -> None:
        reason = phrase("{name} no longer has the role.", name=person.name)
        await claims.release(tx, self._executor, person, reason, keep_workable=True)

    async def _leave(self, tx: Tx, person: Caller, reason: str) -> None:
        await stations.sign_out(tx, self._events, person.company_id, person.user_id, person.name)
        await claims.release(tx, self._executor, person, reason)
