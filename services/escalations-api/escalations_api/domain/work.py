"""Folds the reports and corrections of a unit's work into its steps. Recalls and traces both rest on this."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from escalations_api.domain.facts import FactKind, LoggedFact
from floorline_contracts.base import JsonObject


class MaterialLot(NamedTuple):
    material: str
    lot: str


def _materials_in(fact: LoggedFact) -> list[MaterialLot]:
    return [MaterialLot(each["material"], each["lot"]) for each in fact.body.get("materials", ())]


@dataclass
class WorkState:
    """One station's work on one unit in one job, after the facts so far."""

    id: int
    origin: LoggedFact  # the report that gives the step its place and times
    by: str
    revision: int = 0
    result: str = "unknown"
    quantity: object = None
    #: What it consumed, each with the report that says where and when.
    materials: dict[MaterialLot, LoggedFact] = field(default_factory=dict)
    lots_unknown: bool = False
    operator_role: str = ""
    measurements: JsonObject = field(default_factory=dict)
    #: `rowId`, `jobId`, `process`, `recipe`, `limits`, `reportedResult` and `reason`, each from the first
    #: report that has it.
    details: JsonObject = field(default_factory=dict)
    part_basis: JsonObject | None = None  # a `PartBasis`, if its machine's report gave one
    withdrawn: bool = False
    reject_cleared: bool = False  # by quality, or by a pass after rework
    #: Each correction, with the values that it replaced.
    corrections: list[tuple[LoggedFact, JsonObject]] = field(default_factory=list)
    #: Every lot that it has had, also those that were corrected away.
    lots_ever: set[str] = field(default_factory=set)
    _reported: set[Hashable] = field(default_factory=set)

    @property
    def rejects(self) -> bool:
        return self.result == "reject" and not (self.withdrawn or self.reject_cleared)

    @property
    def in_doubt(self) -> bool:
        return self.lots_unknown and not self.withdrawn

    @property
    def consumed(self) -> dict[MaterialLot, LoggedFact]:
        return {} if self.withdrawn else self.materials

    def values(self) -> JsonObject:
        """What a correction can change."""
        return {
            "result": self.result,
            "quantity": self.quantity,
            "materials": [used._asdict() for used in self.materials],
            "lotsUnknown": self.lots_unknown,
        }

    def apply(self, fact: LoggedFact) -> None:
        self.revision += 1
        if fact.kind == FactKind.WORKED:
            self._report(fact)
        else:
            self.corrections.append((fact, self.values()))
            self._correct(fact)
        self.lots_ever.update(used.lot for used in self.materials)

    def _is_new(self, *claim: Hashable) -> bool:
        is_new = claim not in self._reported
        self._reported.add(claim)
        return is_new

    def _report(self, fact: LoggedFact) -> None:
        """A report adds only what no earlier one said, so that a copy of one cannot undo a correction."""
        body, by_the_machine = fact.body, fact.by == fact.station
        named = _materials_in(fact)
        added = [used for used in named if self._is_new("material", used)]
        doubts = bool(body.get("lotsUnknown")) and self._is_new("doubt", body["result"], *named)
        # line-gateway sends no copies, and stops the unit for each reject that it sends.
        rejects = body["result"] == "reject" and (self._is_new("reject") or "rowId" not in body)
        if self.withdrawn and (added or doubts or rejects):
            self.withdrawn, self.materials, self.lots_unknown = False, {}, False
            self.result = body["result"]

        self.materials |= dict.fromkeys(added, fact)
        if doubts:
            self.lots_unknown, self.operator_role = True, body["operatorRole"]
        elif not body.get("lotsUnknown") and (added or by_the_machine):
            # A person who accepts an unknown result says nothing about the lots by that.
            self.lots_unknown = False

        if self.result == "unknown" and body["result"] != "unknown":
            self.result, self.by = body["result"], fact.by
            self.origin = fact if by_the_machine else self.origin
        if rejects:
            self.result, self.reject_cleared = "reject", False
        if "quantity" in body and self._is_new("quantity", body["quantity"]):
            self.quantity = body["quantity"]
        if self.part_basis is None:
            self.part_basis = body.get("parts")
        self.measurements |= body.get("measurements", {})
        for name in ("rowId", "jobId", "process", "recipe", "limits", "reportedResult", "reason"):
            if name in body:
                self.details.setdefault(name, body[name])

    def _correct(self, fact: LoggedFact) -> None:
        body = fact.body
        if fact.kind == FactKind.WITHDRAWN:
            self.withdrawn = True
            return
        if fact.kind == FactKind.CORRECTED:
            self.withdrawn = False
        if body.get("result", self.result) != self.result:
            self.result, self.reject_cleared = body["result"], False
        self.quantity = body.get("quantity", self.quantity)
        if "materials" in body:
            kept = self.materials if fact.kind == FactKind.LOTS_GIVEN else {}
            given = {used: self.materials.get(used, self.origin) for used in _materials_in(fact)}
            self.materials, self.lots_unknown = kept | given, False


def work_steps(facts: Iterable[LoggedFact]) -> dict[int, WorkState]:
    """By id. The facts must be in the log's order, and may be of several units."""
    steps: dict[int, WorkState] = {}
    for fact in facts:
        if fact.step_id is not None:
            if fact.step_id not in steps:
                steps[fact.step_id] = WorkState(fact.step_id, fact, fact.by)
            steps[fact.step_id].apply(fact)
        elif fact.kind == FactKind.REJECT_CLEARED:
            for step in steps.values():
                step.reject_cleared |= step.origin.unit_id == fact.unit_id
        elif fact.kind == FactKind.REWORKED:
            for step in steps.values():
                if step.origin.unit_id == fact.unit_id and step.details.get("jobId") in fact.body["jobIds"]:
                    step.reject_cleared = True
    return steps
