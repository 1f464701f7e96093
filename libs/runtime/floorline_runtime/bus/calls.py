"""Request and reply (RPC) over the bus. A reply that is too large for one message travels in parts."""

import asyncio
import math
import secrets
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from aio_pika import Message
from msgspec import Raw

from floorline_contracts.base import JsonObject, Model
from floorline_contracts.bus import Call, ReplyT, ServiceName
from floorline_contracts.exact_json import dumps, loads
from floorline_contracts.phrases import phrase
from floorline_runtime.bus.coalescer import Coalescer
from floorline_runtime.bus.connection import MAX_MESSAGE_BYTES, Bus, BusDown, Incoming, ack
from floorline_runtime.problems import Problem, Unavailable
from floorline_runtime.workers import Workers, log_failure

CallT = TypeVar("CallT", bound=Call[Any])

_TELL_TTL_SEC = 2


class NoAnswer(Unavailable):
    """The service did not answer in time, or could not. It may still have acted on the call."""

    code = "service-unavailable"


class CallFailed(NoAnswer):
    """The service is there, and its handler failed for a reason other than an outage."""


class _PendingCall:
    def __init__(self) -> None:
        self.reply: asyncio.Future[JsonObject] = asyncio.get_running_loop().create_future()
        #: By message id, because a call that was delivered twice is answered twice.
        self.parts: dict[str | None, list[bytes]] = defaultdict(list)


class Calls:
    def __init__(self, bus: Bus, workers: Workers) -> None:
        self._bus = bus
        self._coalescer = Coalescer(bus)
        self._stopping = workers.stopping
        self._handlers: dict[str, tuple[type[Call[Any]], Callable[[Any], Awaitable[Model]]]] = {}
        self._pending: dict[str, _PendingCall] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        workers.run_forever("calls", self._finish_answering, drains=True)

    def answer(self, call: type[CallT], handler: Callable[[CallT], Awaitable[Model]]) -> None:
        """Registers a handler. Calls are handled concurrently, and by another replica if this one dies."""
        self._handlers[call.name] = (call, handler)

    async def ask(self, service: ServiceName, call: Call[ReplyT], *, timeout: float) -> ReplyT:
        """Waits through a restart of the service or of the broker, for as long as `timeout` allows."""
        call_id = secrets.token_hex(8)
        request = dumps({"id": call_id, "name": call.name, "call": call})
        pending = self._pending[call_id] = _PendingCall()
        try:
            async with asyncio.timeout(timeout):
                while not pending.reply.done():
                    link = await self._bus.connected()
                    await self._coalescer.send(service, request, ttl_sec=math.ceil(timeout))
                    either: list[asyncio.Future[Any]] = [pending.reply, link.lost]
                    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        except TimeoutError:
            raise NoAnswer(
                phrase(
                    "{service} did not answer within {timeout} s.", service=service, timeout=f"{timeout:.0f}"
                )
            ) from None
        finally:
            del self._pending[call_id]
        reply = pending.reply.result()
        if "failure" in reply:
            failure = NoAnswer if reply.get("outage") else CallFailed
            raise failure(f"{service} could not answer: {reply['failure']}")
        return call.reply_type().model_validate(reply["answer"])

    def tell(self, service: ServiceName, call: Call[Any]) -> None:
        """A one-way call. It is dropped if it is too large, or if the broker or the service is away."""
        request = dumps({"name": call.name, "call": call})
        if len(request) <= MAX_MESSAGE_BYTES:
            self._start(self._coalescer.send(service, request, ttl_sec=_TELL_TTL_SEC))

    async def receive_reply(self, message: Incoming) -> None:
        body = self._join_parts(message) if "parts" in message.headers else message.body
        for reply in map(loads, body.splitlines()):
            pending = self._pending.get(reply["id"])
            if pending and not pending.reply.done():
                pending.reply.set_result(reply)

    async def receive_call(self, message: Incoming) -> None:
        # A task of our own, because aiormq cancels this one if the connection drops.
        self._start(self._answer_all(message))

    def _start(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _join_parts(self, message: Incoming) -> bytes:
        """The whole reply once its last part has come, and nothing until then. Parts arrive in order."""
        if not (pending := self._pending.get(message.correlation_id or "")):
            return b""
        parts = pending.parts[message.message_id]
        parts.append(message.body)
        return b"".join(parts) if len(parts) == message.headers["parts"] else b""

    async def _answer_all(self, message: Incoming) -> None:
        """Each reply is sent when it is ready, so a slow call holds up none that shared its message."""
        await asyncio.gather(*(self._answer(line, message.reply_to) for line in message.body.splitlines()))
        await ack(message)

    async def _answer(self, line: bytes, reply_to: str | None) -> None:
        request: JsonObject = {}
        try:
            request = loads(line)
            call, handler = self._handlers[request["name"]]
            reply: JsonObject = {"answer": Raw(dumps(await handler(call.model_validate(request["call"]))))}
        except Exception as error:
            log_failure(f"answering {request.get('name')}", error)
            failure = error.detail if isinstance(error, Problem) else "it failed; see its log."
            reply = {"failure": failure, "outage": isinstance(error, Unavailable)}
        if reply_to and "id" in request:
            await self._send_reply(reply_to, request["id"], reply)

    async def _send_reply(self, to: str, call_id: str, reply: JsonObject) -> None:
        body = dumps({"id": call_id, **reply})
        if len(body) <= MAX_MESSAGE_BYTES:
            await self._coalescer.send(to, body)
        elif link := self._bus.link:
            message_id, offsets = secrets.token_hex(8), range(0, len(body), MAX_MESSAGE_BYTES)
            with suppress(BusDown):
                for offset in offsets:
                    part = Message(
                        body[offset : offset + MAX_MESSAGE_BYTES],
                        correlation_id=call_id,
                        message_id=message_id,
                        headers={"parts": len(offsets)},
                    )
                    await link.send(to, part)

    async def _finish_answering(self) -> None:
        await self._stopping.wait()
        await self._bus.stop_taking_calls()
        await asyncio.gather(*self._tasks)
