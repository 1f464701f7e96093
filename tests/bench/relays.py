"""The same webhooks and the same events, for Floorline and for its peers."""

import secrets
from contextlib import asynccontextmanager

from floorline_contracts.exact_json import dumps
from tests.bench.stack import INSTALLED, PEERS
from tests.bench.wire import CLIENTS, Receiver, serials
from tests.support.waiting import until

EVENT = "operation.completed"
BODY_BYTES = 500
_MODULES = INSTALLED / "node_modules"

_DATA = {
    "stationId": "station-%04d",
    "unitId": "SN%09d",
    "siteId": "site-1",
    "lineId": "line-1",
    "operationId": "bond",
    "orderId": "SO-1001",
    "operator": "ana",
    "measurements": {"widthMm": 120.25, "heightMm": 48.5, "passes": 3},
    "materials": [{"material": "film", "lot": "LOT-7"}, {"material": "glue", "lot": "LOT-31"}],
}
_PADDING = BODY_BYTES - len(dumps({"type": EVENT, "data": _DATA | {"note": ""}}) % (0, 0))
_BODY = dumps({"type": EVENT, "data": _DATA | {"note": "x" * _PADDING}})


class Stations:
    """Events take the stations in turn, and each station has a webhook whose rule picks its events."""

    def __init__(self, count):
        self.count = count
        self.receiver = Receiver(lambda serial, path, _: path == f"/{serial % self.count}")

    async def __aenter__(self):
        await self.receiver.__aenter__()
        return self

    async def __aexit__(self, *_):
        await self.receiver.__aexit__()

    def url(self, station):
        return f"{self.receiver.url}/{station}"

    def _body(self, serial):
        return _BODY % (serial % self.count, serial)

    async def post(self, connection, serial):
        await connection.call("POST", "/api/events", self._body(serial))

    async def post_in_batches(self, target, wanted, size, clients=CLIENTS):
        async def post(connection, start):
            bodies = map(self._body, wanted[start : start + size])
            await connection.call("POST", "/api/events", b"[%b]" % b",".join(bodies))

        await target.flat_out(post, range(0, len(wanted), size), clients)

    async def rate(self, target, count):
        wanted = serials(count)
        return await self.receiver.rate(wanted, target.flat_out(self.post, wanted))

    def for_a_peer(self):
        return [
            {"event": EVENT, "stationId": _name(n), "url": self.url(n), "secret": secrets.token_hex()}
            for n in range(self.count)
        ]


def _name(station):
    return _DATA["stationId"] % station


async def add_webhook(stack, station, url):
    rule = {"variable": "stationId", "comparer": "=", "value": _name(station)}
    setup = {"name": _name(station), "url": url, "events": [EVENT], "rules": [rule]}
    return (await stack.admin.webhooks.post("/api/webhooks", setup))["id"]


async def floorline_relay(stack, stations):
    """Gives the target, and the ids of its webhooks."""
    ids = [await add_webhook(stack, station, stations.url(station)) for station in range(stations.count)]
    return stack.target("webhook-dispatcher", await stack.token("mes", "integrator")), ids


@asynccontextmanager
async def celery_relay(stack, stations):
    celery = (INSTALLED / "venv/bin/celery", "--quiet", "--app=celery_relay:celery", "worker")
    quiet = ("--loglevel=error", "--without-gossip", "--without-mingle", "--without-heartbeat")
    webhooks = stations.for_a_peer()
    async with (
        stack.peer("Celery", *celery, "--concurrency=4", *quiet, WEBHOOKS=webhooks),
        stack.fastapi("celery_relay", WEBHOOKS=webhooks) as target,
    ):
        yield target


@asynccontextmanager
async def node_red_relay(stack, stations):
    node_red = (_MODULES / ".bin/node", _MODULES / "node-red/red.js", "--userDir", ".")
    command = (*node_red, "--settings", PEERS / "node_red_settings.js")
    async with stack.serving_peer("Node-RED", *command, WEBHOOKS=stations.for_a_peer()) as target:
        await until(lambda: stations.rate(target, 1))  # it listens before its flow has started
        yield target
