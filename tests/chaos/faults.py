"""What goes wrong, and when. Whatever is killed is started again, as Compose would, and no more."""

import asyncio
import random
from collections import Counter, defaultdict

from floorline_contracts.bus import SERVICES

SERVERS = ("postgres", "rabbitmq", "mosquitto")
#: Every run has these. A longer one adds more kills, freezes and restarts at random.
EVERY_KIND = [
    *(("kill", service) for service in SERVICES),
    *(("freeze", service) for service in SERVICES),
    *(("crash", server) for server in SERVERS),
    ("wipe", "rabbitmq"),
    ("wipe", "mosquitto"),
]


def plan(seed, count):
    luck = random.Random(seed)
    more = [
        *((kind, service) for kind in ("kill", "kill", "freeze", "freeze", "stop") for service in SERVICES),
        *((kind, server) for kind in ("crash", "stop") for server in SERVERS),
    ]
    faults = EVERY_KIND + luck.choices(more, k=count - len(EVERY_KIND))
    luck.shuffle(faults)
    return faults


class Saboteur:
    def __init__(self, site, seed, longest_freeze_sec):
        self._site = site
        self._luck = random.Random(seed)
        self._longest_freeze_sec = longest_freeze_sec
        self._busy = defaultdict(asyncio.Lock)
        self.done = Counter()
        self.crashes = []

    async def run(self, faults, spacing_sec):
        """Faults overlap, so both replicas of a service can be away at once."""
        async with asyncio.TaskGroup() as strikes:
            for kind, name in faults:
                await asyncio.sleep(self._luck.uniform(0, 2 * spacing_sec))
                if name in SERVICES:
                    replica = self._luck.choice(self._site.replicas[name])
                    seconds = self._luck.uniform(0.5, self._longest_freeze_sec)
                    strikes.create_task(self._strike_replica(kind, replica, seconds))
                else:
                    await self._strike_server(kind, name)
                self.done[f"{kind} {'a service' if name in SERVICES else name}"] += 1
        self.crashes += [
            r.child.name for group in self._site.replicas.values() for r in group if not r.child.running
        ]

    async def _strike_replica(self, kind, replica, freeze_sec):
        async with self._busy[replica]:
            if not replica.child.running:
                self.crashes.append(replica.child.name)
            elif kind == "freeze":
                replica.freeze()
                await asyncio.sleep(freeze_sec)
                replica.thaw()
                return
            await (replica.stop() if kind == "stop" else replica.kill())
            await replica.start()

    async def _strike_server(self, kind, name):
        server = self._site.mosquitto if name == "mosquitto" else getattr(self._site.servers, name)
        await (server.stop() if kind == "stop" else server.kill())
        if kind == "wipe":
            server.wipe()
        await asyncio.sleep(self._luck.uniform(0, 2))
        await server.start()
