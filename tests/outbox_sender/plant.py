"""A company with a Plex stand-in and a workcenter, and the calls that these tests keep making."""

from floorline_runtime.retention import delete_where
from floorline_sim.plex import PlexStandIn
from outbox_sender.entries.pruning import IS_UNNEEDED
from outbox_sender.tables import entries
from tests.support.waiting import until

SERVICES = ("outbox-sender", "hook-runner", "escalations-api")
WORKCENTER = {"siteId": "north", "plexKey": 101, "plexCode": "CUT"}


def scrap(container="S1", quantity=1, workcenter="cut", **fields):
    request = {"quantity": quantity, "reason": "jam", "container": container}
    return {"kind": "scrap", "workcenter": workcenter, "request": request, **fields}


def production(quantity=1, workcenter="cut"):
    return {"kind": "production", "workcenter": workcenter, "request": {"quantity": quantity}}


def status(key=7, **request):
    return {"kind": "status", "workcenter": "cut", "statusKey": key, "request": request}


def move(container="S1", location="A-01", **fields):
    return {"kind": "container_move", "container": container, "request": {"location": location}, **fields}


def build(*containers, **fields):
    return {"kind": "master_unit_build", "containers": containers, **fields}


def path(entry):
    return f"/api/{entry['id'].partition('_')[0]}s/{entry['id']}"


class Plant:
    def __init__(self, site):
        self.site = site
        self.plex = PlexStandIn()

    async def __aenter__(self):
        await self.plex.up()
        self.admin = await self.site.company()
        self.api = self.admin.outbox
        await self.connect()
        await self.workcenter()
        return self

    async def __aexit__(self, *_):
        await self.plex.down()

    async def connect(self, **settings):
        return await self.api.put("/api/plex", self.plex.settings | settings)

    async def workcenter(self, name="cut", **fields):
        return await self.api.put(f"/api/workcenters/{name}", WORKCENTER | fields)

    async def submit(self, body, by=None, **options):
        is_move = body["kind"] in ("container_move", "master_unit_build")
        api = by.outbox if by else self.api
        return await api.post("/api/moves" if is_move else "/api/writes", body, expect=202, **options)

    async def send(self, body, state="sent", by=None):
        return await self.reaches(await self.submit(body, by), state)

    async def reaches(self, entry, state, **fields):
        return await self.api.when(path(entry), state=state, **fields)

    async def read(self, entry):
        return await self.api.get(path(entry))

    async def do(self, action, entry, *, expect=200, actor=None, **body):
        """Decides on the attempt that it is at, unless `attempt` names another."""
        body.setdefault("attempt", (await self.read(entry))["attempt"])
        return await (actor or self.admin).outbox.post(f"{path(entry)}/{action}", body, expect=expect)

    async def prune(self):
        """Deletes what retention would if all of the company's entries were old."""
        db = await self.site.database("outbox-sender")
        await delete_where(db, entries, entries.c.company_id == self.admin.company_id, *IS_UNNEEDED)

    async def pause(self):
        await self.api.post("/api/sender/pause", {})

    async def resume(self):
        pause = (await self.api.get("/api/sender"))["paused"]
        await self.api.post("/api/sender/resume", {"since": pause["since"]})

    async def hook(self, body, kind="scrap", when="before", **fields):
        script = await self.admin.hooks.post(
            "/api/scripts",
            {"name": f"{when} {kind} {hash(body)}", "source": f"function main(context) {{{body}}}"},
        )
        hook = {"transaction": f"shop_floor.{kind}", "when": when, "scriptId": script["id"], **fields}
        return await self.admin.hooks.post("/api/hooks", hook)

    async def runs(self, entry, count=0):
        """The `context` of each of its hook runs, oldest first, once there are at least `count`."""
        ref = f"{'write' if entry['id'].startswith('write') else 'plex_move'}:{entry['id']}"

        async def enough():
            runs = await self.admin.hooks.items("/api/executions", ref=ref)
            return len(runs) >= count and [[run["input"] for run in reversed(runs)]]

        return (await until(enough))[0]

    async def rows(self, kind, **filters):
        return await self.admin.rows.items("/api/escalations", type=kind, **filters)

    async def row(self, kind, status="pending", but=None):
        """Waits for the only row of this type and status, leaving aside `but`."""

        async def just_one():
            rows = [r for r in await self.rows(kind, status=status) if not but or r["id"] != but["id"]]
            return len(rows) == 1 and rows[0]

        return await until(just_one)

    async def answer(self, row, **resolution):
        await self.admin.rows.post(f"/api/escalations/{row['id']}/resolve", {"resolution": resolution})

    def calls(self, source):
        return [call.inputs for call in self.plex.calls if call.source == source]
