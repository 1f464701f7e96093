"""A line's persistent session at the broker, which each leader takes over from the last."""

import asyncio
import secrets
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import aiomqtt
from paho.mqtt.client import MQTTMessage

from floorline_contracts import mqtt
from floorline_contracts.base import JsonObject
from floorline_contracts.exact_json import dumps, loads
from floorline_runtime.lanes import Lane
from floorline_runtime.logs import log
from floorline_runtime.problems import Unavailable
from floorline_runtime.runtime import Runtime
from floorline_runtime.workers import RETRY_SEC, Wakeup, log_failure
from line_gateway.broker import logins
from line_gateway.broker.client import Client, new_client, session_of
from line_gateway.domain.state.line import Send
from line_gateway.settings import GatewaySettings

_CONTROL = "$CONTROL/dynamic-security/v1"
_CONTROL_SEC = 20
_MARK_EVERY_SEC = 2
_AT_ONCE = 500
#: The broker holds back messages at QoS 1 until we acknowledge them. Nothing holds back those at QoS 0.
_MOST_AT_QOS_0 = 2000


class Broker:
    """Every replica keeps a connection of its own, so that `/readyz` can tell whether the broker answers."""

    def __init__(self, runtime: Runtime, settings: GatewaySettings) -> None:
        self.runtime = runtime
        self.settings = settings
        self.answers = False

    async def watch(self) -> None:
        try:
            async with new_client(self.settings) as client:
                self.answers = True
                await client.until_lost()
        except aiomqtt.MqttError as error:
            raise Unavailable(f"The MQTT broker of FLOORLINE_MQTT_URL is not answering: {error}") from None
        finally:
            self.answers = False


class Delivery(NamedTuple):
    client: Client
    message: MQTTMessage
    source: tuple[str, str]  # the machine and the channel

    @property
    def payload(self) -> bytes:
        return bytes(self.message.payload)

    @property
    def retained(self) -> bool:
        return self.message.retain


