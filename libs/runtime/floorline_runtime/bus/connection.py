"""The connections to RabbitMQ. Each reconnect declares all queues again, in case the broker lost them."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import aio_pika
from aio_pika.abc import AbstractChannel, AbstractConnection, AbstractExchange, AbstractIncomingMessage
from aio_pika.exceptions import AMQPError, ChannelInvalidStateError, ProbableAuthenticationError
from yarl import URL

from floorline_contracts.bus import SERVICES, TOPICS, ServiceName
from floorline_runtime.faults import NO_RABBITMQ, DependencyFault
from floorline_runtime.logs import log
from floorline_runtime.problems import Unavailable
from floorline_runtime.settings import BadSetting

Incoming = AbstractIncomingMessage
Receiver = Callable[[Incoming], Awaitable[None]]

# The broker gives a frozen replica's queues to another after two or three missed heartbeats.
HEARTBEAT_SEC = 6
TIMEOUT_SEC = 10
EVENT_PREFETCH = 32
#: The most that we put in one message. RabbitMQ 4 closes the channel on one over 16 MiB.
MAX_MESSAGE_BYTES = 2 * 1024 * 1024

_EVENT_QUEUE: dict[str, Any] = {
    "x-queue-type": "quorum",
    "x-single-active-consumer": True,
    # Past this the oldest batches are dropped, and the subscriber fetches them from their source.
    "x-max-length-bytes": 64 * 1024 * 1024,
}


class BusDown(Unavailable):
    code = "bus-unavailable"


@contextmanager
def _translate_outages() -> Iterator[None]:
    """Turns the many errors by which RabbitMQ can be unavailable into `BusDown`."""
    try:
        yield
    except (OSError, AMQPError, ChannelInvalidStateError) as error:
        raise BusDown("RabbitMQ is not answering.") from error
    except asyncio.CancelledError as error:
        # When a channel dies, aiormq cancels what waits on it, though nobody cancelled this task.
        task = asyncio.current_task()
        if task and task.cancelling():
            raise
        raise BusDown("The connection to RabbitMQ was lost.") from error


async def ack(message: Incoming) -> None:
    """Ignores a lost connection: the message is then delivered again, which every receiver tolerates."""
    with suppress(BusDown), _translate_outages():
        await message.ack()


@dataclass(frozen=True)
class Receivers:
    events: Receiver
    calls: Receiver
    replies: Receiver
    signals: Receiver


@dataclass(frozen=True)
class Link:
    """The exchanges and reply address of the current connection. A reconnect makes a new one."""

    events: AbstractExchange
    direct: AbstractExchange
    address: str  # the routing key of this replica's own queue
    lost: asyncio.Future[None]
    unblocked: Callable[[], Awaitable[object]]  # waits while the broker blocks this publisher

    async def is_blocked(self) -> bool:
        """Whether the broker has sent `connection.blocked`. It does at the first message under an alarm."""
        with suppress(TimeoutError):
            async with asyncio.timeout(0):
                await self.unblocked()
                return False
        return not self.lost.done()

    async def publish(self, topic: str, message: aio_pika.Message) -> None:
        """Returns once the broker has confirmed it."""
        with _translate_outages():
            await self.events.publish(message, topic, mandatory=False, timeout=TIMEOUT_SEC)

    async def send(self, to: str, message: aio_pika.Message) -> None:
        with _translate_outages():
            await self.direct.publish(message, to, mandatory=False, timeout=TIMEOUT_SEC)


class Bus:
    def __init__(self, url: str, prefix: str, service: ServiceName) -> None:
        self.service = service
        self.link: Link | None = None
        self.on_connect: list[Callable[[], object]] = []
        self._url = URL(url).update_query(heartbeat=HEARTBEAT_SEC)
        self._prefix = prefix
        self._connected = asyncio.Event()
        self._was_connected = False
        self._stop_calls: Callable[[], Awaitable[object]] | None = None

    @property
    def fault(self) -> DependencyFault | None:
        return None if self.link else NO_RABBITMQ

    async def connected(self) -> Link:
        while self.link is None or self.link.lost.done():
            self._connected.clear()
            await self._connected.wait()
        return self.link

    async def stop_taking_calls(self) -> None:
        if self._stop_calls:
            with suppress(BusDown), _translate_outages():
                await self._stop_calls()

    async def stay_connected(self, receivers: Receivers) -> None:
        async with AsyncExitStack() as opened:
            try:
                with _translate_outages():
                    async with asyncio.timeout(3 * TIMEOUT_SEC):
                        self.link = await self._link(opened, receivers)
                self._was_connected = True
                self._connected.set()
                log.info("connected to RabbitMQ")
                for callback in self.on_connect:
                    callback()
                await asyncio.shield(self.link.lost)
                raise BusDown("The connection to RabbitMQ was lost.")
            finally:
                self.link = self._stop_calls = None

    async def _connect(self, opened: AsyncExitStack) -> AbstractConnection:
        async def close() -> None:
            with suppress(BusDown), _translate_outages():
                await asyncio.wait_for(connection.close(), 2)

        connection = aio_pika.Connection(self._url, client_properties={"connection_name": self.service})
        opened.push_async_callback(close)
        try:
            await connection.connect(timeout=TIMEOUT_SEC)
        except ProbableAuthenticationError as error:
            if self._was_connected or "ACCESS_REFUSED" not in str(error):
                raise
            raise BadSetting("FLOORLINE_AMQP_URL: RabbitMQ refused the user or the password") from None
        return connection

    async def _link(self, opened: AsyncExitStack, receivers: Receivers) -> Link:
        lost: asyncio.Future[None] = asyncio.get_running_loop().create_future()

        def lose(*_: object) -> None:
            if not lost.done():
                lost.set_result(None)

        async def channel(connection: AbstractConnection, *, confirms: bool = False) -> AbstractChannel:
            channel = await connection.channel(publisher_confirms=confirms)
            channel.close_callbacks.add(lose)
            # The broker cancels a consumer whose queue is deleted, and leaves its channel open.
            (await channel.get_underlay_channel()).on_consumer_cancel_callbacks.add(lose)
            return channel

        # Two connections, because a broker that is short of memory blocks those that publish. Consumers
        # must go on, or it would never recover.
        publishing, consuming = await self._connect(opened), await self._connect(opened)
        confirmed, unconfirmed = await channel(publishing, confirms=True), await channel(publishing)
        assert publishing.transport
        link = Link(
            events=await confirmed.declare_exchange(f"{self._prefix}.events", "topic", durable=True),
            direct=await unconfirmed.declare_exchange(f"{self._prefix}.calls", "topic", durable=True),
            address=f"replica.{secrets.token_hex(8)}",
            lost=lost,
            unblocked=publishing.transport.ready,
        )
        await self._listen_for_events(await channel(consuming), link, receivers)
        await self._listen_for_calls(await channel(consuming), link, receivers)
        return link

    async def _listen_for_events(self, channel: AbstractChannel, link: Link, receivers: Receivers) -> None:
        await channel.set_qos(prefetch_count=EVENT_PREFETCH)
        queue = await channel.declare_queue(
            f"{self._prefix}.events.{self.service}", durable=True, arguments=dict(_EVENT_QUEUE)
        )
        for topic, subscribers in TOPICS.items():
            if self.service in subscribers:
                await queue.bind(link.events.name, topic)
            else:  # the queue is durable, so it may still have an earlier release's subscription
                await queue.unbind(link.events.name, topic)
        await queue.consume(receivers.events)

    async def _listen_for_calls(self, channel: AbstractChannel, link: Link, receivers: Receivers) -> None:
        async def receive(message: Incoming) -> None:
            await (receivers.replies if message.routing_key == link.address else receivers.signals)(message)

        await channel.set_qos(prefetch_count=256)
        own = await channel.declare_queue(f"{self._prefix}.{link.address}", exclusive=True)
        await own.bind(link.direct.name, link.address)
        await own.bind(link.direct.name, f"signals.{self.service}")
        await own.consume(receive, no_ack=True)
        # Every service's call queue is declared, so that a call to one that has not started yet waits for it.
        queues = {}
        for service in SERVICES:
            queues[service] = await channel.declare_queue(f"{self._prefix}.calls.{service}", durable=True)
            await queues[service].bind(link.direct.name, service)
        tag = await queues[self.service].consume(receivers.calls)
        self._stop_calls = lambda: queues[self.service].cancel(tag, timeout=TIMEOUT_SEC)
