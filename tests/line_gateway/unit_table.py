"""The `units` table in memory, for the harness. It runs the real rules on the records."""

from collections import deque

from line_gateway.domain import units
from line_gateway.routes.models import NewRoute
from line_gateway.routes.planning import plan_route
from line_gateway.units.availability import require_available

LINE_KEY = "company/site-1/line-1"


class UnitTable(dict):
    def __init__(self):
        self.queued = deque()  # inputs that the leader has not applied yet
        self.paused = False

    def __missing__(self, unit_id):
        return self.setdefault(unit_id, units.UnitRecord(company_id="company", unit_id=unit_id))

    def start(self, file, request):
        route = plan_route(file, NewRoute.model_validate(request), self)
        require_available((self[unit_id] for unit_id in route.units), {})
        for unit_id, unit in route.units.items():
            units.start(self[unit_id], LINE_KEY, route.id, unit)
        return route

    def commit(self, line, changes):
        """Returns the events that are stored."""
        for claim in changes.claims:
            self.queued += units.on_claim(self[claim.unit_id], LINE_KEY, claim)
        kept, queued = units.apply_turn(LINE_KEY, line, changes.events, self)
        self.queued += queued
        return kept

    def on_write(self, write):
        if units.ends_production(write):
            self.queued += units.on_production_ended(self[write.unit_id], write)

    def on_reject_changed(self, event):
        self.queued += units.on_reject_changed(self[event.unit_id], event)

    def decide(self, unit_id, decision):
        units.on_hold_decided(self[unit_id], decision)
        return self[unit_id]

    def deliver(self, apply_input):
        if self.paused:
            return
        self.paused = True  # each input is a turn, which ends by calling this again
        while self.queued:
            apply_input(self.queued.popleft()[1])
        self.paused = False
