"""The bracket line's data: its line file, shifts, workcenters, orders, and the names of what it makes."""

from typing import NamedTuple

from floorline_contracts.base import JsonObject
from floorline_contracts.line_file import LineFile
from floorline_sim.demo import plant as first_line

SITE_ID, LINE_ID = first_line.LINE.site_id, "line-2"
LINE_PATH = f"/api/lines/{SITE_ID}/{LINE_ID}"
WELD_CELL, LEAK_TESTER = "weld-01", "leak-01"
COIL, BRACKET = "steel", "bracket"  # materials
REWORK_ROLE = "rework-bench"

STROKE_SEC = 0.5
WELD_SEC = 15
BRACKETS_IN_AN_ASSEMBLY = 4
ASSEMBLIES_IN_A_BOX, BOXES_ON_A_PALLET = 6, 8
NUTS_IN_A_LOT = 50


class PressSpec(NamedTuple):
    machine_id: str
    modbus_unit: int
    first_count: int
    first_coil: int
    strokes_in_a_coil: int  # no multiple of a container, so that some containers hold two coils
    is_zeroed_for_each_coil: bool


PRESSES = [
    PressSpec("press-01", 1, 65_400, 12, 750, is_zeroed_for_each_coil=False),
    PressSpec("press-02", 2, 0, 13, 930, is_zeroed_for_each_coil=True),
]

DIE_JAM, MISFEED = 12, 31
FAULT_CODES = {DIE_JAM: "Die jam", MISFEED: "Misfeed"}
WIRE_JAM = "Wire jam"
STOP_REASONS = [*FAULT_CODES.values(), WIRE_JAM, "Coil change", "Maintenance", "No work"]
SCRAP_REASONS = first_line.SCRAP_REASONS | {"counted-reject": "Damaged"}

#: The order of the holding registers is that of `Press.registers`.
PRESS_TAGS: JsonObject = {
    "running": {"address": "coil:0"},
    "good": {"address": "holding:1", "type": "uint16"},
    "reject": {"address": "holding:2", "type": "uint16"},
    "fault": {"address": "holding:3", "type": "uint16", "codes": FAULT_CODES},
}

CALENDAR: JsonObject = {
    "timeZone": "UTC",
    "shifts": [
        {"name": "Early", "from": "06:00", "to": "14:00"},
        {"name": "Late", "from": "14:00", "to": "22:00"},
        {"name": "Night", "from": "22:00", "to": "06:00"},
    ],
}

ORDERS: dict[str, JsonObject] = {
    **{press.machine_id: {"orderRef": "SO-2001", "part": "BRACKET-40"} for press in PRESSES},
    WELD_CELL: {"orderRef": "SO-2002", "part": "ASSEMBLY-7"},
}

WORKCENTERS: dict[str, JsonObject] = {
    name: first_line.workcenter(name, key) for key, name in enumerate([*ORDERS, LEAK_TESTER], start=201)
}


def source_url(modbus_url: str, press: PressSpec) -> str:
    return f"{modbus_url}/{press.modbus_unit}"


def line_file(modbus_url: str, speed: float) -> LineFile:
    """Ideal cycle times follow `speed`, or the connector would refuse a fast demo's counts as impossible."""
    roles = first_line.LINE.roles
    presses: list[JsonObject] = [
        {
            "machineId": press.machine_id,
            "process": "stamp",
            "containerSize": 200,
            "idealCycleSec": 0.9 * STROKE_SEC / speed,
            "scrapContainer": f"SCRAP-{press.modbus_unit}",
            "source": {"url": source_url(modbus_url, press), "tags": PRESS_TAGS},
        }
        for press in PRESSES
    ]
    weld_cell: JsonObject = {
        "machineId": WELD_CELL,
        "process": "weld",
        "idealCycleSec": 0.9 * WELD_SEC / speed,
        "then": [LEAK_TESTER, roles.exit],
    }
    leak_tester: JsonObject = {
        "machineId": LEAK_TESTER,
        "process": "leak-test",
        "role": "leak-test-cell",
        "cycleSec": 12,
        "idealCycleSec": 10 / speed,
        "queueDepth": 4,
        "recipes": {"RCP-LEAK-A": ["1"]},
        "allowedSoftware": ["1.4.0"],
        "limits": {"leakRate": {"max": 5, "unit": "sccm"}},
        "rework": {"role": REWORK_ROLE},
    }
    return LineFile.model_validate(
        {
            "siteId": SITE_ID,
            "lineId": LINE_ID,
            "roles": {"operator": roles.operator, "exit": roles.exit},
            "machines": [
                machine | {"workcenter": machine["machineId"], "bookProduction": True}
                for machine in [*presses, weld_cell, leak_tester]
            ],
            "scrapReasons": SCRAP_REASONS,
            "downtime": {"askAfter": "1m", "reasons": STOP_REASONS},
            "ladder": first_line.LADDER,
        }
    )


def coil_lot(press: PressSpec, coils_before: int) -> str:
    return f"C-{press.first_coil + len(PRESSES) * coils_before}"


def serial(assemblies_before: int) -> str:
    return f"A-{1001 + assemblies_before}"


def assemblies_before(unit_id: str) -> int | None:
    """The inverse of `serial`, or None for a unit that the weld cell did not name."""
    digits = unit_id.removeprefix("A-")
    return int(digits) - 1001 if digits != unit_id and digits.isdecimal() and int(digits) > 1000 else None


def box_and_pallet(assemblies_before: int) -> tuple[str, str]:
    """They follow from the serial, so packing can be repeated after a crash. A scrapped one leaves a gap."""
    box = assemblies_before // ASSEMBLIES_IN_A_BOX
    return f"BOX-{1 + box}", f"PALLET-{1 + box // BOXES_ON_A_PALLET}"
