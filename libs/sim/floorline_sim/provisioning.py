"""Applies a line file and issues its machines' MQTT credentials, through line-gateway's API."""

from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager

from floorline import ApiError, Client
from floorline_contracts.base import JsonObject
from floorline_contracts.bus import ServiceName
from floorline_contracts.line_file import LineFile


async def get_or_none(admin: Client, service: ServiceName, path: str) -> JsonObject | None:
    """GETs a record. Returns None on a 404."""
    try:
        found: JsonObject = await admin.request(service, "GET", path)
    except ApiError as error:
        if error.status != 404:
            raise
        return None
    return found


def line_path(line: LineFile) -> str:
    return f"/api/lines/{line.site_id}/{line.line_id}"


async def apply_line(admin: Client, line: LineFile) -> JsonObject:
    saved: JsonObject = await admin.request(
        "line-gateway", "PUT", line_path(line), line.model_dump(exclude_unset=True)
    )
    return saved


async def issue_credentials(
    admin: Client, line: LineFile, machine_ids: Iterable[str]
) -> dict[str, JsonObject]:
    """Issues new credentials, by machine id. Any client that uses the earlier ones is locked out."""
    return {
        name: await admin.request(
            "line-gateway", "POST", f"{line_path(line)}/machines/{name}/credentials", {}
        )
        for name in machine_ids
    }


@asynccontextmanager
async def temporary_credentials(
    admin: Client, line: LineFile, machine_ids: Collection[str]
) -> AsyncIterator[dict[str, JsonObject]]:
    """Issues credentials and revokes them on exit, so that the next run finds the machines unused."""
    try:
        yield await issue_credentials(admin, line, machine_ids)
    finally:
        for name in machine_ids:
            await admin.request("line-gateway", "DELETE", f"{line_path(line)}/machines/{name}/credentials")


async def machines_in_use(admin: Client, line: LineFile, machine_ids: Collection[str]) -> list[str]:
    """The machines that would lose their credentials if this line were applied and these got new ones."""
    board = await get_or_none(admin, "line-gateway", f"{line_path(line)}/board")
    with_credentials = (
        [machine["machineId"] for machine in board["machines"] if machine["hasCredentials"]] if board else []
    )
    return [name for name in with_credentials if name in machine_ids or not line.machine(name)]
