"""A broker that is not ours: TLS from a private CA, and no plugin that would let us make logins."""

import ipaddress
import ssl
from datetime import timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from floorline_cli.stack.process import ChildProcess, free_port, is_listening
from floorline_cli.stack.programs import MOSQUITTO
from floorline_contracts.base import now
from floorline_sim.line import SimLine
from tests.connector.peers.modbus import ModbusPeer
from tests.connector.peers.plc_peer import Variable
from tests.line_gateway.lines import LINE
from tests.line_gateway.plant import PATH, Plant, declare
from tests.support.connector import running_connector

CONNECTOR_KEY = "0123456789abcdef" * 2
CONFIG = "listener {port} 127.0.0.1\nallow_anonymous true\ncertfile cert.pem\nkeyfile key.pem\nuser root\n"


def write_certificate(folder):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=broker")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now() - timedelta(1), now() + timedelta(1))
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (folder / "cert.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))


async def test_a_route_runs_and_a_plc_is_read_over_it(site, tmp_path):
    port, ca_file = free_port(), tmp_path / "cert.pem"
    write_certificate(tmp_path)
    (tmp_path / "own.conf").write_text(CONFIG.format(port=port))
    broker = ChildProcess(
        "broker", [MOSQUITTO.path(), "-c", "own.conf"], {}, tmp_path / "broker.log", cwd=tmp_path
    )
    await broker.start()
    try:
        await broker.ready(lambda: is_listening(port))
        await site.start(
            "escalations-api",
            "line-gateway",
            mqtt_url=f"mqtts://gateway:secret@127.0.0.1:{port}",
            mqtt_ca_file=ca_file,
            mqtt_logins="external",
            connector_key=CONNECTOR_KEY,
        )
        admin = await site.company()
        credentials = await declare(admin)
        async with SimLine(
            LINE, "127.0.0.1", port, credentials, tls=ssl.create_default_context(cafile=ca_file)
        ) as sim:
            plant = Plant(admin, sim, credentials)
            assert await plant.finished(await plant.start("a", "U1", stations=["cut-01"])) == {"U1": "done"}
        backlogs = await admin.gateway.get("/api/backlogs")
        assert {each["queue"]: each["waiting"] for each in backlogs["items"]}["machine-logins"] == 0

        async with (
            ModbusPeer(tmp_path, {"Running": Variable("bool")}) as plc,
            running_connector(site, CONNECTOR_KEY, tmp_path / "connector"),
        ):
            press = {
                "machineId": "press",
                "process": "stamp",
                "source": plc.source(running=plc.tag("Running")),
            }
            await admin.gateway.put(PATH, LINE | {"machines": [press]})
            await admin.gateway.when(f"{PATH}/machines/press", online=True)
    finally:
        await broker.kill()
