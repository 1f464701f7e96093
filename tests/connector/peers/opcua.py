"""An OPC UA server: npm's node-opcua. It takes seconds to start, so share one."""

import base64
import hashlib

from floorline_cli.stack.process import HOST
from floorline_connector.drivers.base import MAX_BROWSE_ITEMS, DriverOptions
from tests.connector.peers.plc_peer import PlcPeer

NAMESPACE = "urn:example:press;line 1"
USER, PASSWORD = "floorline", "pässword"


class OpcUaPeer(PlcPeer):
    script = "opcua_server.mjs"

    async def start(self, **values):
        await super().start(**values)
        self.fingerprint = hashlib.sha256(base64.b64decode((await self.control())["certificate"])).hexdigest()

    @property
    def url(self):
        return f"opc.tcp://{HOST}:{self.port}"

    def tag(self, name, **fields):
        return {"address": f"nsu={NAMESPACE.replace(';', '%3B')};s={name}"} | fields

    def source_fields(self):
        return {"url": self.url, "user": USER}

    @property
    def options(self):
        return DriverOptions(
            allow_loopback=True,
            password=PASSWORD,
            trusted_fingerprints=frozenset([self.fingerprint]),
            certificate_folder=self.folder / "client",
        )

    def _config(self):
        return {
            "folder": str(self.folder),
            "namespace": NAMESPACE,
            "user": USER,
            "password": PASSWORD,
            "manyObjects": MAX_BROWSE_ITEMS + 5,
        }
