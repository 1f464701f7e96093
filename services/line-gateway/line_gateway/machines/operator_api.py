"""The endpoints with which people set a machine's lots and order, and close its container."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from floorline_contracts.base import JsonObject, Name, now
from floorline_contracts.phrases import phrase
from floorline_runtime import access, audit
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.http.callers import Anyone
from floorline_runtime.http.routing import Json, api_router
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict
from line_gateway.domain.inputs import ContainerCloseRequested, MaterialChanged, OrderChanged
from line_gateway.domain.machines.counting import default_to_close
from line_gateway.domain.machines.materials import MAX_LOADED
from line_gateway.domain.state.output import Order
from line_gateway.holds import store as hold_store
from line_gateway.input_queue import InputQueue, is_queued, latest_id
from line_gateway.lines.models import Line, LineId, MachineId, SiteId
from line_gateway.lines.store import Lines
from line_gateway.machines import board, store
from line_gateway.machines.endpoints import MACHINE_PATH, spec_of, wait_while
from line_gateway.machines.models import (
    CloseContainerBody,
    LotBody,
    MachineView,
    OrderBody,
)
from line_gateway.units import store as unit_store
from line_gateway.units.availability import require_loadable

_MATERIAL = MACHINE_PATH + "/materials/{material}"
_APPLY_SEC = 5
_OR_QUEUED: dict[int | str, JsonObject] = {
    202: {"model": MachineView, "description": "Stored, and not yet applied by the line"}
}

MaterialName = Annotated[Name, Path()]
SeenOrder = Annotated[
    Name | None,
    Query(alias="orderRef", description="The order that you see. If it has another, that is a 409"),
]
_MachineInput = MaterialChanged | OrderChanged | ContainerCloseRequested


def routes(db: Database, lines: Lines, input_queue: InputQueue) -> APIRouter:
    api = api_router("Machines")

    async def worked_machine(
        tx: Tx, caller: Caller, site_id: str, line_id: str, machine_id: str
    ) -> tuple[Line, MachineView]:
        line = await lines.get(tx, caller.company_id, site_id, line_id, lock=True)
        access.require_line_worker(caller, line.file)
        [machine] = await board.machines_of(tx, line, [spec_of(line, machine_id)])
        return line, machine

    async def submit(
        tx: Tx, caller: Caller, line: Line, change: _MachineInput, action: str, details: JsonObject
    ) -> int:
        """Queues a change for the line's leader, and returns the input's id."""
        await input_queue.add(tx, (line.id, change))
        await audit.record(tx, caller, action, f"{line.site_id}/{line.line_id}/{change.machine_id}", details)
        return await latest_id(tx, line.id)

    async def once_applied(line: Line, machine_id: str, input_id: int) -> Response:
        applied = await wait_while(partial(is_queued, db.queues, input_id), _APPLY_SEC)
        [machine] = await board.machines_of(db, line, [spec_of(line, machine_id)])
        return Json(machine, status_code=200 if applied else 202)

    async def change_material(
        caller: Caller, site_id: str, line_id: str, change: MaterialChanged
    ) -> Response:
        async with db.transaction() as tx:
            line, machine = await worked_machine(tx, caller, site_id, line_id, change.machine_id)
            if change.lot:
                require_loadable(
                    await unit_store.called(tx, caller.company_id, change.lot),
                    await hold_store.reasons(tx, caller.company_id, [change.lot]),
                )
                if sum(each.material != change.material for each in machine.materials) >= MAX_LOADED:
                    raise Conflict(
                        phrase(
                            "{machine} has {max_loaded} materials loaded. Unload one first.",
                            machine=machine.machine_id,
                            max_loaded=MAX_LOADED,
                        ),
                        code="too-many-materials",
                    )
            action = "material.loaded" if change.lot else "material.unloaded"
            details = {"material": change.material, "lot": change.lot}
            input_id = await submit(tx, caller, line, change, action, details)
        return await once_applied(line, change.machine_id, input_id)

    async def change_order(
        caller: Caller,
        site_id: str,
        line_id: str,
        machine_id: str,
        body: OrderBody | None,
        seen: str | None = None,
    ) -> Response:
        change = OrderChanged(machine_id, Order(**dict(body)) if body else None, now(), caller.name)
        async with db.transaction() as tx:
            line, machine = await worked_machine(tx, caller, site_id, line_id, machine_id)
            if machine.order and seen not in (None, machine.order.order_ref):
                raise Conflict(
                    phrase(
                        "{machine} has gone on to {order}. Look at the machine again.",
                        machine=machine_id,
                        order=machine.order.order_ref,
                    ),
                    code="order-changed",
                )
            action, details = ("order.set", body.model_dump()) if body else ("order.ended", {})
            input_id = await submit(tx, caller, line, change, action, details)
        return await once_applied(line, machine_id, input_id)

    @api.put(_MATERIAL, response_model=MachineView, responses=_OR_QUEUED)
    async def load_material(
        caller: Anyone,
        site_id: SiteId,
        line_id: LineId,
        machine_id: MachineId,
        material: MaterialName,
        body: LotBody,
    ) -> Response:
        """Whatever the machine makes from now on consumes this lot, in place of the material's last.

        A lot that is held, or a unit that is held, scrapped or rejected, makes it a 409. A 202 means that the
        change is stored, and the machine does not show it yet.
        """
        change = MaterialChanged(machine_id, material, body.lot, now(), caller.name)
        return await change_material(caller, site_id, line_id, change)

    @api.delete(_MATERIAL, response_model=MachineView, responses=_OR_QUEUED)
    async def unload_material(
        caller: Anyone, site_id: SiteId, line_id: LineId, machine_id: MachineId, material: MaterialName
    ) -> Response:
        """Nothing of this material is in the machine any more. It answers as loading does."""
        change = MaterialChanged(machine_id, material, None, now(), caller.name)
        return await change_material(caller, site_id, line_id, change)

    @api.put(MACHINE_PATH + "/order", response_model=MachineView, responses=_OR_QUEUED)
    async def set_order(
        caller: Anyone, site_id: SiteId, line_id: LineId, machine_id: MachineId, body: OrderBody
    ) -> Response:
        """What it counts or makes from now on is for this order. Another order or part closes its container.

        A 202 means that the change is stored, and the machine does not show it yet.
        """
        return await change_order(caller, site_id, line_id, machine_id, body)

    @api.delete(MACHINE_PATH + "/order", response_model=MachineView, responses=_OR_QUEUED)
    async def end_order(
        caller: Anyone, site_id: SiteId, line_id: LineId, machine_id: MachineId, seen: SeenOrder = None
    ) -> Response:
        """Ends its order, which closes its container. It answers as setting one does."""
        return await change_order(caller, site_id, line_id, machine_id, None, seen)

    @api.post(MACHINE_PATH + "/close-container", response_model=MachineView, responses=_OR_QUEUED)
    async def close_container(
        caller: Anyone, site_id: SiteId, line_id: LineId, machine_id: MachineId, body: CloseContainerBody
    ) -> Response:
        """A part-filled container becomes a unit. If it is closed already, or none is open, nothing closes.

        With no `unitId`, a call within 3 s of another that closed one is a repeat, and closes nothing.
        It answers as setting an order does.
        """
        async with db.transaction() as tx:
            line, machine = await worked_machine(tx, caller, site_id, line_id, machine_id)
            if body.unit_id not in (None, *(each.unit_id for each in machine.containers)):
                raise Conflict(
                    phrase(
                        "{machine} is not filling {unit}. Look at the machine again.",
                        machine=machine_id,
                        unit=body.unit_id,
                    ),
                    code="container-not-open",
                    field="unitId",
                )
            unit_id = body.unit_id or default_to_close(await store.load_one(tx, line.id, machine_id), now())
            request = ContainerCloseRequested(machine_id, unit_id, now())
            input_id = await submit(tx, caller, line, request, "container.closed", {"unitId": unit_id})
        return await once_applied(line, machine_id, input_id)

    return api
