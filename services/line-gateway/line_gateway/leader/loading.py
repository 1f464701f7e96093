"""Brings onto the floor what the rules are about to need from Postgres. Mostly that is nothing."""

from floorline_contracts import mqtt
from floorline_contracts.escalations import SYSTEM
from floorline_runtime.db.database import Queries
from line_gateway.domain import inputs
from line_gateway.domain.machines.messages import Heard
from line_gateway.domain.routes.bookings import WriteKey
from line_gateway.domain.routes.user_handoffs import Earlier
from line_gateway.domain.state.line import Floor
from line_gateway.domain.state.route import route_id_in
from line_gateway.machines import store as machines
from line_gateway.routes import store as routes


async def live_state(db: Queries, line: str, floor: Floor) -> None:
    floor.machines |= {machine.id: machine for machine in await machines.load(db, line)}
    floor.keep(*await routes.load_live(db, line))


async def for_turn(
    db: Queries, line: str, floor: Floor, given: dict[int, inputs.Input], heard: list[Heard]
) -> dict[int, list[Earlier]]:
    """Gives, for each of the users' new rows, what the machines have already said about its jobs."""
    again = [each.digest for each in heard if each.seq_used and each.digest is not None]
    floor.out.digests.update(await machines.stored_of(db, line, again))
    heard = [each for each in heard if each.digest not in floor.out.digests]
    route_ids = {_route_of(floor, each) for each in given.values()}
    route_ids |= {route_id_in(each.job_id) for each in heard if each.job_id}
    jobs = {
        (each.machine_id, each.job_id)
        for each in heard
        if each.job_id
        and not route_id_in(each.job_id)
        and (isinstance(each.message, mqtt.Finished) or (each.machine_id, each.job_id) not in floor.jobs)
    }
    earlier = {}
    for input_id, each in given.items():
        if isinstance(each, inputs.RowParked) and each.row["type"] == "handoff":
            named = [each.row["metadata"].get(field) for field in ("jobId", "senderJobId")]
            job_ids = [job_id for job_id in named if isinstance(job_id, str)]
            earlier[input_id] = await machines.events_of(db, line, job_ids)
            jobs |= {(machine_id, job_id) for machine_id in floor.specs for job_id in job_ids}
    absent = [route_id for route_id in route_ids if route_id and route_id not in floor.routes]
    found = [route for route in await routes.load(db, line, absent, jobs) if route.id not in floor.routes]
    floor.keep(*found)
    floor.out.routes |= {route.id: route for route in found}  # so that the turn's end lets go of them
    return earlier


def _route_of(floor: Floor, given: inputs.Input) -> str | None:
    match given:
        case inputs.RouteAdded() | inputs.RouteCalledOff():
            return given.route_id
        case inputs.RowEnded(type="handoff") if given.by == SYSTEM or given.by in floor.specs:
            return None  # our own ending, coming back
        case inputs.RowEnded():
            return route_id_in(given.key)
        case inputs.WriteChanged() if key := WriteKey.parse(given.write["key"]):
            return key.owner
    return None
