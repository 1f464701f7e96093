"""The data of the demo's first line: its line file, workcenters, staff, hook scripts, orders and lots."""

from decimal import Decimal
from functools import partial

from floorline_contracts.base import JsonObject
from floorline_contracts.line_file import LineFile
from floorline_contracts.mqtt import JobUnit
from floorline_sim.example import example_line
from floorline_sim.line import SimMachine

PARTS_IN_A_UNIT = 24
STATUSES = {"Production": 1, "Idle": 2, "Problem": 3, "Maintenance": 4}
SCRAP_REASONS = {"jam": "Jammed", "sender-rejected": "Out of tolerance"}
STOP_REASONS = ["Breakdown", "Changeover", "No material", "No operator", "No orders", "Quality check"]
LADDER = [{"after": "1m", "role": "supervisor"}, {"after": "5m", "role": "maintenance"}]


def _line() -> LineFile:
    """The example line, with a workcenter for each machine and the demo's other settings."""
    line = example_line()
    cut, bond, inspect = line["machines"]
    for machine in cut, bond, inspect:
        machine["workcenter"] = machine["process"]
        # A cycle makes a whole order, and OEE needs the time for one part.
        machine["idealCycleSec"] = round(0.9 * machine["cycleSec"] / (2 * PARTS_IN_A_UNIT), 3)
    cut["statusKeys"] = {"running": 1, "idle": 2, "faulted": 3, "maintenance": 4}
    bond["manualRole"] = "bonder"
    inspect["bookProduction"] = True
    inspect["limits"] = {"deviationMm": {"min": Decimal("-0.5"), "max": Decimal("0.5"), "unit": "mm"}}
    inspect["rework"] = {"role": "rework-bench"}
    return LineFile.model_validate(
        line | {"scrapReasons": SCRAP_REASONS, "downtime": {"reasons": STOP_REASONS}, "ladder": LADDER}
    )


LINE = _line()

#: Accounts for a visitor to use. They have no password, and a badge works only on a tablet that she enrols.
STAFF: dict[str, JsonObject] = {
    "ana": {"roles": [LINE.roles.operator], "badge": "70010001"},
    "luis": {"roles": [LINE.roles.operator], "badge": "70010002", "language": "es"},
    "sam": {"roles": ["supervisor"], "badge": "70010003", "email": "sam@demo.example"},
    "marta": {"roles": ["maintenance"], "badge": "70010004", "email": "marta@demo.example", "language": "es"},
}


def workcenter(machine_id: str, plex_key: int) -> JsonObject:
    return {
        "siteId": LINE.site_id,
        "plexKey": plex_key,
        "plexCode": machine_id.upper(),
        "statuses": [{"name": name, "key": status_key} for name, status_key in STATUSES.items()],
        "scrapReasons": [*SCRAP_REASONS.values(), "Damaged"],
    }


WORKCENTERS = {
    machine.process: workcenter(machine.machine_id, key)
    for key, machine in enumerate(LINE.machines, start=101)
}

#: The hooks on scrap, by when they run: each script's name and source.
SCRIPTS = {
    "before": (
        "Check scrap",
        """\
function main(context) {
  const { quantity, reason, description } = context.request;
  if (quantity > 50) {
    return { veto: true, reason: "More than 50 parts is a matter for the shift lead." };
  }
  if (description || context.details.approved) return {}; // an approved write cannot be changed
  return { patch: { description: `${reason}, booked through Floorline` } };
}
""",
    ),
    "after": (
        "Tell planning of scrap",
        """\
function main(context) {
  if (context.test) return;
  console.log("Plex answered", context.result);
  email.sendWithTemplate("scrap-booked", context.request, { to: "planning@demo.example" });
}
""",
    ),
}

SCRAP_MAIL = {
    "subject": "Scrap booked on {{container}}",
    "text": "{{quantity}} scrapped from container {{container}}: {{reason}}.",
}


def order(number: int) -> JsonObject:
    """The route of the order with this number, counting from 1."""
    return {
        "key": f"demo-{number}",
        "siteId": LINE.site_id,
        "lineId": LINE.line_id,
        "stations": [*(machine.machine_id for machine in LINE.machines), LINE.roles.exit],
        "orderRef": f"SO-{1000 + number}",
        "units": [
            {"unitId": f"U{n}", "container": f"S{n:06}", "quantity": PARTS_IN_A_UNIT}
            for n in (2 * number - 1, 2 * number)
        ],
    }


def materials(machine_id: str, unit_id: str) -> list[dict[str, str]]:
    """The lots that a unit consumes. A lot's size is odd, so that some orders span two lots."""
    before = _units_before(unit_id)
    return {
        "cut-01": [{"material": "film", "lot": f"LOT-{7 + before // 9}"}],
        "bond-01": [{"material": "adhesive", "lot": f"ADH-{1 + before // 25}"}],
    }.get(machine_id, [])


def give_habits(machine: SimMachine) -> None:
    """cut-01 works in batches. bond-01 is a PLC that takes one unit at a time, and inspect-01 counts."""
    machine.materials = partial(materials, machine.spec.machine_id)
    if machine.spec.machine_id == "bond-01":
        machine.work_one_at_a_time()
        machine.send_plc_text()
    elif machine.spec.machine_id == "inspect-01":
        machine.quantity = _count
        machine.send_plc_text()


def _count(unit: JobUnit) -> Decimal | None:
    """Every fifth unit is one part short."""
    is_short = unit.quantity == PARTS_IN_A_UNIT and _units_before(unit.unit_id) % 5 == 4
    return Decimal(PARTS_IN_A_UNIT - 1) if is_short else unit.quantity


def _units_before(unit_id: str) -> int:
    digits = unit_id.removeprefix("U")
    return int(digits) - 1 if digits.isdecimal() else 0
