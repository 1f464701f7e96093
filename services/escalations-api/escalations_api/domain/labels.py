"""Works out what a container's label says of its contents, from the container's facts."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from barcode import Code128

from escalations_api.domain.facts import FactKind, LoggedFact
from escalations_api.domain.holds import awaiting_rework
from escalations_api.domain.work import WorkState, work_steps


class Contents(NamedTuple):
    filled: WorkState  # the step in which a machine counted parts into it
    quantity: object  # by the latest step that counted them
    filled_at: datetime
    rejected: bool


def contents_of(facts: Sequence[LoggedFact]) -> Contents | None:
    """None if the unit is not a container that a machine filled."""
    steps = work_steps(facts).values()
    if not (filled := next((step for step in steps if step.origin.body.get("counted")), None)):
        return None
    counts = [step.quantity for step in steps if step.quantity is not None and not step.withdrawn]
    # A report with no quantity only adds the lots of parts that were reported after it closed.
    reported_at = [
        fact.occurred_at
        for fact in facts
        if (fact.step_id, fact.kind) == (filled.id, FactKind.WORKED) and "quantity" in fact.body
    ]
    return Contents(
        filled=filled,
        quantity=counts[-1] if counts else filled.quantity,
        filled_at=max(reported_at, default=filled.origin.occurred_at),
        rejected=any(step.rejects for step in steps) or bool(awaiting_rework(facts)),
    )


def barcode_of(container_id: str) -> str:
    """Code 128, as its modules from left to right: 1 is a bar and 0 a space."""
    modules: str = Code128(container_id).build()[0]
    return modules
