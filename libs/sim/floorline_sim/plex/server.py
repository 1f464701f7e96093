"""The Plex stand-in's HTTP server: Plex's wire format, and fault injection."""

import asyncio
import base64
import contextlib
import random
import re
from collections import Counter, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from aiohttp import web

from floorline_contracts import exact_json
from floorline_contracts.base import JsonObject, now
from floorline_sim.http_server import HttpServer, hang_up, json_response
from floorline_sim.plex.account import Account
from floorline_sim.plex.sources import OWN_DATA_SOURCES, SOURCES, DataSource
from floorline_sim.plex.state import Booking, Container, PlexState, Refusal

#: A fault whose name ends in `-after` happens after the booking is made. With the others nothing is
#: booked, except that `stall` books when it ends, whether or not the caller still waits.
#: `no-serial` answers 200 with an empty `Recorded_Serial_No` and no error flag.
PlexFault = Literal[
    "stall",
    "stall-after",
    "drop",
    "drop-after",
    "500",
    "500-after",
    "not-json",
    "not-json-after",
    "refuse",
    "no-serial",
    "400",
    "401",
    "403",
    "419",
]

_ERRORS = {
    "400": ("DATA_SOURCE_INPUT_FORMAT_INVALID", "An input has the wrong format."),
    "401": ("UNAUTHORIZED", "The credentials were not accepted."),
    "403": ("DATA_SOURCE_ACCESS_DENIED", "This account has no access to the data source."),
    "419": ("UNAUTHORIZED", "The credentials were not accepted."),
    "500": ("REQUEST_PROCESSING_ERROR", "An internal error occurred."),
}
_PATH = re.compile(r"/api/datasources/(\d{1,10})(/execute)?")


@dataclass
class PlexCall:
    """A well-formed call, whether or not it booked anything."""

    source: str
    inputs: JsonObject
    fault: PlexFault | None
    overlapped: bool  # another booking for the same workcenter, container or master unit was under way


@dataclass
class _ArmedFault:
    fault: PlexFault
    times: int
    source: str | None
    message: str


