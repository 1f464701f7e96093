"""A Logix controller: PyPI's cm-ethernetip. Beside the variables it has `Totals`, a DINT[4] of 10 to 13."""

import sys

from floorline_cli.stack.process import HOST
from tests.connector.peers.plc_peer import PlcPeer


class LogixPeer(PlcPeer):
    script = "logix_server.py"

    @property
    def url(self):
        return f"logix://{HOST}:{self.port}/0"

    def tag(self, name, **fields):
        return {"address": name} | fields

    def _interpreter(self):
        return sys.executable
