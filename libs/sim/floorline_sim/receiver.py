"""A webhook receiver that records each request, and whose responses a test can script."""

import asyncio
import base64
import hmac
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from aiohttp import web

from floorline_contracts import exact_json
from floorline_sim.http_server import HttpServer, hang_up

#: An HTTP status, "hang" (never respond), "drop" (close the connection), or an aiohttp handler.
ScriptedResponse = int | Literal["hang", "drop"] | Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

MAX_BODY_BYTES = 32 * 1024 * 1024
SIGNATURE_TOLERANCE_SEC = 300


@dataclass(frozen=True)
class Delivery:
    method: str
    path: str
    headers: Mapping[str, str]  # case-insensitive
    body: bytes
    peer_port: int  # deliveries that share one came over the same connection
    at: float = field(default_factory=time.time)

    def json(self) -> Any:
        return exact_json.loads(self.body)

    def is_signed_with(self, secret: str) -> bool:
        """Checks its Standard Webhooks signature, and that its timestamp was recent on arrival."""
        sent = self.headers.get("webhook-timestamp", "")
        if not sent.isdecimal() or len(sent) > 12 or abs(self.at - int(sent)) > SIGNATURE_TOLERANCE_SEC:
            return False
        signed = f"{self.headers.get('webhook-id')}.{sent}.".encode(errors="replace") + self.body
        digest = hmac.digest(base64.b64decode(secret.removeprefix("whsec_")), signed, "sha256")
        offered = self.headers.get("webhook-signature", "").encode(errors="replace").split()
        return any(hmac.compare_digest(one, b"v1," + base64.b64encode(digest)) for one in offered)


class Receiver(HttpServer):
    """Accepts any path, so one instance can serve many webhooks. It responds 200 by default."""

    def __init__(self, port: int = 0) -> None:
        super().__init__(port)
        self.deliveries: list[Delivery] = []
        self._next: defaultdict[str, deque[ScriptedResponse]] = defaultdict(deque)
        self._always: dict[str, ScriptedResponse] = {}

    def at(self, path: str) -> list[Delivery]:
        return [delivery for delivery in self.deliveries if delivery.path == path]

    def answer_next(self, path: str, *answers: ScriptedResponse) -> None:
        self._next[path].extend(answers)

    def answer_always(self, path: str, answer: ScriptedResponse) -> None:
        self._always[path] = answer

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        self.deliveries.append(await read_delivery(request))
        planned = self._next.get(request.path)
        answer = planned.popleft() if planned else self._always.get(request.path, 200)
        if isinstance(answer, int):
            return web.Response(status=answer)
        if callable(answer):
            return await answer(request)
        if answer == "hang":
            await asyncio.Event().wait()
        return hang_up(request)


async def read_delivery(request: web.BaseRequest) -> Delivery:
    peer_port = request.get_extra_info("peername", ("", 0))[1]
    body = await request.clone(client_max_size=MAX_BODY_BYTES).read()
    return Delivery(request.method, request.path, request.headers, body, peer_port)