class Link:
    def __init__(self, broker: Broker, lane: Lane, wakeup: Wakeup) -> None:
        self.inbox: deque[Delivery] = deque()
        #: Everything that waited in the broker when this connection began has been taken.
        self.caught_up = False
        self.logins_installed = False
        self._broker = broker
        self._lane = lane
        self._wakeup = wakeup
        self._root = f"{mqtt.ROOT}/{lane.key}"
        self._session = session_of(lane.key, broker.runtime.vault.key_for("mqtt sessions"))
        self._mark_topic = f"{self._root}/_gateway/mark"  # no machine's id begins with "_"
        self._mark = b""
        self._client: Client | None = None
        self._failed = False
        self._logins_changed = Wakeup()
        self._control_answers: dict[str, asyncio.Future[list[JsonObject]]] = {}

    @property
    def listens(self) -> bool:
        """Whether waiting longer would tell us nothing more."""
        return self.caught_up or self._failed

    def take(self) -> list[Delivery]:
        taken: list[Delivery] = []
        while self.inbox and len(taken) < _AT_ONCE:
            delivery = self.inbox.popleft()
            if delivery.message.topic != self._mark_topic:
                taken.append(delivery)
            elif delivery.client is self._client and delivery.payload == self._mark:
                self.caught_up = True
        return taken

    def settle(self, deliveries: list[Delivery]) -> None:
        """They are in Postgres, so the broker may forget them."""
        for delivery in deliveries:
            delivery.client.acknowledge(delivery.message)

    def publish(self, sends: list[Send]) -> None:
        if self._client:
            for machine_id, channel, payload in sends:
                self._client.send(f"{self._root}/{machine_id}/{channel}", payload)

    def install_logins(self) -> None:
        self.logins_installed = False
        self._logins_changed.set()

    async def stay_connected(self) -> None:
        # A deposed leader must not take the session back from its successor.
        while self._lane.active:
            try:
                await self._connect_once()
            except* aiomqtt.MqttError as errors:
                if not self._failed:
                    log.warning(
                        "waiting", duty=f"broker of {self._lane.key}", cause=str(errors.exceptions[0])
                    )
            except* Exception as errors:
                log_failure(f"broker of {self._lane.key}", errors)
            self._client, self.caught_up, self._failed = None, False, True
            self._wakeup.set()
            await asyncio.sleep(RETRY_SEC)

    async def end_session(self, machine_ids: Iterable[str]) -> None:
        """Or else the broker would keep it for ever, with its queue and the machines' last states."""
        async with new_client(self._broker.settings, self._session) as client:
            for machine_id in machine_ids:
                await client.publish(f"{self._root}/{machine_id}/state", qos=1, retain=True)

    async def _connect_once(self) -> None:
        client = new_client(self._broker.settings, self._session, persistent=True)
        client.deliver_to(partial(self._receive, client))
        async with client, asyncio.TaskGroup() as tasks:
            self._client, self._mark = client, secrets.token_hex(8).encode()
            topics = [f"{self._root}/+/{channel}" for channel in mqtt.FROM_MACHINE] + [self._mark_topic]
            if any(code not in (0, 1) for code in await client.subscribe([(topic, 1) for topic in topics])):
                raise aiomqtt.MqttError(
                    f"the login of FLOORLINE_MQTT_URL may not subscribe to {self._root}/#"
                )
            self._failed = False
            tasks.create_task(self._keep_logins_installed(client))
            tasks.create_task(self._send_marks(client))
            await client.until_lost()

    async def _send_marks(self, client: Client) -> None:
        """A message to ourselves queues behind everything that was already waiting."""
        while not self.caught_up:
            client.send(self._mark_topic, self._mark)
            await asyncio.sleep(_MARK_EVERY_SEC)

    def _receive(self, client: Client, message: MQTTMessage) -> None:
        if message.topic.startswith(_CONTROL):
            self._on_control_answer(bytes(message.payload))
        elif message.qos or len(self.inbox) < _MOST_AT_QOS_0:
            *_, machine_id, channel = message.topic.split("/")
            self.inbox.append(Delivery(client, message, (machine_id, channel)))
            if message.topic == self._mark_topic:
                client.acknowledge(message)
            self._wakeup.set()

    async def _keep_logins_installed(self, client: Client) -> None:
        """It starts after the subscription, so no machine can sign in to an empty broker before we listen."""
        runtime, every = self._broker.runtime, True
        managed = self._broker.settings.mqtt_logins == "dynamic-security"
        control = partial(self._control, client) if managed else None
        if managed:
            await client.subscribe(f"{_CONTROL}/response")
        while True:
            try:
                await logins.install(runtime.db, runtime.vault, self._lane.key, control, every=every)
            except Exception as error:
                log_failure(f"logins of {self._lane.key}", error)
                await asyncio.sleep(RETRY_SEC)
            else:
                every, self.logins_installed = False, not self._logins_changed.is_set()
                await self._logins_changed.wait()

    async def _control(self, client: Client, commands: list[JsonObject]) -> list[JsonObject]:
        tag = secrets.token_hex(8)
        answer: asyncio.Future[list[JsonObject]] = asyncio.get_running_loop().create_future()
        self._control_answers[tag] = answer
        client.send(_CONTROL, dumps({"commands": [each | {"correlationData": tag} for each in commands]}))
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_CONTROL_SEC):
                    return await answer
        finally:
            del self._control_answers[tag]
        raise Unavailable(
            "The broker's dynamic security plugin does not answer, so machines cannot sign in."
            " For a broker without it, set FLOORLINE_MQTT_LOGINS=external."
        )

    def _on_control_answer(self, payload: bytes) -> None:
        """Every subscriber gets every answer, other lines' too."""
        for tag, answer in self._control_answers.items():
            if tag.encode() in payload and not answer.done():
                answer.set_result(loads(payload)["responses"])
