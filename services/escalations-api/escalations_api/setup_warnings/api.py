"""The endpoint that lists the set-up's warnings."""

from fastapi import APIRouter
from pydantic import Field

from escalations_api.domain.setup_warnings import SetupWarning
from escalations_api.setup_warnings.reader import SetupReader
from floorline_runtime.db.paging import Page, Paging
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.routing import InQuery, api_router


class OffsetPaging(Paging):
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,9}$")


def routes(reader: SetupReader) -> APIRouter:
    api = api_router("Set-up")

    @api.get("/api/setup-warnings")
    async def list_setup_warnings(caller: Admin, paging: InQuery[OffsetPaging]) -> Page[SetupWarning]:
        """Missing workcenters, grants for places that do not exist, and roles that differ only in case.

        It is a 503 while line-gateway or outbox-sender is away.
        """
        warnings = list((await reader.read(caller.company_id)).warnings())
        start = int(paging.cursor or 0)
        end = start + paging.limit
        return Page(items=warnings[start:end], next_cursor=str(end) if end < len(warnings) else None)

    return api
