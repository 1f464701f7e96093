"""The bracket line's simulated people: an operator, a packer and somebody at the rework bench."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from floorline import ApiError, Client
from floorline_contracts.base import JsonObject, now
from floorline_sim.demo.brackets import plant
from floorline_sim.demo.brackets.cells import WeldCell
from floorline_sim.demo.brackets.press import Press
from floorline_sim.demo.people import pending_escalations
from floorline_sim.line import SimLine

#: How long a question is left for the user before the simulated operator answers it.
GRACE_SEC = 120
REWORK_SEC = 30
#: The fewest brackets for which a part-filled container is closed, when the weld cell has none.
SMALLEST_CONTAINER = 40


class MaterialHandler:
    """The operator's work at the tablet: sets orders, and loads coils and containers of brackets."""

    def __init__(self, operator: Client, presses: Collection[Press], weld_cell: WeldCell | None) -> None:
        self._operator, self._presses, self._weld_cell = operator, presses, weld_cell

    async def make_round(self) -> None:
        board = await self._operator.request("line-gateway", "GET", f"{plant.LINE_PATH}/board")
        machines = {machine["machineId"]: machine for machine in board["machines"]}
        for name, order in plant.ORDERS.items():
            if name in machines and not machines[name]["order"]:
                await self._operator.request(
                    "line-gateway", "PUT", f"{plant.LINE_PATH}/machines/{name}/order", order
                )
        presses = [(p, machines[p.spec.machine_id]) for p in self._presses if p.spec.machine_id in machines]
        for press, machine in presses:
            await self._change_coil(press, machine)
        if self._weld_cell and plant.WELD_CELL in machines:
            if not _is_usable(machines[plant.WELD_CELL], plant.BRACKET):
                self._weld_cell.empty()
            if not self._weld_cell.has_brackets:
                await self._bring_brackets(self._weld_cell, [machine for _, machine in presses])

    async def _change_coil(self, press: Press, machine: JsonObject) -> None:
        is_usable = _is_usable(machine, plant.COIL)
        if not is_usable:
            press.cut_off_coil()
        # Once Floorline has the press as idle it has the old coil's last parts, so a reset loses none.
        if press.is_ready_for_a_coil and machine["online"] and machine["mode"] == "idle":
            if not is_usable:  # good parts must not fall into a held container
                await self._close_container(machine)
            lot = plant.coil_lot(press.spec, press.memory.coils)
            press.take_next_coil(usable=await self._load(press.spec.machine_id, plant.COIL, lot))

    async def _bring_brackets(self, weld_cell: WeldCell, presses: list[JsonObject]) -> None:
        if not weld_cell.memory.used_containers:  # the first assemblies are always made from the first coil
            presses = presses[:1]
        closed = [each for press in presses for each in press["containers"] if each["closedAt"]]
        for container in sorted(closed, key=lambda each: datetime.fromisoformat(each["closedAt"])):
            if container["unitId"] not in weld_cell.memory.used_containers:
                is_loaded = await self._load(plant.WELD_CELL, plant.BRACKET, container["unitId"])
                weld_cell.take_container(container["unitId"], int(container["quantity"]) if is_loaded else 0)
                if weld_cell.has_brackets:
                    return
        for press in presses[:1]:
            if press["container"] and press["container"]["quantity"] >= SMALLEST_CONTAINER:
                await self._close_container(press)

    async def _close_container(self, machine: JsonObject) -> None:
        if container := machine["container"]:
            path = f"{plant.LINE_PATH}/machines/{machine['machineId']}/close-container"
            await self._operator.request("line-gateway", "POST", path, {"unitId": container["unitId"]})

    async def _load(self, machine_id: str, material: str, lot: str) -> bool:
        """Returns False if the lot may not be used, as when it is held."""
        with _unless_refused():
            path = f"{plant.LINE_PATH}/machines/{machine_id}/materials/{material}"
            await self._operator.request("line-gateway", "PUT", path, {"lot": lot})
            return True
        return False


def _is_usable(machine: JsonObject, material: str) -> bool:
    return any(loaded["material"] == material and not loaded["held"] for loaded in machine["materials"])


@contextmanager
def _unless_refused() -> Iterator[None]:
    """Suppresses a 409, with which Floorline refuses a unit that is held, rejected or packed elsewhere."""
    try:
        yield
    except ApiError as error:
        if error.status != 409:
            raise


def _has_waited(escalation: JsonObject, seconds: float) -> bool:
    return now() - datetime.fromisoformat(escalation["createdAt"]) >= timedelta(seconds=seconds)


async def answer_old_questions(operator: Client, speed: float) -> None:
    """Sends leaks to rework, and gives the reasons for stops, where the user has not."""
    for escalation in await pending_escalations(operator, plant.LINE_ID, available=True):
        facets = escalation["metadata"]
        if not _has_waited(escalation, GRACE_SEC / speed):
            continue
        if escalation["type"] == "handoff-error" and "rework" in facets["decisions"]:
            await operator.resolve(escalation["id"], {"decision": "rework"})
        elif escalation["type"] == "stop-reason":
            reasons = escalation["formSchema"]["properties"]["reason"]["enum"]
            reason = next((each for each in reasons if each in facets.get("hint", "")), reasons[-1])
            await operator.resolve(escalation["id"], {"reason": reason})


async def rework_leaks(reworker: Client, speed: float) -> None:
    for escalation in await pending_escalations(reworker, plant.LINE_ID, type="handoff", available=True):
        if _has_waited(escalation, REWORK_SEC / speed):
            await reworker.resolve(escalation["id"], {"received": True})


async def pack_assemblies(packer: Client, line: SimLine) -> None:
    """Packs each tested assembly into its box, on its pallet, and then confirms it."""
    for escalation in await pending_escalations(packer, plant.LINE_ID, type="handoff", available=True):
        unit_ids = [unit["unitId"] for unit in escalation["metadata"]["units"]]
        # A result that the gateway has not acked may be a reject, which it could not yet refuse to pack.
        if any(machine.connection.unacked for machine in line.machines.values()):
            return
        if line.has_any(unit_ids):
            continue
        for unit_id in unit_ids:
            if (number := plant.assemblies_before(unit_id)) is not None:
                box, pallet = plant.box_and_pallet(number)
                with _unless_refused():
                    await _add_to_package(packer, box, {"units": [unit_id]})
                    await _add_to_package(packer, pallet, {"packages": [box]})
        with _unless_refused():
            await packer.resolve(escalation["id"], {"received": True})


async def _add_to_package(packer: Client, package_id: str, contents: JsonObject) -> None:
    await packer.request("escalations-api", "POST", f"/api/packages/{package_id}/add", contents)
