"""The HTTP endpoints for boxes and pallets."""

from fastapi import APIRouter

from escalations_api.packages.models import Package, PackingBody, PackingResult
from escalations_api.packages.packer import Packer
from escalations_api.trace.models import ScannedName
from floorline_runtime.http.callers import Anyone
from floorline_runtime.http.routing import api_router


def routes(packer: Packer) -> APIRouter:
    api = api_router("Packages")

    @api.post("/api/packages/{package_id:path}/add")
    async def add_to_package(caller: Anyone, package_id: ScannedName, body: PackingBody) -> PackingResult:
        """Packs all of them or none. The first add makes the package, and a repeat changes nothing.

        Needs a floor role, `integrator` or `quality` at the units' sites.
        """
        return await packer.add(caller, package_id, body)

    @api.post("/api/packages/{package_id:path}/remove")
    async def remove_from_package(
        caller: Anyone, package_id: ScannedName, body: PackingBody
    ) -> PackingResult:
        """Takes out all of them or none, also if they are held. Needs the same roles as adding."""
        return await packer.remove(caller, package_id, body)

    @api.get("/api/packages/{package_id:path}")
    async def get_package(caller: Anyone, package_id: ScannedName) -> Package:
        """What is directly in it, and what it is in. Needs a role at its units' sites."""
        return await packer.read(caller, package_id)

    return api
