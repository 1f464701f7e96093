"""The command `floorline serve`."""

import gc
import importlib
from typing import Annotated

import typer

from floorline_contracts.bus import ServiceName, snake_name


def serve(service: Annotated[ServiceName, typer.Argument(help="The service to run.")]) -> None:
    """Run one service, from FLOORLINE_* settings."""
    # Collect garbage less often. At the default threshold the collector keeps scanning live objects:
    # the modules being imported, and later the requests in progress.
    gc.set_threshold(20_000)
    from floorline_runtime import serve as runner

    runner.serve(importlib.import_module(f"{snake_name(service)}.app").SERVICE)
