"""The endpoints for a line's board, and its machines' message log and credentials."""

from functools import partial

from fastapi import APIRouter

from floorline_runtime import access, audit
from floorline_runtime.db.database import Database, Queries
from floorline_runtime.db.paging import Page
from floorline_runtime.http.callers import Admin, Anyone
from floorline_runtime.http.preconditions import IfUnchanged
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict
from floorline_runtime.vault import Vault
from line_gateway.broker import logins
from line_gateway.domain.inputs import LineChanged
from line_gateway.input_queue import InputQueue
from line_gateway.lines.models import Line, LineId, MachineId, SiteId
from line_gateway.lines.store import Lines
from line_gateway.machines import board, message_log
from line_gateway.machines.endpoints import LINE_PATH, MACHINE_PATH, spec_of, wait_while
from line_gateway.machines.models import (
    Board,
    MachineCredentials,
    MachineView,
    MessageFilter,
    MessageView,
)
from line_gateway.sources.claims import current_term

_INSTALL_SEC = 10


async def _require_no_connector(db: Queries, line: Line, machine_id: str) -> None:
    if machine_id in line.file.sources and await current_term(db, line.id):
        raise Conflict(
            f"{machine_id} has a source, so its connector has its credentials. Remove the source first.",
            code="machine-has-source",
        )


def routes(db: Database, vault: Vault, lines: Lines, input_queue: InputQueue, broker_url: str) -> APIRouter:
    api = api_router("Machines")

    async def readable_line(caller: Caller, site_id: str, line_id: str) -> Line:
        line = await lines.get(db, caller.company_id, site_id, line_id)
        access.require_line_reader(caller, line.file)
        return line

    async def until_installed(line: Line, machine_id: str) -> None:
        """Waits for the broker to get the change. A timeout is no error: it gets it once it is back."""
        await wait_while(partial(logins.is_pending, db, line.id, machine_id), _INSTALL_SEC)

    @api.get(LINE_PATH + "/board")
    async def read_board(caller: Anyone, site_id: SiteId, line_id: LineId) -> Board:
        """The line, its leader, each machine with its jobs, queue and alarms, and the units on their way."""
        return await board.board_of(db, await readable_line(caller, site_id, line_id))

    @api.get(MACHINE_PATH)
    async def read_machine(
        caller: Anyone, site_id: SiteId, line_id: LineId, machine_id: MachineId
    ) -> MachineView:
        line = await readable_line(caller, site_id, line_id)
        [machine] = await board.machines_of(db, line, [spec_of(line, machine_id)])
        return machine

    @api.get(LINE_PATH + "/messages")
    async def list_messages(
        caller: Anyone, site_id: SiteId, line_id: LineId, filters: InQuery[MessageFilter]
    ) -> Page[MessageView]:
        """What the machines said and were told, without repeats and heartbeats."""
        return await message_log.read_page(db, (await readable_line(caller, site_id, line_id)).id, filters)

    @api.post(MACHINE_PATH + "/credentials", status_code=201)
    async def issue_credentials(
        caller: Admin, site_id: SiteId, line_id: LineId, machine_id: MachineId, preconditions: IfUnchanged
    ) -> MachineCredentials:
        """The password is shown once. It replaces the old one, and disconnects whoever was using that."""
        async with db.transaction() as tx:
            await lines.lock_for_change(tx, caller.company_id, site_id, line_id)
            line = await lines.get(tx, caller.company_id, site_id, line_id, lock=True)
            await _require_no_connector(tx, line, machine_id)
            preconditions.check_absent(
                await logins.exists(tx, line.id, machine_id),
                f"Somebody has issued credentials for {machine_id} meanwhile, so nothing was changed.",
            )
            issued = await logins.issue(tx, vault, line.id, spec_of(line, machine_id).machine_id)
            await input_queue.add(tx, (line.id, LineChanged()))
            await audit.record(tx, caller, "credentials.issued", f"{site_id}/{line_id}/{machine_id}")
        await until_installed(line, machine_id)
        return MachineCredentials(**dict(issued), broker=broker_url)

    @api.delete(MACHINE_PATH + "/credentials", status_code=204)
    async def revoke_credentials(
        caller: Admin, site_id: SiteId, line_id: LineId, machine_id: MachineId
    ) -> None:
        """Disconnects the machine, and keeps it out until it is given new credentials."""
        async with db.transaction() as tx:
            line = await lines.get(tx, caller.company_id, site_id, line_id, lock=True)
            await _require_no_connector(tx, line, machine_id)
            await logins.revoke(tx, line.id, spec_of(line, machine_id).machine_id)
            await input_queue.add(tx, (line.id, LineChanged()))
            await audit.record(tx, caller, "credentials.revoked", f"{site_id}/{line_id}/{machine_id}")
        await until_installed(line, machine_id)

    return api
