"""The route state machine, with units that go on further routes, are counted, or are rejected by quality."""

from collections import Counter
from contextlib import suppress

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from floorline_contracts.facts import UnitRejectChanged
from floorline_runtime.problems import Conflict
from tests.line_gateway import test_every_unit_ends_in_one_place as shift
from tests.line_gateway.test_every_unit_ends_in_one_place import ENDS, PATHS, any_of, pick


class AnyShiftWithReuse(shift.AnyShift):
    @rule(n=any_of, path=st.sampled_from([*PATHS, ["cut-01"], ["packer"]]), ends_first=st.booleans())
    def start_a_unit_again(self, n, path, ends_first):
        unit_id = pick(self.harness.unit_table, n)
        record = self.harness.unit_table[unit_id]
        if ends_first and record.status == "running":
            self.cancel_route(self.routes.index(record.route_id))
        if len(self.routes) < 6:
            with suppress(Conflict):
                self.routes.append(self.harness.start(unit_id, stations=path))

    @rule(n=any_of, quantity=st.sampled_from([0, 7, 137]))
    def finish_with_a_count(self, n, quantity):
        inside = [(cell, job, unit_id) for cell, job in self.jobs() for unit_id in job.inside]
        if chosen := pick(
            (each for each in inside if (each[1].id, each[2]) not in each[0].finished_units), n
        ):
            cell, job, unit_id = chosen
            cell.finished_units.add((job.id, unit_id))
            cell.finished(job, unit_id, "ok", quantity=quantity)

    @rule(n=any_of, rejected=st.booleans())
    def quality_changes_a_reject(self, n, rejected):
        unit_id = pick(self.harness.unit_table, n)
        event = UnitRejectChanged(company_id="company", unit_id=unit_id, rejected=rejected, by="quinn")
        self.harness.unit_table.on_reject_changed(event)
        self.harness.wait(0)

    @invariant()
    def a_unit_runs_on_the_route_of_its_record_alone(self):
        units = [
            (route.id, *each)
            for route in map(self.harness.route, self.routes)
            for each in route.units.items()
        ]
        running = [(route_id, unit_id) for route_id, unit_id, unit in units if unit.status not in ENDS]
        records = self.harness.unit_table.values()
        assert sorted(running) == sorted((r.route_id, r.unit_id) for r in records if r.status == "running")
        assert not [
            u for _, u, unit in units if unit.status == "moving" and self.harness.unit_table[u].rejected
        ]
        scrapped = Counter(unit_id for _, unit_id, unit in units if unit.status == "scrapped")
        assert scrapped == Counter(record.unit_id for record in records if record.status == "scrapped")

    def check_the_end_of(self, route, unit_id):
        if sum(unit_id in self.harness.route(each).units for each in self.routes) == 1:
            super().check_the_end_of(route, unit_id)


TestAnyShiftWithReuse = AnyShiftWithReuse.TestCase
TestAnyShiftWithReuse.settings = settings(max_examples=100, stateful_step_count=50)
