"""Gathers what the warnings are computed from: this service's records, and two other services' names."""

import asyncio

from sqlalchemy import select

from escalations_api.domain.setup_warnings import GrantHolder, PlantSetup
from escalations_api.tables import calendars, sign_on_providers
from floorline_contracts.setup_references import ReadLineReferences, ReadWorkcenterSites
from floorline_runtime.bus.calls import Calls
from floorline_runtime.db.database import Database
from floorline_runtime.identity.caller import Grant
from floorline_runtime.identity.tables import tablets, users

_ANSWER_SEC = 5


class SetupReader:
    def __init__(self, db: Database, calls: Calls) -> None:
        self._db = db
        self._calls = calls

    async def read(self, company_id: str) -> PlantSetup:
        """Asks the services, since a copy kept from their events would lag behind a save."""
        declared, workcenters = await asyncio.gather(
            self._calls.ask("line-gateway", ReadLineReferences(company_id=company_id), timeout=_ANSWER_SEC),
            self._calls.ask("outbox-sender", ReadWorkcenterSites(company_id=company_id), timeout=_ANSWER_SEC),
        )
        sites = await self._db.values(select(calendars.c.site_id).filter_by(company_id=company_id).distinct())
        holders = [
            *await self._people(company_id),
            *await self._tablets(company_id),
            *await self._groups(company_id),
        ]
        return PlantSetup(declared.lines, workcenters.sites, sites, holders)

    async def _people(self, company_id: str) -> list[GrantHolder]:
        query = select(users.c.name, users.c.roles).filter_by(
            company_id=company_id, machine_of="", disabled=False, sign_on_issuer=None
        )
        return [
            GrantHolder("person", name, [Grant.model_validate(role) for role in roles])
            for name, roles in await self._db.rows(query.order_by(users.c.id))
        ]

    async def _groups(self, company_id: str) -> list[GrantHolder]:
        """Single sign-on's groups, which stand for the people who get their roles from them."""
        groups = await self._db.value(select(sign_on_providers.c.groups).filter_by(company_id=company_id))
        return [
            GrantHolder("group", each["group"], [Grant.model_validate(role) for role in each["roles"]])
            for each in groups or []
        ]

    async def _tablets(self, company_id: str) -> list[GrantHolder]:
        query = select(*tablets.c["name", "roles"]).filter_by(company_id=company_id)
        return [
            GrantHolder("tablet", name, [Grant(role=role) for role in roles])
            for name, roles in await self._db.rows(query.order_by(tablets.c.id))
        ]
