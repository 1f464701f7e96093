"""A line's persistent MQTT session, which each leader takes over from the one before."""

import asyncio
import secrets
from collections import Counter, deque
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from paho.mqtt.client import MQTTMessage

from floorline_contracts import mqtt
from floorline_contracts.base import JsonObject
from floorline_contracts.exact_json import dumps, loads
from floorline_runtime.faults import DependencyFault
from floorline_runtime.lanes import Lane
from floorline_runtime.logs import log
from floorline_runtime.problems import Unavailable
from floorline_runtime.runtime import Runtime
from floorline_runtime.workers import RETRY_SEC, Wakeup, log_failure
from line_gateway.broker import logins
from line_gateway.broker.client import MqttClient, MqttError, MqttLoginRefused, client_id_for
from line_gateway.domain.state.line import OutgoingMessage
from line_gateway.domain.urgency import is_routine_message
from line_gateway.pacer import TurnTrigger
from line_gateway.settings import GatewaySettings

_CONTROL = "$CONTROL/dynamic-security/v1"
_CONTROL_TIMEOUT_SEC = 20
_MARKER_EVERY_SEC = 2
_MAX_BATCH = 500
#: A turn ends with the message that reaches this size. Lines share the event loop and the group commit, so
#: a long turn of one delays all the others.
_MAX_BATCH_BYTES = 100_000
#: The broker limits unacknowledged messages at QoS 1, but not at QoS 0. Those are dropped while this many
#: bytes of them wait, from their machine or from the whole line.
_MAX_MACHINE_BYTES_AT_QOS_0, _MAX_LINE_BYTES_AT_QOS_0 = 2_000_000, 16_000_000
_MIN_MESSAGE_BYTES = 1000  # what even an empty one takes in memory


class Broker:
    """The broker's settings and health. Each replica keeps one idle connection to it, for health checks."""

    def __init__(self, runtime: Runtime, settings: GatewaySettings) -> None:
        self.runtime = runtime
        self.settings = settings
        self._client: MqttClient | None = None
        self._is_refused = False

    @property
    def fault(self) -> DependencyFault | None:
        if self._client:
            return None
        if self._is_refused:
            return DependencyFault.login_refused("mqtt", "FLOORLINE_MQTT_URL")
        return DependencyFault.unreachable("mqtt")

    async def answers(self) -> bool:
        with suppress(MqttError):
            if self._client:
                await self._client.round_trip()
                return True
        return False

    async def watch(self) -> None:
        try:
            async with MqttClient(self.settings) as client:
                await client.require_access()
                self._client = client
                await client.until_lost()
        except MqttError as error:
            self._is_refused = isinstance(error, MqttLoginRefused)
            raise Unavailable(f"The MQTT broker of FLOORLINE_MQTT_URL is not answering: {error}") from None
        finally:
            self._client = None


class MqttDelivery(NamedTuple):
    """A received message, with the connection on which to acknowledge it."""

    client: MqttClient
    message: MQTTMessage
    source: tuple[str, str]  # the machine and the channel

    @property
    def payload(self) -> bytes:
        return bytes(self.message.payload)

    @property
    def retained(self) -> bool:
        return self.message.retain

    @property
    def bytes_in_memory(self) -> int:
        return max(len(self.message.payload), _MIN_MESSAGE_BYTES)


