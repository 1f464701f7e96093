"""The two endpoints that connectors call.

They lie outside /api/, because a connector's token is no account's and must open nothing else.
"""

import hashlib
from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Depends, Header

from floorline_contracts import connector_link
from floorline_contracts.connector_link import (
    SetupAnswer,
    SyncRequest,
    SyncResponse,
)
from floorline_contracts.exact_json import dumps
from floorline_runtime.http.routing import api_router
from floorline_runtime.problems import Conflict
from floorline_runtime.runtime import Runtime
from line_gateway.settings import GatewaySettings
from line_gateway.sources import claims, connectors
from line_gateway.sources.assignments import Assignments
from line_gateway.sources.changes import SourceChanges
from line_gateway.sources.claims import Claims, ConnectorLine
from line_gateway.sources.connectors import ConnectorAccess
from line_gateway.sources.setup_requests import SetupRequests

_FENCE_POLL_SEC = 0.25


def routes(
    runtime: Runtime,
    settings: GatewaySettings,
    assignments: Assignments,
    line_claims: Claims,
    requests: SetupRequests,
    changes: SourceChanges,
) -> APIRouter:
    api, db = api_router("Connectors"), runtime.db
    wait_sec = min(connector_link.MAX_SYNC_WAIT_SEC, line_claims.silence.total_seconds() / 3)

    async def access_of(authorization: Annotated[str, Header()] = "") -> ConnectorAccess:
        token = authorization.partition(" ")[2].strip()
        return await connectors.authenticate(db, settings.connector_key, token)

    async def reachable_lines(access: ConnectorAccess) -> list[ConnectorLine]:
        if not access.line_key:
            return [line for line in await claims.read_in_use(db) if line.has_sources]
        return [line] if (line := await claims.read(db, access.line_key)) else []

    @api.post(connector_link.SYNC_PATH, include_in_schema=False)
    async def sync(access: Annotated[ConnectorAccess, Depends(access_of)], body: SyncRequest) -> SyncResponse:
        """A long poll. If a change ends the wait, the connector's next call fetches it."""
        asking = access.claimant(body.connector_id)
        latest_run_id = await connectors.record_heartbeat(db, asking.id, body)
        if latest_run_id is None:
            await line_claims.restart_terms(asking.id)
            raise Conflict(
                "Another process has this connector's id, as it would from a copy of its state folder.",
                code=connector_link.COPIED,
            )
        with changes.watch(lambda key: not access.line_key or asking.id.startswith(key)) as changed:
            connected_for = timedelta(seconds=min(body.connected_sec, line_claims.silence.total_seconds()))
            lines = [
                await line_claims.claim(line, asking, connected_for) for line in await reachable_lines(access)
            ]
            assignment = await assignments.build(access, asking.id, lines)
            revision = hashlib.sha256(dumps(assignment)).hexdigest()
            waiting = await requests.waiting_for(asking.id, body.working_on)
            if (revision, latest_run_id) == (body.revision, body.latest_run_id) and not waiting:
                await changed.wait(_FENCE_POLL_SEC if any(line.fence_pending for line in lines) else wait_sec)
        return SyncResponse(
            latest_run_id=latest_run_id,
            revision=revision,
            assignment=None if revision == body.revision else assignment,
            requests=waiting,
        )

    @api.post(connector_link.ANSWERS_PATH, status_code=204, include_in_schema=False)
    async def answer(access: Annotated[ConnectorAccess, Depends(access_of)], body: SetupAnswer) -> None:
        await requests.store_answer(access, body)

    return api
