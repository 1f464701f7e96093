"""Scrap writes through a before hook to a Plex that answers at once, beside Celery and the release."""

from floorline_contracts.exact_json import dumps
from tests.bench.figures import Figure, compared
from tests.bench.relays import Stations, celery_relay
from tests.bench.stack import RELEASE, THE_RELEASE, new_stack
from tests.bench.wire import Receiver, serials
from tests.support.plant import add_hook, add_workcenter
from tests.support.waiting import until

WORKCENTERS = 16
HOOK = """
function main({ request }) {
  if (request.quantity > 100) return { veto: true, reason: "That much needs a supervisor." };
  return { patch: { reason: request.reason.toUpperCase() } };
}
"""

_WRITE = dumps(
    {"kind": "scrap", "workcenter": "wc-%d", "request": {"quantity": 2, "reason": "jam", "container": "SN%d"}}
)
_BOOKED = dumps({"outputs": {"Result_Error": False}, "rowLimitExceeded": False, "transactionNo": "1"})


async def _submit(connection, serial):
    await connection.call("POST", "/api/writes", _WRITE % (serial % WORKCENTERS, serial))


async def _set_up(stack, plex):
    """Gives the target, and the path of its hook."""
    admin = stack.admin
    await admin.outbox.put("/api/plex", {"baseUrl": plex.url, "username": "bench", "password": "bench"})
    for number in range(WORKCENTERS):
        await add_workcenter(admin, f"wc-{number}", number + 1)
    hook = await add_hook(admin, "before", HOOK)
    return stack.target("outbox-sender", await stack.token("mes", "integrator")), f"/api/hooks/{hook['id']}"


async def measure(stack, plan):
    reason = b'"JAM"'
    ours, theirs, earlier = Figure("/s"), Figure("/s"), Figure("/s")
    hooked, unhooked = Figure(" ms"), Figure(" ms")

    async def rate(name, its_stack, target, count):
        wanted = serials(plan.size(count))
        with its_stack.costs(f"{name}, a write", len(wanted)):
            return await plex.rate(wanted, target.flat_out(_submit, wanted))

    async def all_recorded_as_sent():
        return not await stack.sql("SELECT FROM outbox_sender.entries WHERE state <> 'sent' LIMIT 1")

    async with (
        Receiver(lambda _serial, _path, body: reason in body, _BOOKED) as plex,
        Stations(16) as stations,
        new_stack(RELEASE) as release,
        celery_relay(stack, stations) as celery,
    ):
        floorline, hook = await _set_up(stack, plex)
        released, _ = await _set_up(release, plex)

        await rate("Floorline", stack, floorline, 500)  # warms them up
        await rate(THE_RELEASE, release, released, 500)
        await stations.rate(celery, plan.size(1000))
        for _ in range(plan.runs):
            ours.runs.append(await rate("Floorline", stack, floorline, 2000))
            theirs.runs.append(await stations.rate(celery, plan.size(2500)))
            earlier.runs.append(await rate(THE_RELEASE, release, released, 2000))
            for figure, enabled, reason in ((unhooked, False, b'"jam"'), (hooked, True, b'"JAM"')):  # noqa: B007
                await stack.admin.hooks.patch(hook, {"enabled": enabled})
                figure.runs.append(await plex.median_ms(floorline, _submit, plan.size(150)))
        await until(all_recorded_as_sent)
    return [
        compared("Scrap writes with a before hook", ours, "Celery's events", theirs, "at least", 1),
        compared("Scrap writes with a before hook", ours, THE_RELEASE, earlier, "at least", 1),
        compared("A write's median time at 50/s", hooked, "With no hook", unhooked, "under", 4 / 3),
    ]
