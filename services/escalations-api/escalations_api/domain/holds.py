"""The rules of quality holds that need no storage."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from escalations_api.domain.facts import FactKind, LoggedFact
from escalations_api.domain.work import work_steps
from floorline_contracts.base import Model
from floorline_contracts.escalations import NewEscalation
from floorline_contracts.facets import EscalationType, Facet
from floorline_contracts.holds import ENFORCERS, ReleaseDecision
from floorline_contracts.phrases import name_list, phrase, plural_phrase
from floorline_runtime.problems import Conflict

_MAX_UNITS_IN_TEXT = 10


class HoldRef(Model):
    id: str
    reason: str


class StoredHold(HoldRef):
    company_id: str
    request_digest: str
    lot: str | None
    by: str
    site_id: str | None
    line_id: str | None
    created_at: datetime
    revision: int
    applied: dict[str, int]
    confirmed_revision: int
    ended_at: datetime | None
    ended_by: str | None
    decision: ReleaseDecision | None
    note: str | None

    @property
    def applied_revision(self) -> int:
        """The latest that every enforcer has applied."""
        return min(self.applied.get(service, 0) for service in ENFORCERS)

    @property
    def waiting_for(self) -> list[str]:
        if self.confirmed_revision >= self.revision:
            return []
        behind: list[str] = [each for each in ENFORCERS if self.applied.get(each, 0) < self.revision]
        return behind or ["production-log"]


def hold_fact(
    hold: StoredHold, kind: FactKind, unit_id: str, by: str, at: datetime, **body: str
) -> LoggedFact:
    return LoggedFact(
        kind=kind,
        company_id=hold.company_id,
        unit_id=unit_id,
        site_id=None,
        line_id=None,
        station=None,
        by=by,
        correlation_id=hold.id,
        occurred_at=at,
        recorded_at=at,
        body={"holdId": hold.id, "reason": hold.reason, **body},
    )


def passes_hold_on(
    decision: ReleaseDecision | None,
    released_at: datetime,
    applied_at: datetime | None,
    occurred_at: datetime,
    recorded_at: datetime,
) -> bool:
    """Whether a hold on a part covers the unit that consumed it. The first three describe the part's release.

    After a release for use or rework, that depends on whether it was consumed before. It counts as before
    until line-gateway has applied the release, since line-gateway holds such a consumer by itself.
    """
    if decision in (None, "scrap") or applied_at is None:
        return True
    return occurred_at <= released_at or recorded_at <= applied_at


def not_in_force_alert(hold: StoredHold, role: str) -> NewEscalation:
    subject = phrase("the lot {lot}", lot=hold.lot) if hold.lot else phrase("some units")
    place = {Facet.SITE_ID.value: hold.site_id, Facet.LINE_ID.value: hold.line_id}
    return NewEscalation(
        role=role,
        type=EscalationType.HOLD_NOT_IN_FORCE,
        priority=1,
        description=phrase(
            "{by}'s hold on {subject_phrase} ({reason_text}) is stored, but is not in force, so its units "
            "may still move. Stop them by hand. It waits for {services_code}: an admin can see why with "
            "`floorline status`.",
            by=hold.by,
            subject_phrase=subject,
            reason_text=hold.reason[:200],
            services_code=", ".join(hold.waiting_for),
        ),
        metadata={name: value for name, value in place.items() if value} | {"holdId": hold.id},
    )


def listed(names: Collection[str]) -> str:
    """For a message: the first few, and how many more there are."""
    return name_list(sorted(names), _MAX_UNITS_IN_TEXT)


def held_refusal(held: Mapping[str, Sequence[HoldRef]]) -> Conflict:
    reasons = dict.fromkeys(hold.reason for holds in held.values() for hold in holds)
    refusal = plural_phrase(
        "Quality has put {units_list} on hold ({reasons_text}). Set it aside, and answer for any other"
        " units alone.",
        "Quality has put {units_list} on hold ({reasons_text}). Set them aside, and answer for any other"
        " units alone.",
        len(held),
        units_list=listed(held),
        reasons_text="; ".join(list(reasons)[:3]),
    )
    return Conflict(
        refusal,
        code="unit-not-available",
    )


def awaiting_rework(facts: Sequence[LoggedFact]) -> dict[str, LoggedFact]:
    """The units that a hold released for rework and that have not passed or been cleared since.

    Each has the fact of its release. The facts must be in the log's order, and may be of several units.
    A unit passes at a machine, or at a station that had worked it before: the rework itself is not a test.
    Nor is a job that it was given before its release, which a machine may finish afterwards.
    """
    if not any(fact.kind == FactKind.HOLD_RELEASED for fact in facts):
        return {}
    steps, seen_steps = work_steps(facts), set[int]()
    stations: dict[str, set[str | None]] = defaultdict(set)
    jobs: dict[str, set[str]] = defaultdict(set)
    earlier_jobs: dict[str, set[str]] = {}
    awaiting: dict[str, LoggedFact] = {}
    for fact in facts:
        unit_id = fact.unit_id
        if fact.kind == FactKind.HOLD_RELEASED and fact.body["decision"] == "rework":
            awaiting[unit_id], earlier_jobs[unit_id] = fact, set(jobs[unit_id])
        elif fact.kind == FactKind.ESCALATION and (job_id := fact.body.get("jobId")):
            jobs[unit_id].add(job_id)
        elif fact.kind in (FactKind.REJECT_CLEARED, FactKind.REWORKED):
            awaiting.pop(unit_id, None)
        elif fact.kind == FactKind.HELD:
            if unit_id in awaiting and awaiting[unit_id].body["holdId"] == fact.body["holdId"]:
                del awaiting[unit_id]  # the hold's next release decides anew
        elif fact.step_id is not None and fact.step_id not in seen_steps:
            seen_steps.add(fact.step_id)
            step = steps[fact.step_id]
            if unit_id not in awaiting:
                stations[unit_id].add(fact.station)
            elif (
                (step.result, step.withdrawn) == ("ok", False)
                and (step.by == fact.station or fact.station in stations[unit_id])
                and fact.occurred_at >= awaiting[unit_id].occurred_at
                and fact.body.get("jobId") not in earlier_jobs[unit_id]
            ):
                del awaiting[unit_id]
    return awaiting
