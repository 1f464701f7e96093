"""The command `floorline machine check`."""

import asyncio
from collections import Counter
from typing import Annotated

import typer

from floorline_cli.commands.broker import BrokerAddress, CaFileOption

app = typer.Typer(help="Tools for machine builders.", no_args_is_help=True)

COLOURS = {"ok": "green", "wrong": "red", "skipped": "yellow"}


@app.command()
def check(
    topic: Annotated[
        str, typer.Argument(help="The machine's, as in floorline/v1/acme/site-1/line-1/cut-01.")
    ],
    mqtt_url: Annotated[
        str,
        typer.Option("--mqtt", metavar="URL", help="A test broker, with the machine on it and no gateway."),
    ],
    username: Annotated[str | None, typer.Option(help="For the broker.")] = None,
    password: Annotated[str | None, typer.Option(envvar="FLOORLINE_CHECK_PASSWORD")] = None,
    ca_file: CaFileOption = None,
    process: Annotated[str | None, typer.Option(help="With --recipe: make the machine run one job.")] = None,
    recipe: Annotated[str | None, typer.Option(metavar="ID:VERSION")] = None,
    only_reports: Annotated[
        bool,
        typer.Option("--only-reports", help="It takes no jobs: you run it, and its reports are checked."),
    ] = False,
    unplug: Annotated[
        bool, typer.Option("--unplug", help="Check the last will: you pull its cable.")
    ] = False,
    wait: Annotated[
        float, typer.Option(min=0.1, help="Seconds that connecting, the job or the reports may take.")
    ] = 120,
) -> None:
    """Take a machine through the MQTT protocol, and print what it gets wrong."""
    import aiomqtt
    from pydantic import ValidationError

    from floorline_contracts import mqtt
    from floorline_sim.check.jobs import TrialJob
    from floorline_sim.check.probe import Probe
    from floorline_sim.check.run import CannotCheck, check_machine

    if only_reports and (process or recipe):
        raise typer.BadParameter(
            "a machine that only reports runs no job, so leave out --process and --recipe"
        )
    broker, job = BrokerAddress.from_url(mqtt_url, ca_file), None
    try:
        address = mqtt.Address.parse(topic)
        if process or recipe:
            recipe_id, _, version = (recipe or "").rpartition(":")
            job = TrialJob(
                process=process or "", recipe=mqtt.Recipe(id=recipe_id, version=version), within_sec=wait
            )
    except mqtt.BadMessage as error:
        raise typer.BadParameter(str(error), param_hint="TOPIC") from None
    except ValidationError:
        raise typer.BadParameter("give both, as in --process cut --recipe RCP-CUT-A:1") from None

    def announce(text: str) -> None:
        typer.secho(f"         {text}", dim=True)

    def ask_to_unplug() -> None:
        typer.secho("         Pull the machine's network cable now, and leave it out", bold=True)

    async def run() -> Counter[str]:
        verdicts = Counter[str]()
        client = aiomqtt.Client(
            broker.host, broker.port, username=username, password=password, tls_context=broker.tls
        )
        async with client, Probe(client, address, timeout_sec=5).listening() as probe:
            async for finding in check_machine(
                probe,
                connect_sec=wait,
                job=job,
                unplug=ask_to_unplug if unplug else None,
                announce=announce,
                reports_within_sec=wait if only_reports else None,
            ):
                verdicts[finding.verdict] += 1
                verdict = typer.style(f"{finding.verdict:8}", fg=COLOURS[finding.verdict])
                typer.echo(f"{verdict} {finding.rule}. {finding.detail}".strip())
        return verdicts

    try:
        verdicts = asyncio.run(run())
    except (aiomqtt.MqttError, CannotCheck) as error:
        typer.secho(f"Cannot check through {mqtt_url}. {error}", fg="red", err=True)
        raise typer.Exit(2) from None
    typer.echo("\n" + ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in COLOURS))
    raise typer.Exit(1 if verdicts["wrong"] else 0)
