"""Request and reply over the bus."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from aio_pika import Message

from floorline_contracts.base import Model
from floorline_contracts.bus import Call, ReplyT, ServiceName
from floorline_contracts.exact_json import dumps, loads
from floorline_runtime.bus.connection import Bus, BusDown, Incoming, ack
from floorline_runtime.problems import Problem, Unavailable
from floorline_runtime.workers import Workers, report

CallT = TypeVar("CallT", bound=Call[Any])

_FAILED = "failed"


class NoAnswer(Unavailable):
    """The service did not answer in time, or could not. It may still have acted on the call."""

    code = "service-unavailable"


class Calls:
    def __init__(self, bus: Bus, workers: Workers) -> None:
        self._bus = bus
        self._stopping = workers.stopping
        self._answerers: dict[str, tuple[type[Call[Any]], Callable[[Any], Awaitable[Model]]]] = {}
        self._asked: dict[str, asyncio.Future[Incoming]] = {}
        self._answering: set[asyncio.Task[None]] = set()
        workers.keep("calls", self._finish_answering, drains=True)

    def answer(self, call: type[CallT], answerer: Callable[[CallT], Awaitable[Model]]) -> None:
        """Calls are answered concurrently. One that a dying replica held goes to another."""
        self._answerers[call.name] = (call, answerer)

    async def ask(self, service: ServiceName, call: Call[ReplyT], *, timeout: float) -> ReplyT:
        """Waits through a restart of the service or of the broker, for as long as `timeout` allows."""
        call_id = secrets.token_hex(8)
        answered = self._asked[call_id] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(timeout):
                while not answered.done():
                    link = await self._bus.connected()
                    message = Message(
                        dumps(call),
                        type=call.name,
                        correlation_id=call_id,
                        reply_to=link.address,
                        expiration=timeout,
                    )
                    with suppress(BusDown):
                        await link.send(service, message)
                    either: list[asyncio.Future[Any]] = [answered, link.lost]
                    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        except TimeoutError:
            raise NoAnswer(f"{service} did not answer within {timeout:.0f} s.") from None
        finally:
            del self._asked[call_id]
        reply = answered.result()
        if reply.type == _FAILED:
            raise NoAnswer(f"{service} could not answer: {reply.body.decode()}")
        return call.reply_type().model_validate(loads(reply.body))

    async def receive_reply(self, message: Incoming) -> None:
        answered = self._asked.get(message.correlation_id or "")
        if answered and not answered.done():
            answered.set_result(message)

    async def receive_call(self, message: Incoming) -> None:
        # A task of our own, because aiormq cancels this one if the connection drops.
        task = asyncio.create_task(self._answer(message))
        self._answering.add(task)
        task.add_done_callback(self._answering.discard)

    async def _answer(self, message: Incoming) -> None:
        try:
            call, answerer = self._answerers[message.type or ""]
            reply = Message(dumps(await answerer(call.model_validate(loads(message.body)))))
        except Exception as error:
            report(f"answering {message.type}", error)
            cause = error.detail if isinstance(error, Problem) else "it failed; see its log."
            reply = Message(cause.encode(), type=_FAILED)
        reply.correlation_id = message.correlation_id
        if self._bus.link and message.reply_to:
            with suppress(BusDown):
                await self._bus.link.send(message.reply_to, reply)
        await ack(message)

    async def _finish_answering(self) -> None:
        await self._stopping.wait()
        await self._bus.stop_taking_calls()
        await asyncio.gather(*self._answering)
