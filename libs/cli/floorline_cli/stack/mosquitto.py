"""A private Mosquitto, whose clients and their topics are managed through the dynamic security plugin."""

import aiomqtt

from floorline_cli.stack.mosquitto_security import USER, initial_security_file
from floorline_cli.stack.process import HOST, ChildProcess
from floorline_cli.stack.programs import DYNAMIC_SECURITY, MOSQUITTO
from floorline_cli.stack.server import PrivateServer, ServerAccess
from floorline_runtime.private_files import write_private

# Paths are relative to the server's folder, because mosquitto.conf cannot quote an awkward path.
CONFIG = """\
listener {port} {host}
allow_anonymous false
plugin {plugin}
plugin_opt_config_file data/dynamic-security.json
set_tcp_nodelay true
persistence true
persistence_location data/
autosave_interval 5
max_queued_messages 1000000
max_queued_bytes 268435456
max_inflight_messages 200
message_size_limit 1048576
log_type error
log_type warning
log_type notice
log_timestamp_format %Y-%m-%dT%H:%M:%S
# Read only when started by root, whose folder the mosquitto user could not write to.
user root
"""


class Mosquitto(PrivateServer[ServerAccess]):
    name = "mosquitto"
    access_model = ServerAccess

    @property
    def url(self) -> str:
        return f"mqtt://{USER}:{self.access.password}@{HOST}:{self.port}"

    def _new_process(self) -> ChildProcess:
        return ChildProcess(
            self.name, [MOSQUITTO.path(), "-c", "mosquitto.conf"], self._env, self.log, cwd=self.folder
        )

    async def _prepare(self, *, new: bool) -> None:
        config = CONFIG.format(host=HOST, port=self.port, plugin=DYNAMIC_SECURITY.path())
        write_private(self.folder / "mosquitto.conf", config)
        security = self.data / "dynamic-security.json"
        # A full disk or a power cut can leave it empty. The gateway then restores the machines' logins.
        if new or not security.exists() or not security.stat().st_size:
            write_private(security, initial_security_file(self.access.password))

    async def _accepts_login(self) -> bool:
        try:
            async with aiomqtt.Client(HOST, self.port, username=USER, password=self.access.password):
                return True
        except aiomqtt.MqttError:
            return False
