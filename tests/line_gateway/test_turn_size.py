from types import SimpleNamespace

from paho.mqtt.client import MQTTMessage

from line_gateway.broker.session import BrokerSession, MqttDelivery


def test_large_messages_are_spread_over_turns_in_their_order():
    runtime = SimpleNamespace(vault=SimpleNamespace(key_for=str.encode))
    session = BrokerSession(SimpleNamespace(runtime=runtime), SimpleNamespace(key="c/site-1/line-1"), None)
    for size in 250_000, 60_000, 60_001, 10, 20:
        message = MQTTMessage(topic=b"events")
        message.payload = bytes(size)
        session.inbox.append(MqttDelivery(None, message, ("cut-01", "events")))

    turns = [[len(delivery.payload) for delivery in session.take_deliveries()] for _ in range(4)]
    assert turns == [[250_000], [60_000, 60_001], [10, 20], []]
