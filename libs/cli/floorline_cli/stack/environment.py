"""The settings that the local stack gives each service."""

from collections.abc import Mapping
from dataclasses import dataclass

from floorline_cli.stack.folder import StackAccess
from floorline_cli.stack.process import HOST
from floorline_contracts.bus import ServiceName, snake_name
from floorline_runtime.settings import PREFIX


def http_url(port: int) -> str:
    return f"http://{HOST}:{port}"


def could_redirect_stack(variable: str, *, demo: bool) -> bool:
    """Whether an environment variable could point the stack at another server. Settings ignore case."""
    name = variable.upper()
    if name.startswith(f"{PREFIX}SMTP_"):
        # A plain stack has no mail server, so it uses the user's. The demo's mail goes to its catcher.
        return demo
    if name.startswith(PREFIX):
        return name.endswith("_URL") or name.removeprefix(PREFIX).startswith(("MQTT_", "DEMO_"))
    return name.startswith("PG")


def _with_settings(inherited: Mapping[str, str], settings: Mapping[str, str]) -> dict[str, str]:
    overrides = {PREFIX + name: value for name, value in settings.items()}
    return {name: value for name, value in inherited.items() if name.upper() not in overrides} | overrides


@dataclass(frozen=True)
class ServiceEnvironments:
    """The stack's addresses and secrets, from which each service's environment is built."""

    access: StackAccess
    database_url: str
    amqp_url: str
    mqtt_url: str
    demo: bool

    @property
    def urls(self) -> dict[ServiceName, str]:
        return {name: http_url(port) for name, port in self.access.ports.items()}

    def environment(self, service: ServiceName, inherited: Mapping[str, str]) -> dict[str, str]:
        return _with_settings(inherited, self._settings(service))

    def connector_environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        settings = {
            "URL": self.urls["line-gateway"],
            "TOKEN": self.access.connector_key,
            "ALLOW_LOOPBACK": "true",
        }
        return _with_settings(inherited, settings)

    def _settings(self, service: ServiceName) -> dict[str, str]:
        settings = {
            "DATABASE_URL": self.database_url,
            "AMQP_URL": self.amqp_url,
            "SECRET_KEY": self.access.secret_key,
            "OLD_SECRET_KEY": self.access.old_secret_key,
            "HOST": HOST,
            "PORT": str(self.access.ports[service]),
            "ALLOW_LOOPBACK": "true",
        }
        match service:
            case "line-gateway":
                settings["MQTT_URL"] = self.mqtt_url
                settings["CONNECTOR_KEY"] = self.access.connector_key
            case "hook-runner" if self.demo:
                settings["SMTP_URL"] = f"smtp://{HOST}:{self.access.demo_smtp_port}"
                settings["MAIL_FROM"] = "floorline@demo.example"
            case "escalations-api":
                for other, url in self.urls.items():
                    if other != service:
                        settings[f"{snake_name(other).upper()}_URL"] = url
                if self.demo:
                    settings["DEMO_URL"] = http_url(self.access.demo_port)
        return settings
