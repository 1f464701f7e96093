"""line-gateway's settings."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, DirectoryPath, Field, FilePath, SecretStr

from floorline_contracts.base import Duration
from floorline_contracts.plc_addresses import parse_broker
from floorline_runtime.settings import RetentionPeriod, Settings, url_of


def _is_broker_url(url: str) -> str:
    try:
        parse_broker(url)
    except ValueError:
        raise ValueError("must look like mqtts://host:port, with no user or password") from None
    return url


class GatewaySettings(Settings):
    mqtt_url: Annotated[SecretStr, url_of("mqtt", "mqtts")]
    mqtt_public_url: Annotated[str, AfterValidator(_is_broker_url)] | None = None
    mqtt_ca_file: FilePath | None = None
    #: `external` leaves the machines' logins to whoever runs the broker.
    mqtt_logins: Literal["dynamic-security", "external"] = "dynamic-security"
    lines_dir: DirectoryPath | None = None
    command_expiry_sec: float = Field(15, ge=1, le=600)
    offline_after_sec: float = Field(15, gt=0, le=86400)
    quiet_after_sec: float = Field(90, gt=0, le=86400)
    faulted_after_sec: float = Field(30, gt=0, le=86400)
    gap_after_sec: float = Field(10, gt=0, le=600)
    recovered_after_sec: float = Field(5, ge=0, le=3600)
    keep_machine_messages: Duration = "7d"
    keep_routes: RetentionPeriod | None = None
    #: The built-in connector's token.
    connector_key: SecretStr | None = Field(None, min_length=32)
    connector_silent_sec: float = Field(30, ge=1, le=3600)

    @property
    def own_mqtt_url(self) -> str:
        """The broker as the gateway reaches it, without the login."""
        url = urlsplit(self.mqtt_url.get_secret_value())
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}"

    @property
    def machines_mqtt_url(self) -> str:
        return self.mqtt_public_url or self.own_mqtt_url
