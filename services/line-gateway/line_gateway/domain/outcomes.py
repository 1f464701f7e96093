"""Reports what became of people's answers, so that a page can tell saved from carried out."""

from floorline_contracts.escalations import AnswerOutcome, ReportOutcome
from line_gateway.domain import inputs
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.route import Route


def report(line: LineState, line_input: object, outcome: AnswerOutcome) -> None:
    """Does nothing unless the input is an answer that awaits its outcome, and that is known."""
    match line_input:
        case (
            inputs.EscalationEnded(key=key, awaits_outcome=True)
            | inputs.MachineAlertEnded(answer_key=str(key))
        ) if outcome != "saved":
            line.emit(ReportOutcome, key=key, carried_out=outcome == "carried-out")


def report_retries(line: LineState, route: Route) -> None:
    """A retry is carried out once the machine has its job, and is not if the job is given up before that."""
    changed = route.index.unsaved
    for index in sorted({*changed.hops, *(index for index, _ in changed.hop_units)}):
        hop = route.hops[index]
        if not hop.retry_key:
            continue
        taken = hop.phase == "accepted" or any(unit.seen for unit in hop.units.values())
        if taken or not hop.unit_sets.due:
            line.emit(ReportOutcome, route.correlation_id, key=hop.retry_key, carried_out=taken)
            hop.retry_key = None