class PlexStandIn(HttpServer):
    """`ledger` lists the bookings in order, and `calls` the calls. `max_entries` limits both."""

    def __init__(
        self,
        port: int = 0,
        *,
        username: str = "floorline",
        password: str = "stand-in",
        strict: bool = False,
        max_entries: int | None = None,
        on_booking: Callable[[Booking], None] | None = None,
    ) -> None:
        super().__init__(port)
        self.username, self.password = username, password
        self.account = Account()
        self.state = PlexState(strict)
        self.sources = {source.id: source for source in SOURCES}
        self.ledger: deque[Booking] = deque(maxlen=max_entries)
        self.calls: deque[PlexCall] = deque(maxlen=max_entries)
        self.latency_sec = 0.0
        self.stall_sec = 60.0
        self.maintenance = False  # a gateway in front of Plex answers every request with a 503
        self.firewall = False  # a firewall answers every request with a 403 and its own page
        self.blocked_text: str | None = None  # it does so for the calls whose body has this text
        self.peak_concurrency = 0
        self.last_transaction = 0
        self._on_booking = on_booking
        self._armed: list[_ArmedFault] = []
        self._probabilities: Mapping[PlexFault, float] = {}
        self._random = random.Random(0)
        self._in_progress: Counter[object] = Counter()
        self._stalls_over = asyncio.Event()

    @property
    def settings(self) -> JsonObject:
        """The body for `PUT /api/plex`."""
        return {
            "baseUrl": self.url,
            "username": self.username,
            "password": self.password,
            "dataSources": OWN_DATA_SOURCES,
        }

    def bookings(self, source: str) -> list[JsonObject]:
        """The inputs of each booking through one source, in order."""
        return [booking.inputs for booking in self.ledger if booking.source == source]

    def add_master_unit(self, master_unit: str, serials: list[str], location: str = "RECEIVING") -> None:
        self.state.master_units[master_unit] = serials
        self.state.containers.update({serial: Container(location) for serial in serials})

    def fail(
        self,
        fault: PlexFault,
        times: int = 1,
        *,
        source: str | None = None,
        message: str = "The job is on hold.",
    ) -> None:
        """Fails the next calls to `source`, or else the next writes. `message` is for `refuse`."""
        self._armed.append(_ArmedFault(fault, times, source, message))

    def fail_at_random(self, chances: Mapping[PlexFault, float], seed: int = 0) -> None:
        """Fails each write with these probabilities, as in `{"drop-after": 0.05, "500": 0.02}`."""
        self._probabilities, self._random = chances, random.Random(seed)

    def end_stalls(self) -> None:
        self._stalls_over.set()
        self._stalls_over = asyncio.Event()

    def clear_faults(self) -> None:
        self._armed, self._probabilities = [], {}
        self.end_stalls()

    async def handle(self, request: web.BaseRequest) -> web.Response:
        if self.maintenance:
            return web.Response(status=503, text="<h1>Back soon</h1>", content_type="text/html")
        if self.firewall or (self.blocked_text and self.blocked_text.encode() in await request.read()):
            return web.Response(status=403, text="<h1>Blocked by policy</h1>", content_type="text/html")
        expected = base64.b64encode(f"{self.username}:{self.password}".encode()).decode()
        if not self.account.sign_in(is_right=request.headers.get("Authorization") == f"Basic {expected}"):
            await asyncio.sleep(self.latency_sec)
            return self._error(401, _ERRORS["401"])
        if not self.account.may_use_api:
            return self._error(403, ("DATA_SOURCE_API_ACCESS_DENIED", "This account may not use the API."))
        path = _PATH.fullmatch(request.path)
        if not path or not (source := self.sources.get(int(path[1]))):
            return self._error(404, ("DATA_SOURCE_NOT_FOUND", "There is no such data source."))
        if request.method != ("POST" if path[2] else "GET"):
            return self._error(405, ("METHOD_NOT_ALLOWED", f"{request.method} is not allowed here."))
        if not path[2]:
            return json_response(source.describe())
        try:
            inputs = exact_json.parse(await request.read())
        except exact_json.BadJson:
            inputs = None
        is_format_2 = request.query.get("format") == "2" and request.content_type == "application/json"
        if not is_format_2 or not isinstance(inputs, dict):
            return self._error(400, ("REQUEST_PROCESSING_ERROR", "Send a JSON object, with ?format=2."))
        if mistakes := source.check(inputs):
            return self._error(400, *mistakes)
        return await self._call(request, source, inputs)

    async def _call(self, request: web.BaseRequest, source: DataSource, inputs: JsonObject) -> web.Response:
        subject = source.is_write and (
            inputs.get("Workcenter_Key") or inputs.get("Serial_No") or inputs.get("Master_Unit_No")
        )
        armed = self._next_fault(source)
        fault = armed.fault if armed else None
        self.calls.append(PlexCall(source.name, inputs, fault, bool(subject and self._in_progress[subject])))
        self._in_progress[subject] += 1
        self.peak_concurrency = max(self.peak_concurrency, self._in_progress.total())
        try:
            if self.latency_sec:
                await asyncio.sleep(self.latency_sec)
            if armed and not armed.fault.endswith("-after"):
                return await self._apply_fault(request, armed) or self._execute(source, inputs)
            response = self._execute(source, inputs)
            return (armed and await self._apply_fault(request, armed)) or response
        finally:
            self._in_progress -= Counter([subject])

    def _next_fault(self, source: DataSource) -> _ArmedFault | None:
        for armed in self._armed:
            if armed.source == source.name or (armed.source is None and source.is_write):
                armed.times -= 1
                if armed.times <= 0:
                    self._armed.remove(armed)
                return armed
        if source.is_write and self._probabilities:
            draw = self._random.random()
            for fault, chance in self._probabilities.items():
                if (draw := draw - chance) < 0:
                    return _ArmedFault(fault, 1, None, "The job is on hold.")
        return None

    async def _apply_fault(self, request: web.BaseRequest, armed: _ArmedFault) -> web.Response | None:
        match armed.fault.removesuffix("-after"):
            case "stall":
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(self.stall_sec):
                        await self._stalls_over.wait()
                return None
            case "drop":
                return hang_up(request)
            case "not-json":
                return web.Response(text="<h1>Down for maintenance</h1>", content_type="text/html")
            case "refuse":
                return _refusal(armed.message, self._next_transaction())
            case "no-serial":
                return _response({"outputs": {"Recorded_Serial_No": ""}}, self._next_transaction())
            case status:
                return self._error(int(status), _ERRORS[status])

    def _execute(self, source: DataSource, inputs: JsonObject) -> web.Response:
        number = self._next_transaction()
        try:
            result = self.state.execute(source.name, inputs, number)
        except Refusal as refusal:
            return _refusal(str(refusal), number)
        if source.is_write:
            booking = Booking(
                transaction_no=str(number),
                source=source.name,
                inputs=inputs,
                outputs=result.get("outputs", {}),
                at=now(),
            )
            self.ledger.append(booking)
            if self._on_booking:
                self._on_booking(booking)
        return _response(result, number)

    def _next_transaction(self) -> int:
        self.last_transaction += 1
        return self.last_transaction

    def _error(self, status: int, *errors: tuple[str, str]) -> web.Response:
        listed = [{"code": code, "message": message} for code, message in errors]
        return json_response({"errors": listed, "transactionNo": str(self._next_transaction())}, status)


def _response(result: JsonObject, number: int) -> web.Response:
    return json_response({"outputs": {}, **result, "rowLimitExceeded": False, "transactionNo": str(number)})


def _refusal(message: str, number: int) -> web.Response:
    return _response({"outputs": {"Result_Error": True, "Result_Message": message}}, number)
