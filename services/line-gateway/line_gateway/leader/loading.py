"""Loads from Postgres the state that the rules need, since they cannot do I/O themselves."""

from typing import NamedTuple

from floorline_contracts import mqtt
from floorline_contracts.escalations import SYSTEM
from floorline_contracts.facets import EscalationType, Facet
from floorline_contracts.keys import WriteKey, route_id_in
from floorline_runtime.db.database import Queries
from line_gateway import input_queue
from line_gateway.domain import inputs
from line_gateway.domain.machines.messages import IncomingMessage
from line_gateway.domain.routes.user_handoffs import StoredJobEvent
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.route import Route
from line_gateway.machines import message_log
from line_gateway.machines import store as machines
from line_gateway.routes import store as routes
from line_gateway.units import store as units


class PendingInputs(NamedTuple):
    by_id: dict[int, inputs.LineInput]
    added_routes: list[Route]  # those that the inputs announce


async def load_inputs(db: Queries, line_keys: list[str | None]) -> list[PendingInputs]:
    """Loads the inputs of the lines that begin a turn together. None stands for a line that has none."""
    wanted = list(filter(None, line_keys))
    pending = await input_queue.read_pending(db, wanted) if wanted else {}
    added = {
        each.route_id: line_key
        for line_key, by_id in pending.items()
        for each in by_id.values()
        if isinstance(each, inputs.RouteAdded)
    }
    loaded = {line_key: PendingInputs(by_id, []) for line_key, by_id in pending.items()}
    for route in await routes.load_by_ids(db, list(added)):
        loaded[added[route.id]].added_routes.append(route)
    return [loaded[line_key] if line_key else PendingInputs({}, []) for line_key in line_keys]


def add_loaded_routes(line: LineState, loaded: list[Route]) -> None:
    """Adds those that memory lacks, as changed, so that `finish_turn` removes any that is not live again."""
    if absent := [route for route in loaded if route.id not in line.routes]:
        line.add_routes(*absent)
        line.changes.routes |= {route.id: route for route in absent}


async def load_line_state(db: Queries, line_key: str, line: LineState) -> None:
    """Loads the line's machines and live routes."""
    line.machines |= {machine.id: machine for machine in await machines.load(db, line_key)}
    line.add_routes(*await routes.load_live(db, line_key))


async def load_for_turn(
    db: Queries,
    line_key: str,
    line: LineState,
    pending: dict[int, inputs.LineInput],
    incoming: list[IncomingMessage],
) -> dict[int, list[StoredJobEvent]]:
    """Loads the digests and the routes that a turn needs and memory lacks. Usually there are none.

    Returns, by input id, the logged events about the jobs that each new user-created handoff names.
    """
    if not (pending or incoming):
        return {}
    maybe_repeated = [each.digest for each in incoming if each.seq_used and each.digest is not None]
    line.changes.digests.update(await message_log.known_digests(db, line_key, maybe_repeated))
    incoming = [each for each in incoming if each.digest not in line.changes.digests]
    presented = {each.message.unit_id for each in incoming if isinstance(each.message, mqtt.Presented)}
    line.changes.presented_units = await units.rejected_or_scrapped(db, line.company_id, presented)
    route_ids = {_route_of(line, each) for each in pending.values()}
    route_ids |= {
        decided.route_id
        for each in pending.values()
        if isinstance(each, inputs.HoldChanged | inputs.HoldDecided)
        for decided in each.decisions
    }
    jobs = set()
    for received in incoming:
        if not (job_id := received.job_id):
            continue
        if route_id := route_id_in(job_id):
            route_ids.add(route_id)
        elif isinstance(received.message, mqtt.Finished) or (received.machine_id, job_id) not in line.jobs:
            jobs.add((received.machine_id, job_id))
    stored_events = {}
    for input_id, each in pending.items():
        if (
            isinstance(each, inputs.UserEscalationCreated)
            and each.escalation["type"] == EscalationType.HANDOFF
        ):
            named = [each.escalation["metadata"].get(field) for field in (Facet.JOB_ID, Facet.SENDER_JOB_ID)]
            job_ids = [job_id for job_id in named if isinstance(job_id, str)]
            stored_events[input_id] = await message_log.job_events(db, line_key, job_ids)
            jobs |= {(machine_id, job_id) for machine_id in line.specs for job_id in job_ids}
    absent = [route_id for route_id in route_ids if route_id and route_id not in line.routes]
    add_loaded_routes(line, await routes.load(db, line_key, absent, jobs))
    return stored_events


def _route_of(line: LineState, line_input: inputs.LineInput) -> str | None:
    """The id of the route that an input needs in memory, if any."""
    match line_input:
        case inputs.RouteAdded() | inputs.RouteCancelRequested():
            return line_input.route_id
        case inputs.EscalationEnded(type=EscalationType.HANDOFF) if (
            line_input.by == SYSTEM or line_input.by in line.specs
        ):
            return None  # the gateway ended it itself
        case inputs.EscalationEnded():
            return route_id_in(line_input.key)
        case inputs.WriteChanged() if key := WriteKey.parse(line_input.write["key"]):
            return key.owner
        case _ if isinstance(line_input, inputs.UnitInput):
            return line_input.route_id
    return None
