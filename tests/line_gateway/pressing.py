"""A line with machines that only report, and a harness that plays them."""

from floorline_contracts.facts import UnitWorked
from floorline_contracts.writes import SubmitWrite
from line_gateway.domain import inputs
from line_gateway.domain.state.output import Order
from tests.line_gateway.harness import LineHarness
from tests.line_gateway.lines import line

PRESS = {
    "machineId": "press-01",
    "process": "stamp",
    "containerSize": 200,
    "idealCycleSec": 1,
    "workcenter": "PRESS",
    "bookProduction": True,
}


def press_line(**changes):
    file = line()
    return file | {"machines": [PRESS | changes, *file["machines"]]}


class Press(LineHarness):
    def __init__(self, **changes):
        super().__init__(press_line(**changes))
        self.wait(0.25)  # so that no time is in whole seconds

    @property
    def output(self):
        return self.line.machines["press-01"].output

    @property
    def filling(self):
        return self.output.container and self.output.container.quantity

    def count(self, good, reject=None, *, after=1, **fields):
        self.wait(after)
        self.send_event("press-01", "counted", good=good, reject=reject, **fields)

    def make(self, unit_id, result="ok", **fields):
        self.send_event("press-01", "made", unitId=unit_id, result=result, **fields)

    def later(self, event, **fields):
        """An event that happens in a second, for the test to `deliver`."""
        self.wait(1)
        return self.next_event("press-01", event, **fields)

    def deliver(self, *events):
        for event in events:
            self.publish("press-01", "events", event)

    def coil(self, lot):
        self.wait(1)
        self.load("press-01", "steel", lot)

    def order(self, order_ref, **fields):
        self.wait(1)
        order = Order(order_ref=order_ref, **fields) if order_ref else None
        self.apply_input(inputs.OrderChanged("press-01", order, self.now, "ana"))

    def close(self, unit_id=None):
        unit_id = unit_id or self.output.container.unit_id
        self.apply_input(inputs.ContainerCloseRequested("press-01", unit_id, self.now))

    def booked(self, kind="production"):
        return [write.request["quantity"] for write in self.emitted(SubmitWrite) if write.kind == kind]

    def logged_units(self):
        """The last logged work of each unit of the press, oldest unit first."""
        return {fact.unit_id: fact.work for fact in self.emitted(UnitWorked) if fact.by == "press-01"}

    def lots(self):
        return [[used.lot for used in work.materials] for work in self.logged_units().values()]

    def route_of(self, unit_id):
        return self.route(self.unit_table[unit_id].route_id)

    def status(self, unit_id):
        return self.route_of(unit_id).units[unit_id].status

    def alarms(self):
        return [each.subtype for each in self.find_all("line-alarm")]

    def wait(self, seconds):
        """The machines keep talking meanwhile."""
        for machine in self.line.machines.values():
            machine.last_seen_at = None
        super().wait(seconds)
