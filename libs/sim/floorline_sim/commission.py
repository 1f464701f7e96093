"""Gets a line's machines their logins, through line-gateway's API."""

from collections.abc import Iterable

from floorline import Client
from floorline_contracts.base import JsonObject
from floorline_contracts.line_file import LineFile


def path_of(line: LineFile) -> str:
    return f"/api/lines/{line.site_id}/{line.line_id}"


async def declare(admin: Client, line: LineFile) -> JsonObject:
    saved: JsonObject = await admin.request(
        "line-gateway", "PUT", path_of(line), line.model_dump(exclude_unset=True)
    )
    return saved


async def new_credentials(admin: Client, line: LineFile, machine_ids: Iterable[str]) -> dict[str, JsonObject]:
    """Whatever uses these machines' earlier credentials is locked out."""
    return {
        name: await admin.request("line-gateway", "POST", f"{path_of(line)}/machines/{name}/credentials", {})
        for name in machine_ids
    }
