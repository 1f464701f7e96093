"""What goes wrong, and when. Whatever is killed is started again, as Compose would, and no more."""

import asyncio
import logging
import random
from collections import Counter, defaultdict
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta

from floorline_contracts.bus import SERVICES
from tests.support.refusing_servers import full_disk, memory_alarm, read_only
from tests.support.waiting import until

log = logging.getLogger(__name__)

SERVERS = ("postgres", "rabbitmq", "mosquitto")
REFUSALS = {"full disk": full_disk, "read-only": read_only, "memory alarm": memory_alarm}
#: The quick test deals these.
BASIC = [
    *(("kill", service) for service in SERVICES),
    *(("freeze", service) for service in SERVICES),
    *(("crash", server) for server in SERVERS),
    ("wipe", "rabbitmq"),
    ("wipe", "mosquitto"),
]
_OF_THE_WHOLE_PLANT = [
    *((kind, "connector") for kind in ("kill", "freeze", "stop")),
    ("full disk", "postgres"),
    ("read-only", "postgres"),
    ("memory alarm", "rabbitmq"),
    ("step", "clock"),
]
#: Every full run has these. The clock's second step goes the other way.
EVERY_KIND = [*BASIC, *_OF_THE_WHOLE_PLANT, ("step", "clock")]
_OF_SERVICES = [(kind, name) for kind in ("kill", "kill", "freeze", "freeze", "stop") for name in SERVICES]
_OF_SERVERS = [(kind, server) for kind in ("crash", "stop") for server in SERVERS]
#: Long enough for each service to read the clock, and to store its moved deadlines.
STEP_NOTICED_SEC = 4


def plan(seed, count, required=EVERY_KIND):
    """The `required` faults and others at random, `count` in all."""
    luck = random.Random(seed)
    faults = required + luck.choices(
        _OF_SERVICES + _OF_SERVERS + _OF_THE_WHOLE_PLANT, k=count - len(required)
    )
    luck.shuffle(faults)
    return faults


def plan_for_release(seed):
    return random.Random(seed).choices(_OF_SERVICES, k=8)


class Saboteur:
    def __init__(self, site, seed, longest_freeze_sec, *, connector=None, clock=None):
        self._site = site
        self._luck = random.Random(seed)
        self._longest_freeze_sec = longest_freeze_sec
        self._connector = connector
        self._clock = clock
        self._busy = defaultdict(asyncio.Lock)
        self.done = Counter()
        self._crashes = []

    @property
    def _replicas(self):
        return [replica for group in self._site.replicas.values() for replica in group]

    async def run(self, faults, spacing_sec):
        """Faults overlap, so both replicas of a service can be away at once."""
        async with asyncio.TaskGroup() as strikes:
            for kind, name in faults:
                await asyncio.sleep(self._luck.uniform(0, 2 * spacing_sec))
                log.info("%s %s", kind, name)
                if name in (*SERVICES, "connector"):
                    victim = self._luck.choice(self._site.replicas[name]) if name in SERVICES else None
                    seconds = self._luck.uniform(0.5, self._longest_freeze_sec)
                    strikes.create_task(self._strike_process(kind, victim or self._connector, seconds))
                elif kind in REFUSALS:
                    seconds = self._luck.uniform(2, self._longest_freeze_sec / 2)
                    strikes.create_task(self._refuse_work(kind, name, seconds))
                elif kind == "step":
                    await self._step_clock()
                else:
                    await self._strike_server(kind, name)
                self.done[f"{kind} {'a service' if name in SERVICES else name}"] += 1

    def crashes(self):
        """The processes that have ended with no fault dealt to them."""
        processes = filter(None, [*self._replicas, self._connector])
        return self._crashes + [each.child.name for each in processes if not each.child.running]

    async def _strike_process(self, kind, process, freeze_sec):
        async with self._busy[process]:
            if not process.child.running:
                self._crashes.append(process.child.name)
            elif kind == "freeze":
                process.freeze()
                await asyncio.sleep(freeze_sec)
                process.thaw()
                return
            await (process.stop() if kind == "stop" else process.kill())
            await process.start()

    async def _strike_server(self, kind, name):
        server = self._site.mosquitto if name == "mosquitto" else getattr(self._site.servers, name)
        async with self._busy[name]:
            await (server.stop() if kind == "stop" else server.kill())
            if kind == "wipe":
                server.wipe()
            await asyncio.sleep(self._luck.uniform(0, 2))
            await server.start()

    async def _refuse_work(self, kind, name, seconds):
        async with self._busy[name]:
            async with REFUSALS[kind](getattr(self._site.servers, name)):
                await asyncio.sleep(seconds)
            await asyncio.sleep(2)  # a full disk's last commits are asynchronous, and a crash would lose them

    async def _step_clock(self):
        """An hour off and back again. A service that is stopped meanwhile would count it as time passed."""
        away = timedelta(hours=self._luck.choice((1, -1)))
        async with self._all_running():
            log.info("the clock is stepped by %s", step := -self._clock.offset or away)
            self._clock.step(step)
            await asyncio.sleep(STEP_NOTICED_SEC)

    @asynccontextmanager
    async def _all_running(self):
        async with AsyncExitStack() as held:
            for each in (*SERVERS, *self._replicas):
                await held.enter_async_context(self._busy[each])
            for replica in self._replicas:
                if replica.child.running:
                    await until(replica.is_ready, timeout=120)
            await asyncio.sleep(STEP_NOTICED_SEC)  # lines that were left by their leader get a new one
            yield
