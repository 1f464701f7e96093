"""line-gateway's settings."""

from typing import Annotated, Literal

from pydantic import DirectoryPath, Field, FilePath, SecretStr

from floorline_contracts.base import Duration
from floorline_runtime.settings import Settings, url_of


class GatewaySettings(Settings):
    mqtt_url: Annotated[SecretStr, url_of("mqtt", "mqtts")]
    mqtt_ca_file: FilePath | None = None
    #: `external` leaves the machines' logins to whoever runs the broker.
    mqtt_logins: Literal["dynamic-security", "external"] = "dynamic-security"
    lines_dir: DirectoryPath | None = None
    command_expiry_sec: float = Field(15, ge=1, le=600)
    offline_after_sec: float = Field(15, gt=0, le=86400)
    quiet_after_sec: float = Field(90, gt=0, le=86400)
    gap_after_sec: float = Field(10, gt=0, le=600)
    recovered_after_sec: float = Field(5, ge=0, le=3600)
    keep_machine_messages: Duration = "7d"
