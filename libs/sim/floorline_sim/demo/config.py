"""The demo plant's settings, which a local stack writes to demo.json."""

from pathlib import Path

from pydantic import Field

from floorline_contracts.base import Model
from floorline_sim.listener import LOOPBACK


class MqttEndpoint(Model):
    host: str
    port: int


class DemoConfig(Model):
    urls: dict[str, str]
    mqtt: MqttEndpoint
    admin_token: str = Field(repr=False)
    dir: Path
    port: int
    smtp_port: int
    modbus_port: int
    bind: str = LOOPBACK
    host: str = LOOPBACK  # the name by which the services reach the plant
    speed: float = Field(1, gt=0)

    @property
    def url(self) -> str:
        return f"http://{self.host}:{self.port}"

    @property
    def modbus_url(self) -> str:
        return f"modbus://{self.host}:{self.modbus_port}"
