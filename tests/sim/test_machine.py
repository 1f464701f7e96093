import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from floorline.machine import Connection, Machine, Refuse
from floorline_contracts import mqtt
from floorline_contracts.base import now
from tests.sim.bench import HOST, Broker, job, new_address, probing, tell
from tests.support.waiting import until


class Press(Machine):
    def __init__(self, connection):
        super().__init__(connection, software="1.4.0")
        self.ran = []

    def on_control(self, op):
        if op == "stop":
            raise Refuse("the ram is down")
        if op == "resume":
            raise KeyError("a bug in the handler")
        self.ran.append(op)


@pytest.fixture
def press():
    """Not connected: the rules need no broker."""
    return Press(Connection(HOST, 0, topic=new_address().topic))


def answer(machine, op, args=None, **changes):
    command = {
        "cmd_id": f"cmd-{len(machine._replies)}",
        "op": op,
        "args": args or {},
        "expires_at": now() + timedelta(minutes=5),
        "boot_id": machine.boot_id,
        "term": 2,
    }
    return machine.answer(mqtt.Command(**command | changes))


def test_a_repeated_command_gets_its_first_reply_and_runs_once(press):
    first = answer(press, "start", cmd_id="c")
    assert first == answer(press, "start", cmd_id="c") == answer(press, "start", cmd_id="c", expires_at=now())
    assert (first.status, press.ran) == ("accepted", ["start"])


@pytest.mark.parametrize(
    ("op", "changes", "reason"),
    [
        ("start", {"expires_at": datetime(2020, 1, 1, tzinfo=UTC)}, "expired at 2020-01-01"),
        ("report-state", {"expires_at": datetime(2020, 1, 1, tzinfo=UTC)}, "expired"),
        ("start", {"boot_id": "earlier"}, "meant for boot earlier"),
        ("start", {"boot_id": None}, "meant for boot"),
        ("start", {"term": 1}, "term 2 has taken over"),
        ("explode", {}, "unknown op"),
        ("dispatch", {}, "bad args: jobId"),
        ("stop", {}, "the ram is down"),
        ("resume", {}, "program failed"),
        ("changeover", {"args": {"recipe": {"id": "R", "version": "1"}}}, "cannot be changed over"),
    ],
)
def test_a_refused_command_says_why_and_does_not_run(press, op, changes, reason):
    answer(press, "report-state", boot_id=None)
    reply = answer(press, op, **changes)
    assert (reply.status, press.ran) == ("refused", [])
    assert reason in reply.reason


def test_a_cancel_is_remembered_until_its_dispatch_comes(press):
    answer(press, "cancel", {"jobId": "a", "units": ["U1"]})
    answer(press, "cancel", {"jobId": "b", "units": ["U1"]})
    answer(press, "cancel", {"jobId": "b", "units": ["U2"]})
    assert answer(press, "dispatch", job("a", "U1", "U2")).status == "accepted"
    assert answer(press, "dispatch", job("b", "U1", "U2")).reason == "this job was cancelled"
    assert {held.id: list(held.awaited) for held in press.jobs.values()} == {"a": ["U2"]}


async def test_a_job_lasts_until_each_unit_is_released_or_cancelled_and_never_returns(press):
    answer(press, "dispatch", job("a", "U1", "U2"))
    held = await press.next_job()
    press.arrived(held, "U1")
    answer(press, "cancel", {"jobId": "a", "units": ["U1", "U2"]})
    assert (press.state().jobs, held.inside, held.awaited) == (["a"], ["U1"], {})
    press.released(held, "U1")
    assert answer(press, "dispatch", job("a", "U1", "U2")).status == "accepted"
    assert press.state().jobs == []


@pytest.mark.parametrize("request_", [{"description": "a\0b"}, {"description": "x" * 300_000}])
def test_an_event_that_the_gateway_could_not_read_is_refused_and_leaves_no_gap(press, request_):
    with pytest.raises(mqtt.BadMessage):
        press.write("status", request_)
    press.clear_alarm("A1")
    assert [seq for seq, _ in press.connection.unacked] == [1]


async def test_events_are_resent_until_they_are_acked(bench_broker):
    address = new_address()
    connection = Connection(HOST, bench_broker.port, topic=address.topic, resend_sec=0.05)
    async with probing(bench_broker, address) as probe, Press(connection) as press:
        press.clear_alarm("A1")
        press.clear_alarm("A2")
        assert await probe.until(lambda: len(probe.events) >= 4)
        assert probe.events[2:4] == probe.events[:2]

        await probe.publish("ack", mqtt.encode(mqtt.Ack(boot_id="earlier", seq=2)))
        await probe.publish("ack", mqtt.encode(mqtt.Ack(boot_id=press.boot_id, seq=1)))
        await tell(probe, "report-state")
        since = len(probe.events)
        assert await probe.until(lambda: len(probe.events) >= since + 2)
        assert {event.seq for event in probe.events[since:]} == {2}


@pytest.mark.integration
async def test_it_outlives_a_broker_that_comes_back_empty(tmp_path):
    address, broker = new_address(), Broker(tmp_path)
    async with Press(Connection(HOST, broker.port, topic=address.topic, resend_sec=0.05)) as press:
        async with broker:
            await press.connection.connected.wait()
        await until(lambda: not press.connection.connected.is_set())
        press.clear_alarm("A1")
        async with broker, probing(broker, address) as probe:
            assert await probe.until(lambda: probe.online and probe.events)
            assert (await tell(probe, "start")).status == "accepted"
            await press.connection.close()
            assert await probe.until(lambda: probe.states[-1] == mqtt.Offline(boot_id=press.boot_id))


def self_signed(folder):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=bench")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now() - timedelta(1), now() + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(HOST))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "bench.pem").write_bytes(certificate.public_bytes(pem) + private)
    return folder / "bench.pem"


@pytest.mark.integration
async def test_it_speaks_tls_to_a_broker_that_it_trusts_and_to_no_other(tmp_path):
    pem = self_signed(tmp_path)
    async with Broker(tmp_path, f"certfile {pem}\nkeyfile {pem}\n") as broker:
        trusting, wary = (
            Connection(HOST, broker.port, topic=new_address().topic, tls=context)
            for context in (ssl.create_default_context(cafile=pem), ssl.create_default_context())
        )
        async with Press(trusting), Press(wary):
            await until(lambda: trusting.connected.is_set() and wary.problem)
            assert "CERTIFICATE_VERIFY_FAILED" in wary.problem
