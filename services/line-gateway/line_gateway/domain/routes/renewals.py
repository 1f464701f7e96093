"""Restarts timeouts when a machine reports progress, so that a long job times out only once it stalls."""

from floorline_contracts.base import duration
from floorline_contracts.escalations import AmendEscalation, ClaimEscalation
from line_gateway.domain import machine_alerts
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.route import Hop, Route

#: Each renewal is stored with the escalation and sent to tablets, so their number is limited.
MAX_RENEWALS_PER_TIMEOUT = 20


def on_progress(line: LineState, route: Route, hop: Hop) -> None:
    """Renews a job that has had an event, the jobs behind it in its machine, and those that it sends to."""
    if hop.result_deadline and not route.user_created:
        hop.result_deadline = line.now + duration(line.file.hop_timeout)
    own = line.active_jobs[hop.station]
    jobs = [job for job in own.values() if job.hop.opened_at >= hop.opened_at] if hop.job_id in own else []
    for next_station in route.stations[hop.step + 1 : hop.step + 2]:
        receivers = line.active_jobs[next_station].values()
        jobs += [job for job in receivers if job.route is route and job.hop.sender == hop.index]
    for job in jobs:
        _renew(line, job.route, job.hop)
    for machine in [line.machines[station] for station in {job.hop.station for job in jobs}]:
        if machine.queue_stalled_since:
            machine.queue_stalled_since = line.now
            machine_alerts.mark_recovered(line, machine, machine_alerts.STALLED)
            line.changes.machines.add(machine.id)


def _renew(line: LineState, route: Route, hop: Hop) -> None:
    interval = duration(line.file.hop_timeout) / MAX_RENEWALS_PER_TIMEOUT
    if not hop.escalation_open or line.now < (hop.renewed_at or hop.opened_at) + interval:
        return
    hop.renewed_at = line.now
    line.changes.routes[route.id] = route
    if not route.user_created:  # a user's escalation keeps its own timeout
        line.emit(
            AmendEscalation, route.correlation_id, key=hop.escalation_key, timeout=line.file.hop_timeout
        )
    if hop.phase == "accepted":
        claim(line, route, hop)


def claim(line: LineState, route: Route, hop: Hop) -> None:
    """Claims the hop's escalation in its machine's name, for `hopTimeout`."""
    line.emit(
        ClaimEscalation,
        route.correlation_id,
        key=hop.escalation_key,
        by=hop.station,
        role=hop.role,
        duration=line.file.hop_timeout,
    )
