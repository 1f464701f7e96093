"""Events to webhooks, beside Celery, Node-RED and the release."""

from tests.bench.figures import Figure, compared
from tests.bench.relays import Stations, celery_relay, floorline_relay, node_red_relay
from tests.bench.stack import RELEASE, THE_RELEASE, new_stack
from tests.bench.wire import serials


async def measure(stack, plan):
    async with (
        Stations(16) as stations,
        new_stack(RELEASE) as release,
        celery_relay(stack, stations) as celery,
        node_red_relay(stack, stations) as node_red,
    ):
        floorline, _ = await floorline_relay(stack, stations)
        released, _ = await floorline_relay(release, stations)
        contenders = {
            "Floorline": (stack, floorline, 10_000),
            "Celery": (stack, celery, 2500),
            "Node-RED": (stack, node_red, 10_000),
            THE_RELEASE: (release, released, 10_000),
        }
        rates = {name: Figure("/s") for name in contenders}
        delays = {name: Figure(" ms") for name in ("Floorline", "Celery")}
        batched = Figure("/s")

        for _, target, count in contenders.values():
            await stations.rate(target, plan.size(count))  # warms it up
        for _ in range(plan.runs):
            for name, (its_stack, target, count) in contenders.items():
                with its_stack.costs(f"{name}, an event", plan.size(count)):
                    rates[name].runs.append(await stations.rate(target, plan.size(count)))
            wanted = serials(plan.size(20_000))
            with stack.costs("Floorline, an event in a batch", len(wanted)):
                posting = stations.post_in_batches(floorline, wanted, 100)
                batched.runs.append(await stations.receiver.rate(wanted, posting))
            for name, delay in delays.items():
                _, target, _ = contenders[name]
                delay.runs.append(await stations.receiver.median_ms(target, stations.post, plan.size(150)))

    ours = rates["Floorline"]
    return [
        compared("Events posted singly", ours, "Celery", rates["Celery"], "at least", 4.5),
        compared(
            "An event's median time at 50/s", delays["Floorline"], "Celery", delays["Celery"], "under", 1
        ),
        compared("Events posted singly", ours, "Node-RED", rates["Node-RED"], "at least", 1.2),
        compared("Events posted singly", ours, THE_RELEASE, rates[THE_RELEASE], "at least", 1),
        compared(
            "Events posted 100 at a time", batched, "Node-RED, singly", rates["Node-RED"], "at least", 2
        ),
    ]
