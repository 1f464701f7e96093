"""The command `floorline connect`."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from floorline_cli.commands import line_support
from floorline_cli.commands.broker import CaFileOption, tls_context_for
from floorline_cli.commands.installation import fail, read_stack_file


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def connect(
    token: Annotated[
        str, typer.Option(envvar="FLOORLINE_TOKEN", help="The line's connector token, from Setup.")
    ],
    url: line_support.UrlOption = None,
    folder: line_support.FolderOption = None,
    state: Annotated[
        Path,
        typer.Option(metavar="DIR", file_okay=False, help="Where counts are kept. It must outlast restarts."),
    ] = Path("floorline-connector"),
    ca_file: CaFileOption = None,
    mqtt_url: Annotated[
        str | None, typer.Option("--mqtt", metavar="URL", help="The broker, if not where Floorline says.")
    ] = None,
    mqtt_username: Annotated[
        str | None, typer.Option(help="A login for a broker on which Floorline makes none.")
    ] = None,
    mqtt_password: Annotated[str | None, typer.Option(envvar="FLOORLINE_MQTT_PASSWORD")] = None,
    allow_loopback: Annotated[
        bool,
        typer.Option(
            "--allow-loopback", envvar="FLOORLINE_ALLOW_LOOPBACK", help="Let sources be on this host."
        ),
    ] = False,
    refuse_own_network: Annotated[
        bool,
        typer.Option(
            "--refuse-own-network",
            envvar="FLOORLINE_REFUSE_OWN_NETWORK",
            help="In a container, refuse sources in the networks that it is attached to.",
        ),
    ] = False,
    allowed_containers: Annotated[
        str,
        typer.Option(
            envvar="FLOORLINE_ALLOWED_CONTAINERS", help="Host names that may be sources there all the same."
        ),
    ] = "",
    log_level: Annotated[LogLevel, typer.Option(envvar="FLOORLINE_LOG_LEVEL")] = LogLevel.INFO,
) -> None:
    """Read the PLCs of one line, and report to Floorline, until Ctrl-C."""
    import uvloop

    from floorline_connector.link import process
    from floorline_connector.link.settings import LinkSettings
    from floorline_connector.link.sync import CannotServe
    from floorline_connector.state_store import StateFolderUnusable
    from floorline_contracts.plc_addresses import parse_broker
    from floorline_runtime import logs
    from floorline_runtime.outbound.own_networks import OwnNetworks, read_own_networks
    from floorline_runtime.settings import BadSetting

    if folder or not url:
        url = str(read_stack_file(folder, alternative="--url")["urls"]["line-gateway"])
    if not url.startswith(("http://", "https://")):
        raise typer.BadParameter("write Floorline's address, such as https://HOST", param_hint="--url")
    if not re.fullmatch(r"[!-~]+", token := token.strip()):
        raise typer.BadParameter("this is not a token. Copy it from Setup again", param_hint="--token")
    try:
        if mqtt_url:
            parse_broker(mqtt_url)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--mqtt") from None
    if ca_file:
        tls_context_for(ca_file)  # names a file that is no certificate
    try:
        own = read_own_networks(allowed_containers) if refuse_own_network else OwnNetworks()
    except BadSetting as error:
        raise fail(str(error)) from None
    settings = LinkSettings(
        url=url,
        token=token,
        state_folder=state.expanduser().resolve(),
        ca_file=ca_file,
        mqtt_url=mqtt_url,
        mqtt_username=mqtt_username,
        mqtt_password=mqtt_password,
        allow_loopback=allow_loopback,
        own=own,
    )
    logs.configure("connector", log_level)
    try:
        uvloop.run(process.run(settings))
    except (CannotServe, StateFolderUnusable, OSError) as error:
        raise fail(f"The connector cannot run. {error}") from None
