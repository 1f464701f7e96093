import asyncio
import sys

import pytest


@pytest.fixture(scope="session")
def start_tally():
    async def start(site, replicas=1, *, wait=True, **settings):
        argv = [sys.executable, "-m", "tests.runtime.tally"]
        added = [site.add_replica("hook-runner", site.settings | settings, argv) for _ in range(replicas)]
        await asyncio.gather(*(replica.start() if wait else replica.child.start() for replica in added))
        return added

    return start
