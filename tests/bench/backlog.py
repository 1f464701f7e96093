"""Draining a long backlog of webhook messages, beside a short one."""

import asyncio

from tests.bench.figures import Figure, compared
from tests.bench.relays import Stations, floorline_relay
from tests.bench.stack import resident_mb
from tests.bench.wire import serials


async def _drain(stack, plan, stations, target, webhook_ids, count):
    rate, memory = Figure("/s"), Figure(" MB")

    async def all_webhooks(action):
        await asyncio.gather(
            *(stack.admin.webhooks.post(f"/api/webhooks/{w}/{action}", {}) for w in webhook_ids)
        )

    for _ in range(plan.runs):
        wanted, peak = serials(count), 0
        await all_webhooks("pause")
        await stations.post_in_batches(target, wanted, 500, clients=2)
        with stack.costs(f"A message of {count:,}", count):
            draining = asyncio.create_task(stations.receiver.rate(wanted, all_webhooks("resume")))
            while not draining.done():
                await asyncio.wait([draining], timeout=0.5)
                peak = max(peak, resident_mb(stack.pids["webhook-dispatcher"]))
        rate.runs.append(draining.result())
        memory.runs.append(peak)
    return rate, memory


async def measure(stack, plan):
    short, long = plan.size(20_000), plan.size(200_000)
    async with Stations(16) as stations:
        relay = await floorline_relay(stack, stations)
        short_rate, short_memory = await _drain(stack, plan, stations, *relay, short)
        long_rate, long_memory = await _drain(stack, plan, stations, *relay, long)
    baseline = f"A backlog of {short:,}"
    return [
        compared(f"Draining a backlog of {long:,}", long_rate, baseline, short_rate, "at least", 0.8),
        compared(
            "The dispatcher's peak memory meanwhile", long_memory, baseline, short_memory, "at most", 1.1
        ),
    ]
