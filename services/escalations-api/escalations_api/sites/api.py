"""The HTTP endpoints for sites."""

from typing import Annotated

from fastapi import APIRouter, Path
from sqlalchemy import ARRAY, Text, literal

from escalations_api.domain.calendar import Calendar
from escalations_api.sites import store
from escalations_api.sites.models import Site
from floorline_contracts.base import Slug
from floorline_runtime import access
from floorline_runtime.bus.events import Events
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Page, Paging, page
from floorline_runtime.http.callers import Admin, Anyone
from floorline_runtime.http.preconditions import IfUnchanged
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.http.setup_changes import SETUP_CHANGE
from floorline_runtime.problems import NotFound

SiteId = Annotated[Slug, Path(alias="siteId")]


def routes(db: Database, events: Events) -> APIRouter:
    api = api_router("Sites")

    @api.get("/api/sites")
    async def list_sites(caller: Anyone, paging: InQuery[Paging]) -> Page[Site]:
        """The sites that have a calendar, of those at which you have a role."""
        query = store.latest(caller.company_id)
        site_id = query.selected_columns.site_id
        granted = access.to_see_work(caller).covers_workcenter_sql(site_id, literal([], ARRAY(Text)))
        return await page(db, Site, query.where(granted), paging, by=[site_id], ascending=True)

    @api.get("/api/sites/{siteId}")
    async def read_site(caller: Anyone, site_id: SiteId) -> Site:
        access.to_see_work(caller).require_at_site(site_id)
        if site := await store.read(db, caller.company_id, site_id):
            return site
        raise NotFound(f"The site {site_id} has no time zone or shifts yet. An admin sets them in Setup.")

    @api.put("/api/sites/{siteId}", openapi_extra=SETUP_CHANGE)
    async def set_site(caller: Admin, site_id: SiteId, body: Calendar, preconditions: IfUnchanged) -> Site:
        """A site's first shifts apply to the past too. A later change applies from the moment it is saved."""
        async with db.transaction() as tx:
            return await store.save(tx, events, caller, site_id, body, preconditions)

    return api
