"""Request and reply over the bus."""

import asyncio
import math
import secrets
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from msgspec import Raw

from floorline_contracts.base import JsonObject, Model
from floorline_contracts.bus import Call, ReplyT, ServiceName
from floorline_contracts.exact_json import dumps, loads
from floorline_runtime.bus.bundles import Bundles
from floorline_runtime.bus.connection import Bus, Incoming, ack
from floorline_runtime.problems import Problem, Unavailable
from floorline_runtime.workers import Workers, log_failure

CallT = TypeVar("CallT", bound=Call[Any])


class NoAnswer(Unavailable):
    """The service did not answer in time, or could not. It may still have acted on the call."""

    code = "service-unavailable"


class Calls:
    def __init__(self, bus: Bus, workers: Workers) -> None:
        self._bus = bus
        self._bundles = Bundles(bus)
        self._stopping = workers.stopping
        self._answerers: dict[str, tuple[type[Call[Any]], Callable[[Any], Awaitable[Model]]]] = {}
        self._asked: dict[str, asyncio.Future[JsonObject]] = {}
        self._answering: set[asyncio.Task[None]] = set()
        workers.run_forever("calls", self._finish_answering, drains=True)

    def answer(self, call: type[CallT], answerer: Callable[[CallT], Awaitable[Model]]) -> None:
        """Calls are answered concurrently. One that a dying replica held goes to another."""
        self._answerers[call.name] = (call, answerer)

    async def ask(self, service: ServiceName, call: Call[ReplyT], *, timeout: float) -> ReplyT:
        """Waits through a restart of the service or of the broker, for as long as `timeout` allows."""
        call_id = secrets.token_hex(8)
        question = {"id": call_id, "name": call.name, "call": call}
        answered = self._asked[call_id] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(timeout):
                while not answered.done():
                    link = await self._bus.connected()
                    await self._bundles.send(service, question, lasts_sec=math.ceil(timeout))
                    either: list[asyncio.Future[Any]] = [answered, link.lost]
                    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        except TimeoutError:
            raise NoAnswer(f"{service} did not answer within {timeout:.0f} s.") from None
        finally:
            del self._asked[call_id]
        reply = answered.result()
        if "failure" in reply:
            raise NoAnswer(f"{service} could not answer: {reply['failure']}")
        return call.reply_type().model_validate(reply["answer"])

    async def receive_reply(self, message: Incoming) -> None:
        for reply in map(loads, message.body.splitlines()):
            answered = self._asked.get(reply["id"])
            if answered and not answered.done():
                answered.set_result(reply)

    async def receive_call(self, message: Incoming) -> None:
        # A task of our own, because aiormq cancels this one if the connection drops.
        task = asyncio.create_task(self._answer_all(message))
        self._answering.add(task)
        task.add_done_callback(self._answering.discard)

    async def _answer_all(self, message: Incoming) -> None:
        """Each reply leaves when it is ready, so a slow call holds up none that came with it."""
        await asyncio.gather(*(self._answer(line, message.reply_to) for line in message.body.splitlines()))
        await ack(message)

    async def _answer(self, line: bytes, reply_to: str | None) -> None:
        question: JsonObject = {}
        try:
            question = loads(line)
            call, answerer = self._answerers[question["name"]]
            reply: JsonObject = {"answer": Raw(dumps(await answerer(call.model_validate(question["call"]))))}
        except Exception as error:
            log_failure(f"answering {question.get('name')}", error)
            reply = {"failure": error.detail if isinstance(error, Problem) else "it failed; see its log."}
        if reply_to:
            await self._bundles.send(reply_to, {"id": question.get("id"), **reply})

    async def _finish_answering(self) -> None:
        await self._stopping.wait()
        await self._bus.stop_taking_calls()
        await asyncio.gather(*self._answering)
