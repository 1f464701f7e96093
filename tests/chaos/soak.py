"""Both plants at work with no fault, to see that memory, connections and latency stay flat.

python -m tests.chaos.soak [--minutes N] [--seed N]
"""

import argparse
import asyncio
import json
import re
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from tests.chaos.brackets.plant import BracketPlant
from tests.chaos.flatness import CONNECTIONS, LATENCY, MEMORY, trend
from tests.chaos.installation import new_installation
from tests.chaos.plant import LinePlant
from tests.chaos.shift import Shift

SAMPLE_EVERY_SEC = 5
#: People's share of their full pace, at which two cores are so busy that latency would measure that queue.
PACE = 0.4


def process_tree(pid):
    """Reads only these processes' entries. A scan of all /proc would delay the load that is being timed."""
    yield pid
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            for child in (thread / "children").read_text().split():
                yield from process_tree(child)


def usage(pid):
    """Of a process and its descendants: private memory in MB, and open files and sockets.

    Shared memory and mapped files are left out. Postgres's buffers have a fixed size, and only fill.
    """
    kilobytes = descriptors = 0
    for member in process_tree(pid):
        with suppress(OSError):
            status = Path(f"/proc/{member}/status").read_text()
            kilobytes += sum(map(int, re.findall(r"(?:RssAnon|VmSwap):\s+(\d+)", status)))
            with suppress(PermissionError):  # Postgres runs as another user if this is root
                descriptors += len(list(Path(f"/proc/{member}/fd").iterdir()))
    return kilobytes / 1000, descriptors


async def sample(installation, seconds):
    """Gives the samples of memory and of connections, each by name."""
    site, memory, connections = installation.site, defaultdict(list), defaultdict(list)
    ours = {
        f"{service} {number}": replica.child.pid
        for service, replicas in site.replicas.items()
        for number, replica in enumerate(replicas, 1)
    } | {"connector": installation.connector.child.pid}
    servers = {
        server.name: server.pid for server in (site.servers.postgres, site.servers.rabbitmq, site.mosquitto)
    }
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        await asyncio.sleep(SAMPLE_EVERY_SEC)
        for name, pid in (ours | servers).items():
            megabytes, descriptors = usage(pid)
            memory[f"Memory of {name}"].append((time.time(), megabytes))
            if name in ours:
                connections[f"Sockets and files of {name}"].append((time.time(), descriptors))
        sessions = await site.identity.value("SELECT sum(numbackends) FROM pg_stat_database")
        connections["Connections to Postgres"].append((time.time(), sessions))
    return memory, connections


async def main(minutes, seed):
    async with new_installation(f"Seed {seed}, {minutes:g} minutes") as installation, Shift() as shift:
        site = installation.site
        lines = LinePlant(await installation.start(), seed, pace=PACE)
        await shift.begin("Lines", lines)
        brackets = BracketPlant(await site.company(), installation.mail, seed, drop_share=0, pace=PACE)
        await shift.begin("Brackets", brackets)
        began, cpu_before = time.time(), time.process_time()
        memory, connections = await sample(installation, 60 * minutes)
        ended = time.time()
        print(f"The load itself took {(time.process_time() - cpu_before) / (ended - began):.0%} of a core")
        if broken := await shift.end([each.name for each in installation.children if not each.running]):
            await installation.keep_database()
        latencies = await lines.latencies_ms()
    (site.folder / "samples.json").write_text(json.dumps(memory | connections | latencies))
    trends = [
        *(trend(name, MEMORY, samples, began, ended) for name, samples in memory.items()),
        *(trend(name, CONNECTIONS, samples, began, ended) for name, samples in connections.items()),
        *(
            trend(f"{name}, p{percentile}", LATENCY, samples, began, ended, percentile)
            for name, samples in latencies.items()
            for percentile in (50, 90)
        ),
    ]
    not_flat = [each for each in trends if each.verdict != "flat"]
    print(shift.summary(), "\nIn each third of the run, after its warm-up:", *trends, *broken, sep="\n")
    print(f"{len(not_flat)} measures are not flat, and {len(broken)} promises are broken")
    return bool(not_flat or broken)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=45)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    sys.exit(asyncio.run(main(arguments.minutes, arguments.seed)))
