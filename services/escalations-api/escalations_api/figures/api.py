"""The HTTP endpoint for figures."""

from fastapi import APIRouter

from escalations_api.figures import store
from escalations_api.figures.models import Figures, Period
from escalations_api.planning import custom_plan_transaction
from floorline_runtime.db.database import Database
from floorline_runtime.http.callers import Anyone
from floorline_runtime.http.routing import InQuery, api_router


def routes(db: Database) -> APIRouter:
    api = api_router("Figures")

    @api.get("/api/figures")
    async def read_figures(caller: Anyone, period: InQuery[Period]) -> Figures:
        """Units finished, scrap, stops and the time to answer them, on the lines where you have a role."""
        async with custom_plan_transaction(db) as tx:
            return await store.read(tx, caller, period)

    return api
