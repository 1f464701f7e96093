"""The endpoints for a line's board, and its machines' materials, message log and credentials."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Response
from sqlalchemy import select

from floorline_contracts.base import Name, now
from floorline_contracts.line_file import MachineSpec
from floorline_runtime import access, audit
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Page, matching, page
from floorline_runtime.http.callers import Admin, Anyone
from floorline_runtime.http.routing import InQuery, Json, api_router
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict, NotFound
from floorline_runtime.vault import Vault
from line_gateway.broker import logins
from line_gateway.domain.inputs import LineChanged, MaterialChanged
from line_gateway.holds import store as hold_store
from line_gateway.input_queue import InputQueue, is_queued, latest_id
from line_gateway.lines.models import Line, LineId, MachineId, SiteId
from line_gateway.lines.store import Lines
from line_gateway.machines import board
from line_gateway.machines.models import Board, LotBody, MachineView, MessageFilter, MessageView
from line_gateway.tables import messages
from line_gateway.units import store as unit_store
from line_gateway.units.availability import require_loadable

_LINE = "/api/lines/{siteId}/{lineId}"
_MACHINE = _LINE + "/machines/{machineId}"
_MATERIAL = _MACHINE + "/materials/{material}"
_INSTALL_SEC = 10
_APPLY_SEC = 5
_MAX_MATERIALS = 100

MaterialName = Annotated[Name, Path()]


def _spec(line: Line, machine_id: str) -> MachineSpec:
    if not (spec := line.file.machine(machine_id)):
        raise NotFound(f"{line.line_id} has no machine {machine_id}. Add it to the line file first.")
    return spec


async def _wait_while(is_pending: Callable[[], Awaitable[bool]], seconds: float) -> bool:
    """Returns False if it is still pending after this long."""
    deadline, pause = time.monotonic() + seconds, 0.01
    while await is_pending():
        if time.monotonic() >= deadline:
            return False
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return True


def routes(db: Database, vault: Vault, lines: Lines, input_queue: InputQueue) -> APIRouter:
    api = api_router("Machines")

    async def readable_line(caller: Caller, site_id: str, line_id: str) -> Line:
        line = await lines.get(db, caller.company_id, site_id, line_id)
        access.require_line_reader(caller, line.file)
        return line

    async def until_installed(line: Line, machine_id: str) -> None:
        """Waits for the broker to get the change. A timeout is no error: it gets it once it is back."""
        await _wait_while(partial(logins.is_pending, db, line.id, machine_id), _INSTALL_SEC)

    async def change_material(
        caller: Caller, site_id: str, line_id: str, change: MaterialChanged
    ) -> Response:
        async with db.transaction() as tx:
            line = await lines.get(tx, caller.company_id, site_id, line_id, lock=True)
            access.require_line_worker(caller, line.file)
            spec = _spec(line, change.machine_id)
            if change.lot:
                require_loadable(
                    await unit_store.called(tx, caller.company_id, change.lot),
                    await hold_store.reasons(tx, caller.company_id, [change.lot]),
                )
                [machine] = await board.machines_of(tx, line, [spec])
                if sum(each.material != change.material for each in machine.materials) >= _MAX_MATERIALS:
                    raise Conflict(
                        f"{spec.machine_id} has {_MAX_MATERIALS} materials loaded. Unload one first.",
                        code="too-many-materials",
                    )
            await input_queue.add(tx, (line.id, change))
            input_id = await latest_id(tx, line.id)
            action = "material.loaded" if change.lot else "material.unloaded"
            subject = f"{site_id}/{line_id}/{spec.machine_id}"
            await audit.record(tx, caller, action, subject, {"material": change.material, "lot": change.lot})
        applied = await _wait_while(partial(is_queued, db.queues, input_id), _APPLY_SEC)
        [machine] = await board.machines_of(db, line, [spec])
        return Json(machine, status_code=200 if applied else 202)

    @api.get(_LINE + "/board")
    async def read_board(caller: Anyone, site_id: SiteId, line_id: LineId) -> Board:
        """The line, its leader, each machine with its jobs, queue and alarms, and the units on their way."""
        return await board.board_of(db, await readable_line(caller, site_id, line_id))

    @api.get(_MACHINE)
    async def read_machine(
        caller: Anyone, site_id: SiteId, line_id: LineId, machine_id: MachineId
    ) -> MachineView:
        line = await readable_line(caller, site_id, line_id)
        [machine] = await board.machines_of(db, line, [_spec(line, machine_id)])
        return machine

    @api.put(_MATERIAL, response_model=MachineView)
    async def load_material(
        caller: Anyone,
        site_id: SiteId,
        line_id: LineId,
        machine_id: MachineId,
        material: MaterialName,
        body: LotBody,
    ) -> Response:
        """Whatever the machine finishes from now on consumes this lot, in place of the material's last.

        A lot that is held, or a unit that is held, scrapped or rejected, makes it a 409. A 202 means that the
        change is stored, and the machine does not show it yet.
        """
        change = MaterialChanged(machine_id, material, body.lot, now(), caller.name)
        return await change_material(caller, site_id, line_id, change)

    @api.delete(_MATERIAL, response_model=MachineView)
    async def unload_material(
        caller: Anyone, site_id: SiteId, line_id: LineId, machine_id: MachineId, material: MaterialName
    ) -> Response:
        """Nothing of this material is in the machine any more. It answers as loading does."""
        change = MaterialChanged(machine_id, material, None, now(), caller.name)
        return await change_material(caller, site_id, line_id, change)

    @api.get(_LINE + "/messages")
    async def list_messages(
        caller: Anyone, site_id: SiteId, line_id: LineId, filters: InQuery[MessageFilter]
    ) -> Page[MessageView]:
        """What the machines said and were told, without repeats and heartbeats."""
        line, column = await readable_line(caller, site_id, line_id), messages.c
        query = select(messages).where(
            column.line == line.id,
            *matching(
                (column.machine_id, filters.machine_id),
                (column.channel, filters.channel),
                (column.job_id, filters.job_id),
            ),
        )
        if filters.refused is not None:
            query = query.where(column.refusal.is_not(None) if filters.refused else column.refusal.is_(None))
        return await page(db, MessageView, query, filters)

    @api.post(_MACHINE + "/credentials", status_code=201)
    async def issue_credentials(
        caller: Admin, site_id: SiteId, line_id: LineId, machine_id: MachineId
    ) -> logins.Credentials:
        """The password is shown once. It replaces the old one, and disconnects whoever was using that."""
        async with db.transaction() as tx:
            line = await lines.get(tx, caller.company_id, site_id, line_id, lock=True)
            issued = await logins.issue(tx, vault, line.id, _spec(line, machine_id).machine_id)
            await input_queue.add(tx, (line.id, LineChanged()))
            await audit.record(tx, caller, "credentials.issued", f"{site_id}/{line_id}/{machine_id}")
        await until_installed(line, machine_id)
        return issued

    @api.delete(_MACHINE + "/credentials", status_code=204)
    async def revoke_credentials(
        caller: Admin, site_id: SiteId, line_id: LineId, machine_id: MachineId
    ) -> None:
        """Disconnects the machine, and keeps it out until it is given new credentials."""
        async with db.transaction() as tx:
            line = await lines.get(tx, caller.company_id, site_id, line_id, lock=True)
            await logins.revoke(tx, line.id, _spec(line, machine_id).machine_id)
            await input_queue.add(tx, (line.id, LineChanged()))
            await audit.record(tx, caller, "credentials.revoked", f"{site_id}/{line_id}/{machine_id}")
        await until_installed(line, machine_id)

    return api
