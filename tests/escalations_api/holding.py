"""Calls on holds, and stand-ins for the two services that enforce them."""

from floorline_contracts.holds import ENFORCERS, HoldApplied, HoldChange

HOLDS = "/api/holds"


class Enforcer:
    """Plays a service that acknowledges each change of a hold, except for the companies in `ignored`."""

    def __init__(self, service):
        self.service, self.ignored, self.changes = service, set(), []

    async def start(self, site):
        def wire(runtime):
            runtime.handlers.on(HoldChange, self._apply)

        self.peer = await site.play(self.service, wire)
        return self

    def got(self, hold):
        return [change for change in self.changes if change.hold_id == hold["id"]]

    def ack(self, change):
        fields = {name: getattr(change, name) for name in ("company_id", "hold_id", "revision")}
        return HoldApplied(**fields, service=self.service)

    async def _apply(self, tx, changes):
        acks = [self.ack(change) for change in changes if change.company_id not in self.ignored]
        await self.peer.runtime.events.add(tx, *acks)
        tx.on_commit(lambda: self.changes.extend(changes))


async def start_enforcers(site):
    await site.ensure("escalations-api")
    return {service: await Enforcer(service).start(site) for service in ENFORCERS}


async def place(account, expect=201, reason="Cracks", **body):
    return await account.rows.post(HOLDS, {"reason": reason, **body}, expect=expect)


async def release(account, hold, decision="use", expect=200, **body):
    body = {"decision": decision, "note": "Inspected", **body}
    return await account.rows.post(f"{HOLDS}/{hold['id']}/release", body, expect=expect)


async def units_of(account, hold, **filters):
    return await account.rows.items(f"{HOLDS}/{hold['id']}/units", **filters)


async def held_by(account, hold):
    return {unit["unitId"] for unit in await units_of(account, hold, released="false")}
