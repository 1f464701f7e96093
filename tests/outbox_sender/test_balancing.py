"""Workcenters move to a second sender while they book."""

from tests.outbox_sender.plant import Plant, production
from tests.support.waiting import until

WORKCENTERS = {"cut": 1, "bond": 2}


async def test_busy_workcenters_are_shared_and_each_write_is_booked_once_in_order(site):
    first, _ = await site.start("outbox-sender", "hook-runner")
    async with Plant(site) as plant:
        for name, key in WORKCENTERS.items():
            await plant.workcenter(name, plexKey=key, plexCode=name)
        rounds = []

        async def submit_more():
            rounds.append([await plant.submit(production(len(rounds) + 1, name)) for name in WORKCENTERS])

        async def are_shared_by(*replicas):
            await submit_more()
            for write in rounds[-2] if len(rounds) > 1 else ():
                await plant.reaches(write, "sent")
            return all([await each.leases_held("outbox") == 2 / len(replicas) for each in replicas])

        await until(lambda: are_shared_by(first))
        [second] = await site.start("outbox-sender")
        await until(lambda: are_shared_by(first, second))
        await submit_more()

        for write in rounds[-1]:
            await plant.reaches(write, "sent")
        for key in WORKCENTERS.values():
            booked = [
                each["Quantity"]
                for each in plant.plex.bookings("production")
                if each["Workcenter_Key"] == key
            ]
            assert booked == list(range(1, len(rounds) + 1))
        assert not any(call.overlapped for call in plant.plex.calls)
    assert first.errors + second.errors == []
