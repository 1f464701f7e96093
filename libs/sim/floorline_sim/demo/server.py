"""The demo plant's HTTP server: the Plex stand-in, a webhook receiver, and its logs and faults API."""

import ssl
from http import HTTPStatus
from typing import get_args

from aiohttp import web
from pydantic import ValidationError

from floorline import ApiError, Client, FloorlineError
from floorline_contracts import exact_json
from floorline_contracts.base import Input, JsonObject, explain, now
from floorline_sim.demo import plant
from floorline_sim.demo.config import DemoConfig
from floorline_sim.demo.faults import DemoFault, FaultControl, UnsupportedFault
from floorline_sim.demo.people import Attendance
from floorline_sim.demo.setup import WEBHOOK_PATH
from floorline_sim.demo.store import MAX_LOG_ENTRIES, DemoStore, LogName
from floorline_sim.http_server import HttpServer, json_response
from floorline_sim.plex import PlexStandIn
from floorline_sim.receiver import read_delivery

LOGS: dict[str, LogName] = {f"/{log}": log for log in get_args(LogName)}


class DemoProblem(Exception):
    """An error response, sent as application/problem+json."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        self.body = {"title": HTTPStatus(status).phrase, "status": status, "code": code, "detail": detail}
        self.status = status


class NewFault(Input):
    machine_id: str
    fault: DemoFault


class DemoServer(HttpServer):
    def __init__(
        self, config: DemoConfig, company_id: str, store: DemoStore, plex: PlexStandIn, attendance: Attendance
    ) -> None:
        super().__init__(config.port, host=config.bind)
        self.fault_controls: dict[str, FaultControl] | None = None  # by machine, once the plant is running
        self._attendance = attendance
        self._urls, self._company_id, self._store, self._plex = config.urls, company_id, store, plex
        self._tls = ssl.create_default_context()

    async def handle(self, request: web.BaseRequest) -> web.Response:
        if request.path.startswith("/api/datasources/"):
            return await self._plex.handle(request)
        try:
            match request.method, request.path:
                case "GET", "/readyz":
                    self._require_running()
                    return json_response({"status": "ready"})
                case "GET", path if path in LOGS:
                    return await self._list_log(request, LOGS[path])
                case "POST", "/faults":
                    return await self._post_fault(request)
                case "POST", path if path == WEBHOOK_PATH:
                    return await self._receive_webhook(request)
            raise DemoProblem(
                404, "not-found", "The demo plant has GET /ledger, /webhooks, /mail and POST /faults."
            )
        except DemoProblem as problem:
            response = json_response(problem.body, problem.status)
            response.content_type = "application/problem+json"
            return response

    def _require_running(self) -> dict[str, FaultControl]:
        if self.fault_controls is None:
            raise DemoProblem(503, "starting", "The demo plant is being set up. Try again in a moment.")
        return self.fault_controls

    async def _list_log(self, request: web.BaseRequest, log: LogName) -> web.Response:
        self._require_role(await self._caller(request), "admin", plant.LINE.line_id)
        query = dict(request.query)
        limit = query.pop("limit", "100")
        if query or not (limit.isdecimal() and len(limit) < 9 and 1 <= int(limit) <= MAX_LOG_ENTRIES):
            raise DemoProblem(422, "invalid", f"The only parameter is limit, from 1 to {MAX_LOG_ENTRIES}.")
        return json_response({"items": self._store.newest(log, int(limit))})

    async def _post_fault(self, request: web.BaseRequest) -> web.Response:
        caller = await self._caller(request)
        self._require_role(caller, plant.LINE.roles.operator)
        controls = self._require_running()
        try:
            new_fault = NewFault.model_validate(exact_json.parse(await request.read()))
        except exact_json.BadJson as error:
            raise DemoProblem(400, "bad-json", str(error)) from None
        except ValidationError as error:
            raise DemoProblem(422, "invalid", explain(error)) from None
        if not (control := controls.get(new_fault.machine_id)):
            raise DemoProblem(422, "invalid", f"machineId: the demo simulates {', '.join(controls)}.")
        self._require_role(caller, plant.LINE.roles.operator, control.line_id)
        self._attendance.renew()
        try:
            return json_response({"message": await control.inject(new_fault.fault)}, 202)
        except UnsupportedFault as error:
            raise DemoProblem(422, "invalid", f"fault: {error}") from None

    async def _receive_webhook(self, request: web.BaseRequest) -> web.Response:
        delivery, secret = await read_delivery(request), self._store.get("webhookSecret")
        if not secret or not delivery.is_signed_with(secret):
            raise DemoProblem(401, "bad-signature", "The signature is not that of the demo's own webhook.")
        body = delivery.body.decode(errors="replace")
        self._store.append("webhooks", {"id": delivery.headers.get("webhook-id"), "at": now(), "body": body})
        return web.Response(status=204)

    def _require_role(self, caller: JsonObject, role: str, line_id: str | None = None) -> None:
        """With no `line_id`, the role on any line of the demo's site will do."""
        allowed = caller["isAdmin"] or any(
            (grant["role"], grant["access"]) == (role, "work")
            and grant["siteId"] in (None, plant.LINE.site_id)
            and (line_id is None or grant["lineId"] in (None, line_id))
            for grant in caller["grants"]
        )
        if caller["company"]["id"] != self._company_id or not allowed:
            raise DemoProblem(403, "forbidden", f"This needs the role {role} in the demo's company.")

    async def _caller(self, request: web.BaseRequest) -> JsonObject:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        unauthorized = DemoProblem(
            401, "unauthorized", "Send a Floorline token, as Authorization: Bearer TOKEN."
        )
        if scheme.lower() != "bearer" or not token.strip() or not (token.isascii() and token.isprintable()):
            raise unauthorized
        try:
            async with Client(self._urls, token, tls=self._tls) as client:
                caller: JsonObject = await client.request("escalations-api", "GET", "/api/me")
        except FloorlineError as error:
            if isinstance(error, ApiError) and error.status == 401:
                raise unauthorized from None
            raise DemoProblem(503, "unavailable", f"The token cannot be checked just now. {error}") from None
        return caller