class BrokerSession:
    """Keeps a leader connected, collects its machines' messages in `inbox`, and installs their logins."""

    def __init__(self, broker: Broker, lane: Lane, trigger: TurnTrigger) -> None:
        self.inbox: deque[MqttDelivery] = deque()
        #: Whether the backlog that the broker had when this connection began has been taken from `inbox`.
        self.caught_up = False
        self.logins_installed = False
        self._bytes_at_qos_0 = Counter[str]()  # in `inbox`, by machine
        self._signed_out: list[str] = []
        self._broker = broker
        self._lane = lane
        self._trigger = trigger
        self._root = f"{mqtt.ROOT}/{lane.key}"
        self._client_id = client_id_for(lane.key, broker.runtime.vault.key_for("mqtt sessions"))
        self._marker_topic = f"{self._root}/_gateway/mark"  # no machine's id begins with "_"
        self._marker = b""
        self._client: MqttClient | None = None
        self._failed = False
        self._logins_changed = Wakeup()
        self._control_responses: dict[str, asyncio.Future[list[JsonObject]]] = {}

    @property
    def is_caught_up_or_down(self) -> bool:
        """Whether the broker's backlog has been read, or cannot be because the connection failed."""
        return self.caught_up or self._failed

    def take_deliveries(self) -> list[MqttDelivery]:
        taken: list[MqttDelivery] = []
        size = 0
        while self.inbox and len(taken) < _MAX_BATCH and size < _MAX_BATCH_BYTES:
            delivery = self.inbox.popleft()
            size += len(delivery.message.payload)
            if not delivery.message.qos:
                self._bytes_at_qos_0 -= Counter({delivery.source[0]: delivery.bytes_in_memory})
            if delivery.message.topic != self._marker_topic:
                taken.append(delivery)
            elif delivery.client is self._client and delivery.payload == self._marker:
                self.caught_up = True
        return taken

    def take_signed_out(self) -> list[str]:
        """The machines whose login has been removed, once all that they sent before has been taken."""
        taken = [] if self.inbox else self._signed_out.copy()
        del self._signed_out[: len(taken)]
        return taken

    def acknowledge(self, deliveries: list[MqttDelivery]) -> None:
        """Call it only after the commit, since the broker then discards these messages."""
        for delivery in deliveries:
            delivery.client.acknowledge(delivery.message)

    def publish(self, outgoing: list[OutgoingMessage]) -> None:
        if self._client:
            for machine_id, channel, payload in outgoing:
                self._client.send(f"{self._root}/{machine_id}/{channel}", payload)

    def install_logins(self) -> None:
        self.logins_installed = False
        self._logins_changed.set()

    async def stay_connected(self) -> None:
        # A deposed leader must not take the session back from its successor.
        while self._lane.active:
            try:
                await self._connect_once()
            except* MqttError as errors:
                if not self._failed:
                    log.warning(
                        "waiting", duty=f"broker of {self._lane.key}", cause=str(errors.exceptions[0])
                    )
            except* Exception as errors:
                log_failure(f"broker of {self._lane.key}", errors)
            self._client, self.caught_up, self._failed = None, False, True
            self._trigger.on_work(urgent=True)
            await asyncio.sleep(RETRY_SEC)

    async def end_session(self, machine_ids: Iterable[str]) -> None:
        """Deletes the session and the machines' retained states, which the broker would keep for ever."""
        async with MqttClient(self._broker.settings, self._client_id) as client:
            for machine_id in machine_ids:
                await client.clear_retained(f"{self._root}/{machine_id}/state")

    async def _connect_once(self) -> None:
        client = MqttClient(self._broker.settings, self._client_id, persistent=True, on_message=self._receive)
        async with client, asyncio.TaskGroup() as tasks:
            self._client, self._marker = client, secrets.token_hex(8).encode()
            topics = [f"{self._root}/+/{channel}" for channel in mqtt.FROM_MACHINE] + [self._marker_topic]
            if not await client.subscribe(topics, qos=1):
                raise MqttError(f"the login of FLOORLINE_MQTT_URL may not subscribe to {self._root}/#")
            self._failed = False
            tasks.create_task(self._keep_logins_installed(client))
            tasks.create_task(self._send_markers(client))
            await client.until_lost()

    async def _send_markers(self, client: MqttClient) -> None:
        """Publishes a marker to this session. It queues behind the backlog, so its arrival ends that."""
        while not self.caught_up:
            client.send(self._marker_topic, self._marker)
            await asyncio.sleep(_MARKER_EVERY_SEC)

    def _receive(self, client: MqttClient, message: MQTTMessage) -> None:
        if message.topic.startswith(_CONTROL):
            self._on_control_response(bytes(message.payload))
            return
        *_, machine_id, channel = message.topic.split("/")
        delivery, waiting = MqttDelivery(client, message, (machine_id, channel)), self._bytes_at_qos_0
        if not message.qos:
            if (
                waiting[machine_id] >= _MAX_MACHINE_BYTES_AT_QOS_0
                or waiting.total() >= _MAX_LINE_BYTES_AT_QOS_0
            ):
                return
            waiting[machine_id] += delivery.bytes_in_memory
        self.inbox.append(delivery)
        if message.topic == self._marker_topic:
            client.acknowledge(message)
        self._trigger.on_work(urgent=not is_routine_message(channel, delivery.payload))

    async def _keep_logins_installed(self, client: MqttClient) -> None:
        """Starts after the subscription, so no machine can sign in to an empty broker and publish unheard."""
        runtime, check_all = self._broker.runtime, True
        managed = self._broker.settings.mqtt_logins == "dynamic-security"
        control = partial(self._control, client) if managed else None
        if managed:
            await client.subscribe([f"{_CONTROL}/response"], qos=0)
        while True:
            try:
                await logins.install(
                    runtime.db,
                    runtime.vault,
                    self._lane.key,
                    control,
                    self._signed_out.extend,
                    check_all=check_all,
                )
            except Exception as error:
                log_failure(f"logins of {self._lane.key}", error)
                await asyncio.sleep(RETRY_SEC)
            else:
                check_all, self.logins_installed = False, not self._logins_changed.is_set()
                await self._logins_changed.wait()

    async def _control(self, client: MqttClient, commands: list[JsonObject]) -> list[JsonObject]:
        """Sends commands to the dynamic security plugin, and returns its responses."""
        tag = secrets.token_hex(8)
        response: asyncio.Future[list[JsonObject]] = asyncio.get_running_loop().create_future()
        self._control_responses[tag] = response
        client.send(_CONTROL, dumps({"commands": [each | {"correlationData": tag} for each in commands]}))
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_CONTROL_TIMEOUT_SEC):
                    return await response
        finally:
            del self._control_responses[tag]
        raise Unavailable(
            "The broker's dynamic security plugin does not answer, so machines cannot sign in."
            " For a broker without it, set FLOORLINE_MQTT_LOGINS=external."
        )

    def _on_control_response(self, payload: bytes) -> None:
        """Picks out this session's responses. The plugin sends every response to every subscriber."""
        for tag, response in self._control_responses.items():
            if tag.encode() in payload and not response.done():
                response.set_result(loads(payload)["responses"])
