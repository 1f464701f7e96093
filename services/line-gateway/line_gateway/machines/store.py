"""Stores machines' documents."""

from itertools import islice

from floorline_contracts.base import JsonObject
from floorline_runtime.db.database import Queries, Tx
from line_gateway.domain.state.line import LineState, MachineJob
from line_gateway.domain.state.machine import Machine
from line_gateway.domain.state.route import HopUnit
from line_gateway.domain.state.versions import load_machine

_MAX_SHOWN_JOBS = 10
_MAX_SHOWN_UNITS = 24

_SAVE = """
INSERT INTO machines (line, machine_id, company_id, state, work)
SELECT line, machine_id, split_part(line, '/', 1), state, work
FROM json_to_recordset($1) AS new (line text, machine_id text, state json, work json)
ON CONFLICT (line, machine_id) DO UPDATE SET state = excluded.state, work = excluded.work
"""


async def load(db: Queries, line_key: str) -> list[Machine]:
    return list(map(load_machine, await db.values("SELECT state FROM machines WHERE line = $1", line_key)))


async def load_one(db: Queries, line_key: str, machine_id: str) -> Machine:
    query = "SELECT state FROM machines WHERE line = $1 AND machine_id = $2"
    state = await db.value(query, line_key, machine_id)
    return load_machine(state) if state else Machine(id=machine_id)


async def save(tx: Tx, changed: list[tuple[str, LineState, str]]) -> None:
    records = [
        {"line": line_key, "machine_id": name, "state": line.machines[name], "work": _work(line, name)}
        for line_key, line, name in changed
    ]
    if records:
        await tx.execute(_SAVE, records)


def _work(line: LineState, machine_id: str) -> JsonObject:
    """The machine's jobs as a `MachineWork`. They are stored with it so that the board needs no routes for
    them.
    """
    queue = line.queued_jobs[machine_id]
    return {
        "jobs": list(map(_job_view, line.active_jobs[machine_id].values())),
        "queue": list(map(_job_view, islice(queue.values(), _MAX_SHOWN_JOBS))),
        "queueLength": len(queue),
    }


def _job_view(job: MachineJob) -> JsonObject:
    route, hop = job
    return {
        "jobId": hop.job_id,
        "routeId": None if route.user_created else route.id,
        "state": hop.phase,
        "recipe": hop.recipe,
        "unitCount": len(hop.units),
        "units": [
            {"unitId": u, "state": _unit_state(hop_unit)}
            for u, hop_unit in islice(hop.units.items(), _MAX_SHOWN_UNITS)
        ],
        "since": hop.opened_at,
    }


def _unit_state(hop_unit: HopUnit) -> str:
    if hop_unit.status != "arrived":
        return "due" if hop_unit.status == "due" else "stopped"
    reached = {
        "rejected": hop_unit.rejected,
        "released": hop_unit.released,
        "finished": hop_unit.trace,
        "started": hop_unit.started,
    }
    return next((state for state, has in reached.items() if has), "arrived")
