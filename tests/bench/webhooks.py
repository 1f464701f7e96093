"""A thousand webhooks of which a hundred are dead, beside sixteen healthy ones."""

import socket

from tests.bench.figures import Figure, compared
from tests.bench.relays import Stations, add_webhook, floorline_relay
from tests.bench.wire import serials


async def _rates(stack, plan, stations, target, dead):
    """Dead webhooks get their share of the events, and only deliveries to the healthy count."""
    figure, count = Figure("/s"), plan.size(10_000)
    for size in (count // 2, *[count] * plan.runs):
        posted = serials(size)
        wanted = [serial for serial in posted if serial % stations.count not in dead]
        with stack.costs(f"An event, with {stations.count:,} webhooks", size):
            figure.runs.append(await stations.receiver.rate(wanted, target.flat_out(stations.post, posted)))
    del figure.runs[0]  # it warmed up
    return figure


async def measure(stack, plan):
    few, many = 16, plan.size(1000)
    async with Stations(few) as stations:
        target, _ = await floorline_relay(stack, stations)
        baseline = await _rates(stack, plan, stations, target, ())

        stations.count, dead = many, range(many - many // 10, many)
        with socket.socket() as not_listening:
            not_listening.bind(("127.0.0.1", 0))
            deaths = (f"http://127.0.0.1:{not_listening.getsockname()[1]}/", f"{stations.receiver.url}/hang")
            for station in range(few, many):
                await add_webhook(
                    stack, station, deaths[station % 2] if station in dead else stations.url(station)
                )
            crowded = await _rates(stack, plan, stations, target, dead)
    work = f"Deliveries among {many:,} webhooks, {len(dead)} dead"
    return [compared(work, crowded, f"{few} healthy ones", baseline, "at least", 0.7)]
