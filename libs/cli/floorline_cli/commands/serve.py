import importlib
from typing import Annotated

import typer

from floorline_cli.services import ServiceName


def serve(
    service: Annotated[ServiceName, typer.Argument(metavar="SERVICE", help=", ".join(ServiceName))],
) -> None:
    """Run one service, from FLOORLINE_* settings."""
    from floorline_runtime import serve as runner

    runner.serve(importlib.import_module(f"{service.package}.app").SERVICE)
