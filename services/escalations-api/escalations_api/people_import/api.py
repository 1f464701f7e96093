"""The endpoints that import people from a spreadsheet's CSV."""

from fastapi import APIRouter

from escalations_api.people_import.importer import PeopleImporter
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.routing import api_router
from floorline_runtime.imports.report import ImportReport, ImportRequest, SheetUpload


def routes(importer: PeopleImporter) -> APIRouter:
    api = api_router("Accounts")

    @api.post("/api/imports/people/preview")
    async def preview_people(caller: Admin, body: SheetUpload) -> ImportReport:
        """What importing this CSV would add and change, and each mistake in it. It changes nothing."""
        return await importer.preview(caller, body.csv)

    @api.post("/api/imports/people")
    async def import_people(caller: Admin, body: ImportRequest) -> ImportReport:
        """Adds and changes all of the CSV's people or, if it has a mistake, none. It removes nobody."""
        return await importer.apply(caller, body)

    return api
