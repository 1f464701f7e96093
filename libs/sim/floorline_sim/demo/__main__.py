"""Runs the demo plant from the JSON file that FLOORLINE_DEMO_CONFIG names."""

import asyncio
import logging
import os
import sys
from pathlib import Path

from floorline import FloorlineError
from floorline_sim.demo.config import DemoConfig
from floorline_sim.demo.run import run_until_signalled
from floorline_sim.demo.setup import CompanyNotEmpty

if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    config_file = os.environ.get("FLOORLINE_DEMO_CONFIG") or sys.exit(
        "Start the demo with: floorline up --demo"
    )
    try:
        asyncio.run(run_until_signalled(DemoConfig.model_validate_json(Path(config_file).read_bytes())))
    except (CompanyNotEmpty, FloorlineError, OSError) as error:
        sys.exit(f"The demo plant cannot start. {error}")
