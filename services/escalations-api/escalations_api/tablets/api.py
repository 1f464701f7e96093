"""The HTTP endpoints with which an admin enrols and revokes shared tablets."""

from fastapi import APIRouter
from sqlalchemy import delete, func, insert, select, update

from escalations_api.accounts.store import lock_accounts
from escalations_api.tablets import store
from escalations_api.tablets.models import NewTablet, Tablet, TabletChange, TabletWithCode
from escalations_api.tablets.operators import TabletOperators
from floorline_contracts.base import new_id
from floorline_runtime import audit
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.db.paging import Page, Paging, page
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.preconditions import IfNamesakes, IfUnchanged, check_namesakes
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.http.setup_changes import SETUP_CHANGE
from floorline_runtime.identity.tables import tablets


async def _with_new_code(tx: Tx, company_id: str, tablet_id: str) -> TabletWithCode:
    tablet = await store.read(tx, company_id, tablet_id)
    return TabletWithCode(**vars(tablet), code=await store.issue_code(tx, tablet_id))


def routes(db: Database, operators: TabletOperators) -> APIRouter:
    api = api_router("Tablets")

    @api.post("/api/tablets", status_code=201, openapi_extra=SETUP_CHANGE)
    async def create_tablet(caller: Admin, body: NewTablet, namesakes: IfNamesakes = None) -> TabletWithCode:
        """The code is shown only in this answer."""
        tablet_id = new_id("tablet")
        async with db.transaction() as tx:
            await lock_accounts(tx, caller.company_id)
            alike = body.model_dump(by_alias=False, include={"site_id", "line_id", "station_id", "name"})
            count = select(func.count()).select_from(tablets).filter_by(company_id=caller.company_id, **alike)
            check_namesakes(namesakes, await tx.value(count))
            await tx.execute(insert(tablets).values(id=tablet_id, company_id=caller.company_id, **vars(body)))
            await audit.record(tx, caller, "tablet.created", tablet_id, body.model_dump())
            return await _with_new_code(tx, caller.company_id, tablet_id)

    @api.get("/api/tablets")
    async def list_tablets(caller: Admin, paging: InQuery[Paging]) -> Page[Tablet]:
        return await page(db, Tablet, store.tablets_of(caller.company_id), paging, by=[tablets.c.id])

    @api.get("/api/tablets/{tablet_id}")
    async def read_tablet(caller: Admin, tablet_id: str) -> Tablet:
        return await store.read(db, caller.company_id, tablet_id)

    @api.patch("/api/tablets/{tablet_id}", openapi_extra=SETUP_CHANGE)
    async def change_tablet(
        caller: Admin, tablet_id: str, body: TabletChange, preconditions: IfUnchanged
    ) -> Tablet:
        """To move a tablet to another station, revoke it and enrol it there."""
        async with db.transaction() as tx:
            await lock_accounts(tx, caller.company_id)
            preconditions.check(await store.read(tx, caller.company_id, tablet_id))
            if fields := body.given():
                await tx.execute(update(tablets).where(tablets.c.id == tablet_id).values(fields))
                await audit.record(
                    tx, caller, "tablet.changed", tablet_id, body.model_dump(exclude_unset=True)
                )
            return await store.read(tx, caller.company_id, tablet_id)

    @api.post("/api/tablets/{tablet_id}/code")
    async def renew_tablet_code(caller: Admin, tablet_id: str) -> TabletWithCode:
        """For a replaced or wiped device. The former one works until the code is entered."""
        async with db.transaction() as tx:
            renewed = await _with_new_code(tx, caller.company_id, tablet_id)
            await audit.record(tx, caller, "tablet.code-made", tablet_id)
            return renewed

    @api.delete("/api/tablets/{tablet_id}", status_code=204, openapi_extra=SETUP_CHANGE)
    async def revoke_tablet(caller: Admin, tablet_id: str, preconditions: IfUnchanged) -> None:
        """Signs its operator out. Badges stop working on it at once."""
        async with db.transaction() as tx:
            await lock_accounts(tx, caller.company_id)
            tablet = await store.read(tx, caller.company_id, tablet_id)
            preconditions.check(tablet)
            await operators.vacate(tx, tablet)
            await tx.execute(delete(tablets).where(tablets.c.id == tablet_id))
            await audit.record(
                tx, caller, "tablet.revoked", tablet_id, {"name": tablet.name}, name=tablet.name
            )

    return api
