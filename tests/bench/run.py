"""Measures Floorline beside its peers, and prints a table. docs/figures.md has the method."""

import argparse
import asyncio
import gc
import resource
import signal
import sys
import time

import uvloop

from tests.bench import (
    backlog,
    connector,
    events,
    jobs,
    machines,
    oee,
    recall,
    rest,
    rows,
    search,
    webhooks,
    writes,
)
from tests.bench.figures import HEADING, Plan
from tests.bench.stack import new_stack

PARTS = {
    part.__name__.rpartition(".")[2]: part
    for part in (
        rest,
        events,
        rows,
        writes,
        machines,
        connector,
        jobs,
        search,
        recall,
        oee,
        backlog,
        webhooks,
    )
}


async def run(names, plan):
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(stop, asyncio.current_task().cancel)
    table = [HEADING]
    for name in names:
        began = time.monotonic()
        print(f"{name}: {PARTS[name].__doc__}")
        async with new_stack() as stack:
            gc.collect()
            gc.disable()  # a pause of the load's own would count against what it measures
            lines = await PARTS[name].measure(stack, plan)
            gc.enable()
        print(*lines, f"  It took {time.monotonic() - began:.0f} s.\n", sep="\n")
        table += lines
    print(*table, sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--brief", action="store_true", help="one run, at a tenth of the size")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"there is no part {unknown.pop()}. Choose from {', '.join(PARTS)}.")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # each machine has a socket
    sys.stdout.reconfigure(line_buffering=True)
    try:
        uvloop.run(run(arguments.parts or PARTS, Plan(1, 0.1) if arguments.brief else Plan(3, 1)))
    except asyncio.CancelledError:
        sys.exit("Interrupted.")


if __name__ == "__main__":
    main()
