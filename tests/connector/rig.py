"""Runs the connector's rules in memory. The test plays the clock, the PLC and the gateway."""

from floorline_connector.domain import events, rules
from floorline_connector.domain.poll import Poll
from floorline_connector.domain.state import MachineState
from floorline_connector.readings import Reading, TagFailure
from floorline_contracts.line_file import MachineSpec
from floorline_contracts.mqtt import UnitVerdict
from floorline_contracts.source_tags import Handshake

MISSING = TagFailure("not-found", "The PLC has no such tag.")
HANDSHAKE = {field.alias: {"address": field.alias} for field in Handshake.model_fields.values()}


def machine_spec(tags, **fields):
    source = {"url": "logix://plc/0", "tags": tags}
    return MachineSpec.model_validate({"machineId": "press-1", "process": "stamp", "source": source} | fields)


class Rig:
    """`values` are the PLC's tags by name. `events` and `stored` are what has reached the disk."""

    def __init__(self, spec, *, counter_type="uint16", **values):
        self.spec, self.counter_type = spec, counter_type
        self.values = dict.fromkeys(spec.source.named_tags(), 0) | values
        self.state = self.stored = MachineState()
        self.now = 0.0
        self.events = []

    def poll(
        self, after=0.5, *, down=False, age=0.0, verdict=None, acknowledged=(), spool_full=False, **values
    ):
        self.values |= values
        self.now += after
        readings = {
            name: value if value is MISSING else Reading(value, self.counter_type, str(value), age)
            for name in ({} if down else self.spec.source.named_tags())
            for value in [self.values[name]]
        }
        poll = Poll(
            self.now,
            self.now,
            readings,
            failure="No answer." if down else None,
            verdict=verdict,
            acknowledged=acknowledged,
            spool_full=spool_full,
        )
        outcome = rules.apply_poll(self.state, self.spec, poll)
        self.state = outcome.state
        if outcome.events or outcome.must_save:
            self.stored = outcome.state
            self.events += outcome.events
        return outcome

    def kill(self, *, was_served=True):
        self.state = rules.resume(self.stored, was_served=was_served)

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def settle(self):
        """Polls until nothing is held back. Returns the last total of good parts that was reported."""
        self.poll(3)
        self.poll(31)
        return self.of(events.Counted)[-1].good if self.of(events.Counted) else 0

    @property
    def incidents(self):
        return [each.text for each in self.of(events.AlarmRaised) if each.alarm_id.startswith("incident")]

    @property
    def modes(self):
        return [(each.mode, each.reason) for each in self.of(events.ModeChanged)]


class Station(Rig):
    """A machine with a handshake. Each question gets `verdict`, and each write takes if it is `writable`."""

    def __init__(self):
        super().__init__(
            machine_spec({"handshake": HANDSHAKE, "measurements": {"leak": {"address": "Leak"}}})
        )
        self.writes, self.verdict, self.writable = [], "go", True
        self._answered = 0

    def __getitem__(self, name):
        return self.values[f"handshake.{name}"]

    def set(self, **values):
        self.values |= {f"handshake.{name}": value for name, value in values.items()}

    def step(self, after=0.1):
        questions, verdict = self.of(events.UnitPresented), None
        if self.verdict and len(questions) > self._answered:
            self._answered, last = len(questions), questions[-1]
            job_id = "job" if self.verdict == "go" else None
            verdict = UnitVerdict(**vars(last), verdict=self.verdict, job_id=job_id)
        if write := self.poll(after, verdict=verdict).write:
            self.writes.append((write.tag.removeprefix("handshake."), write.value))
            self.values |= {write.tag: write.value} if self.writable else {}
        return write

    def run(self, steps=8, after=0.1, **values):
        self.set(**values)
        for _ in range(steps):
            self.step(after)

    @property
    def unit_events(self):
        return self.of(events.UnitAdmitted | events.UnitFinished | events.UnitLeft)
