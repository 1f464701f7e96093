from itertools import islice

import msgspec

from floorline_contracts import mqtt
from floorline_contracts.base import JsonObject
from floorline_runtime.db.database import Queries, Tx
from line_gateway.domain.routes.job_events import JobEvent
from line_gateway.domain.routes.user_handoffs import Earlier
from line_gateway.domain.state.line import Floor, Job, Logged
from line_gateway.domain.state.machine import Machine
from line_gateway.domain.state.route import Part

_SHOWN_JOBS = 10
_SHOWN_UNITS = 24

_SAVE = """
INSERT INTO machines (line, machine_id, company_id, state, work)
SELECT line, machine_id, split_part(line, '/', 1), state, work
FROM json_to_recordset($1) AS given (line text, machine_id text, state json, work json)
ON CONFLICT (line, machine_id) DO UPDATE SET state = excluded.state, work = excluded.work
"""

_LOG = """
INSERT INTO messages (company_id, line, machine_id, channel, payload, job_id, refusal, correlation_id, digest)
SELECT split_part(line, '/', 1), *
FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::bigint[])
    AS given (line, machine_id, channel, payload, job_id, refusal, correlation_id, digest)
"""


async def load(db: Queries, line: str) -> list[Machine]:
    return msgspec.convert(await db.values("SELECT state FROM machines WHERE line = $1", line), list[Machine])


async def save(tx: Tx, changed: list[tuple[str, Floor, str]]) -> None:
    records = [
        {"line": line, "machine_id": name, "state": floor.machines[name], "work": _work(floor, name)}
        for line, floor, name in changed
    ]
    if records:
        await tx.execute(_SAVE, records)


async def log(tx: Tx, messages: list[tuple[str, Logged]]) -> None:
    if messages:
        await tx.execute(_LOG, *zip(*((line, *message) for line, message in messages), strict=True))


async def clear_refusals(tx: Tx, message_ids: list[int]) -> None:
    if message_ids:
        await tx.execute("UPDATE messages SET refusal = NULL WHERE id = ANY($1)", message_ids)


async def stored_of(db: Queries, line: str, digests: list[int]) -> list[int]:
    query = "SELECT digest FROM messages WHERE digest = ANY($2) AND line = $1"
    return await db.values(query, line, digests) if digests else []


async def events_of(db: Queries, line: str, job_ids: list[str]) -> list[Earlier]:
    rows = await db.rows(
        "SELECT * FROM messages WHERE job_id = ANY($2) AND line = $1 AND channel = 'events' ORDER BY id",
        line,
        job_ids,
    )
    return [
        Earlier(row["id"], row["machine_id"], event, row["refusal"] is not None)
        for row in rows
        if isinstance(event := mqtt.decode(mqtt.EVENT, row["payload"].encode()), JobEvent)
    ]


def _work(floor: Floor, machine_id: str) -> JsonObject:
    queue = floor.queues[machine_id]
    return {
        "jobs": list(map(_shown, floor.places[machine_id].values())),
        "queue": list(map(_shown, islice(queue.values(), _SHOWN_JOBS))),
        "queueLength": len(queue),
    }


def _shown(job: Job) -> JsonObject:
    route, hop = job
    return {
        "jobId": hop.job_id,
        "routeId": None if route.custom else route.id,
        "state": hop.phase,
        "recipe": hop.recipe,
        "unitCount": len(hop.parts),
        "units": [
            {"unitId": u, "state": _state_of(part)} for u, part in islice(hop.parts.items(), _SHOWN_UNITS)
        ],
        "since": hop.opened_at,
    }


def _state_of(part: Part) -> str:
    if part.fate != "arrived":
        return "due" if part.fate == "due" else "stopped"
    reached = {
        "rejected": part.rejected,
        "released": part.released,
        "finished": part.trace,
        "started": part.started,
    }
    return next((state for state, has in reached.items() if has), "arrived")
