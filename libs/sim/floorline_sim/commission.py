"""Gets a line's machines their logins, through line-gateway's API."""

from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager

from floorline import ApiError, Client
from floorline_contracts.base import JsonObject
from floorline_contracts.bus import ServiceName
from floorline_contracts.line_file import LineFile


async def read(admin: Client, service: ServiceName, path: str) -> JsonObject | None:
    """The record, if there is one."""
    try:
        found: JsonObject = await admin.request(service, "GET", path)
    except ApiError as error:
        if error.status != 404:
            raise
        return None
    return found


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


@asynccontextmanager
async def borrowed_credentials(
    admin: Client, line: LineFile, machine_ids: Collection[str]
) -> AsyncIterator[dict[str, JsonObject]]:
    """They are revoked afterwards, so that the machines no longer count as `in_use`."""
    try:
        yield await new_credentials(admin, line, machine_ids)
    finally:
        for name in machine_ids:
            await admin.request("line-gateway", "DELETE", f"{path_of(line)}/machines/{name}/credentials")


async def in_use(admin: Client, line: LineFile, machine_ids: Collection[str]) -> list[str]:
    """The machines that would lose their credentials, if the line were declared and these got new ones."""
    board = await read(admin, "line-gateway", f"{path_of(line)}/board")
    holders = (
        [machine["machineId"] for machine in board["machines"] if machine["hasCredentials"]] if board else []
    )
    return [name for name in holders if name in machine_ids or not line.machine(name)]
