"""A Sparkplug B edge node, npm's sparkplug-client, on a Mosquitto of its own."""

import asyncio
import subprocess

from floorline_cli.stack.process import HOST, ChildProcess, free_port, is_free
from floorline_cli.stack.programs import MOSQUITTO
from floorline_connector.drivers.base import DriverOptions, SourceError
from floorline_connector.drivers.factory import create_driver
from tests.connector.peers.plc_peer import PlcPeer
from tests.support.waiting import until

GROUP, NODE, DEVICE = "Plant 1", "Edge", "Press"
USER, PASSWORD = "floorline", "secret"

BROKER_CONFIG = """\
user root
set_tcp_nodelay true
allow_anonymous false
password_file passwords
listener {port} {host}
listener {tls_port} {host}
certfile broker.crt
keyfile broker.key
"""


class SparkplugPeer(PlcPeer):
    """`port` is the broker's. Its certificate, on `tls_port`, names localhost only."""

    script = "sparkplug_node.mjs"

    def __init__(self, folder, variables):
        super().__init__(folder, variables)
        self.tls_port, self.certificate = free_port(), folder / "broker.crt"
        self.broker = ChildProcess(
            "mosquitto", [MOSQUITTO.path(), "-c", "mosquitto.conf"], {}, folder / "mosquitto.log", cwd=folder
        )

    async def __aenter__(self):
        await asyncio.to_thread(self._prepare_broker)
        await self.broker.start()
        await until(lambda: not is_free(self.tls_port))
        return await super().__aenter__()

    async def __aexit__(self, *_):
        await self.kill()
        await self.broker.kill()

    def _prepare_broker(self):
        config = BROKER_CONFIG.format(host=HOST, port=self.port, tls_port=self.tls_port)
        (self.folder / "mosquitto.conf").write_text(config)
        for command in (
            f"mosquitto_passwd -c -b passwords {USER} {PASSWORD}",
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=broker"
            " -addext subjectAltName=DNS:localhost -keyout broker.key -out broker.crt",
        ):
            subprocess.run(command.split(), cwd=self.folder, check=True, capture_output=True)

    @property
    def url(self):
        return f"sparkplug://{GROUP}/{NODE}/{DEVICE}"

    def tag(self, name, **fields):
        return {"address": f"Tags/{name}"} | fields

    def source_fields(self):
        return {"url": self.url, "broker": f"mqtt://{HOST}:{self.port}", "user": USER}

    @property
    def options(self):
        return DriverOptions(allow_loopback=True, password=PASSWORD)

    async def until_serving(self):
        """The broker drops a frozen node, which then has to connect again."""

        async def is_online():
            driver = create_driver(self.source(settings={"timeoutSec": 1}), self.options)
            try:
                await driver.connect()
            except SourceError:
                return False
            finally:
                await driver.close()
            return True

        await until(is_online)

    def _config(self):
        names = {"group": GROUP, "node": NODE, "device": DEVICE}
        return names | {"user": USER, "password": PASSWORD, "keepalive": 5}
