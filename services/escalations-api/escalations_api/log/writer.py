"""The one way into the production log. It keeps the derived tables in step, in the same transaction.

A new kind of fact is a subclass of `floorline_contracts.facts.Fact`, or a `LoggedFact` that is passed to
`append`. If a report needs it by something other than its unit, add a projection or a partial index.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence

from escalations_api.domain import escalation_facts, stop_reasons, unknown_lots
from escalations_api.domain.commands import EscalationChange
from escalations_api.domain.escalation import StoredEscalation
from escalations_api.domain.facts import FactKind, LoggedFact, from_event
from escalations_api.domain.machine_facts import LoggedMachineFact, MachineFactKind, counted_parts
from escalations_api.log import container_levels, machines, names, parts, places, rejects, stops, store, work
from escalations_api.log.coverage import HoldCoverage
from escalations_api.log.doubts import LotQuestions, facts_of_answer
from floorline_contracts.bus import Event
from floorline_contracts.facts import ContainerLevel, Fact, LineObserved, MachineFact
from floorline_contracts.lines import UnitMoved
from floorline_runtime.alerts import Alerts
from floorline_runtime.bus.events import Events
from floorline_runtime.db.database import Tx

#: For each kind, what updates the table that is derived from such facts. Work steps are in work.py.
_PROJECTIONS: dict[str, Callable[[Tx, Sequence[LoggedFact]], Awaitable[None]]] = {
    FactKind.NAMED: names.record,
}


class ProductionLog:
    def __init__(self, events: Events, alerts: Alerts) -> None:
        self._events = events
        self._questions = LotQuestions(alerts)
        self.coverage = HoldCoverage(events)

    async def append(
        self, tx: Tx, facts: Sequence[LoggedFact], may_reject: Sequence[LoggedFact] = ()
    ) -> None:
        """line-gateway is told if those of the facts in `may_reject` change whether a unit is rejected."""
        if not facts:
            return
        rejected_before = await rejects.lock_and_read(tx, may_reject)
        of_steps = [fact for fact in facts if fact.step_id is not None]
        revised_ids = await work.lock_steps(tx, of_steps)
        await store.insert(tx, facts)
        for kind, project in _PROJECTIONS.items():
            if of_kind := [fact for fact in facts if fact.kind == kind]:
                await project(tx, of_kind)
        await self._questions.update(tx, await work.project(tx, of_steps, revised_ids))
        await self._events.add(tx, *await rejects.changes_since(tx, rejected_before, may_reject))
        await self.coverage.follow_facts(tx, facts)

    async def append_for_machines(self, tx: Tx, facts: Sequence[LoggedMachineFact]) -> None:
        if facts:
            await store.insert(tx, facts)
            await parts.add(
                tx, [counted_parts(each) for each in facts if each.kind == MachineFactKind.COUNTED]
            )
            await machines.record(tx, [each for each in facts if each.kind != MachineFactKind.COUNTED])

    async def record_moves(self, tx: Tx, events: list[UnitMoved]) -> None:
        await places.record(tx, events)
        await self.coverage.follow_moves(tx, events)

    async def record_events(self, tx: Tx, events: Sequence[Event]) -> None:
        """Takes every kind of event on the topics of facts, so that a mixed batch is written in one pass."""
        of_machines = [LoggedMachineFact.from_event(each) for each in events if isinstance(each, MachineFact)]
        await self.append_for_machines(tx, of_machines)
        await machines.record_observations(tx, [each for each in events if isinstance(each, LineObserved)])
        if levels := [each for each in events if isinstance(each, ContainerLevel)]:
            await container_levels.record(tx, levels)
        facts = [from_event(event) for event in events if isinstance(event, Fact)]
        await self.append(tx, facts, may_reject=[fact for fact in facts if rejects.ends_rework(fact)])

    async def record_changes(
        self, tx: Tx, stored: Mapping[str, StoredEscalation], changes: Sequence[EscalationChange]
    ) -> None:
        """Logs what was done to escalations. `stored` has each as it was before the changes."""
        facts, may_reject = list(escalation_facts.escalation_facts(stored, changes)), []
        for change in changes:
            for entry in change.trace:
                facts.append(escalation_facts.work_fact(change, entry))
                if escalation_facts.is_unseen_reject(change, entry):
                    may_reject.append(facts[-1])
            if change.action == "resolved" and change.by_user and unknown_lots.is_question(change.escalation):
                facts += await facts_of_answer(tx, change)
        await self.append_for_machines(tx, list(filter(None, map(stop_reasons.answer_in, changes))))
        await self.append(tx, facts, may_reject)
        await stops.record(tx, changes)
