from types import SimpleNamespace

import pytest
from paho.mqtt.client import MQTTMessage

from line_gateway.broker.session import BrokerSession
from line_gateway.pacer import Pacer, TurnTrigger


@pytest.fixture
async def session():
    broker = SimpleNamespace(runtime=SimpleNamespace(vault=SimpleNamespace(key_for=str.encode)))
    return BrokerSession(broker, SimpleNamespace(key="c/site-1/line-1"), TurnTrigger(Pacer()))


def receive(session, *sizes, machine="cut-01", qos=1):
    for size in sizes:
        message = MQTTMessage(topic=f"floorline/c/site-1/line-1/{machine}/events".encode())
        message.payload, message.qos = bytes(size), qos
        session._receive(None, message)


def take_all(session):
    return [[len(delivery.payload) for delivery in turn] for turn in iter(session.take_deliveries, [])]


async def test_large_messages_are_spread_over_turns_in_their_order(session):
    receive(session, 250_000, 60_000, 60_001, 10, 20)
    assert take_all(session) == [[250_000], [60_000, 60_001], [10, 20]]


@pytest.mark.parametrize(("size", "sent", "kept"), [(900_000, 50, 3), (0, 3000, 2000)])
async def test_a_flood_at_qos_0_is_dropped_and_other_messages_are_not(session, size, sent, kept):
    for _ in range(2):
        receive(session, *[size] * sent, qos=0)
        receive(session, 1)
        receive(session, 2, machine="bond-01", qos=0)
        assert [each for turn in take_all(session) for each in turn] == [size] * kept + [1, 2]
