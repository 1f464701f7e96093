"""500 writes, a Plex that fails in every way, and two senders that are killed in turn."""

import asyncio
from collections import Counter

from tests.outbox_sender.plant import Plant, production
from tests.support.waiting import until

WRITES, WORKCENTERS, KILLS = 500, 20, 4
FAULTS = {
    "stall": 0.01,
    "stall-after": 0.01,
    "drop": 0.02,
    "drop-after": 0.03,
    "500": 0.02,
    "500-after": 0.03,
}


async def test_nothing_is_booked_twice_and_nothing_is_lost_from_sight(site):
    senders, _ = await asyncio.gather(site.start("outbox-sender", replicas=2), site.start("hook-runner"))
    async with Plant(site) as plant:
        plex = plant.plex
        plex.latency_sec, plex.stall_sec = 0.02, 1.2
        plex.fail_at_random(FAULTS, seed=3)
        await plant.connect(timeoutSec=1)
        await plant.hook("return {patch: {quantity: context.request.quantity + 1000}}", "production")
        await plant.pause()

        async def submit_for(key):
            await plant.workcenter(f"wc{key}", plexKey=key)
            for number in range(key, WRITES + 1, WORKCENTERS):
                await plant.submit(production(number, f"wc{key}"))

        await asyncio.gather(*map(submit_for, range(1, WORKCENTERS + 1)))
        await plant.resume()
        for kill in range(KILLS):
            await until(lambda calls=(kill + 1) * 60: len(plex.calls) >= calls)
            await asyncio.gather(*(sender.kill() for sender in senders[: kill % 2 + 1]))
            await asyncio.gather(*(sender.start() for sender in senders[: kill % 2 + 1]))

        async def drained():
            counts = await plant.api.get("/api/writes/counts")
            return counts["queued"] == counts["sending"] == 0

        await until(drained, timeout=150)
        writes = await plant.api.items("/api/writes")

    called = Counter(inputs["Quantity"] for inputs in plant.calls("production"))
    booked = {inputs["Quantity"] for inputs in plex.bookings("production")}
    assert max(called.values()) == 1
    assert len(booked) == len(plex.ledger)
    assert sorted(write["request"]["quantity"] - 1000 for write in writes) == list(range(1, WRITES + 1))
    for write in writes:
        in_ledger = write["request"]["quantity"] in booked
        assert write["state"] in (("sent", "unconfirmed") if in_ledger else ("unconfirmed",)), write
    for key in range(1, WORKCENTERS + 1):
        in_order = [
            inputs["Quantity"] for inputs in plant.calls("production") if inputs["Workcenter_Key"] == key
        ]
        assert in_order == sorted(in_order)

    # The run must have met what it is about, and still have got most of the work done.
    assert {call.fault for call in plex.calls} == {None, *FAULTS}
    assert any("interrupted" in write["result"] for write in writes)
    assert sum(write["state"] == "sent" for write in writes) > WRITES * 0.7
