"""A company's hooks, driven over the real bus from outbox-sender's place."""

import asyncio
from dataclasses import dataclass, field

from aiohttp import web

from floorline_contracts.base import new_id
from floorline_contracts.hooks import History, HookTarget, ReadHistory, RunAfterHooks, RunBeforeHooks
from floorline_runtime.problems import Unavailable
from tests.support.waiting import until

REQUESTS = {
    "status": {"description": "Running"},
    "scrap": {"quantity": 12, "reason": "Burr", "container": "S1", "description": None},
    "production": {"quantity": 40, "containerStatus": None, "description": None},
    "container_move": {"location": "Dock"},
    "master_unit_build": {},
    "container_status": {"status": "Hold", "description": "Cracks"},
}
SEND = "email.sendWithTemplate('notice', context.request, {to: 'a@plant.example'})"
SENT = {"state": "sent", "resultCode": 0, "resultMessage": "Success", "plexLogKey": 77}


def write(kind="scrap", *, approved=False, **request):
    return HookTarget(
        transaction=f"shop_floor.{kind}",
        ref=f"write:{new_id('write')}",
        attempt=1,
        site_id="north",
        request=REQUESTS[kind] | request,
        changeable=not approved and kind != "master_unit_build",
        details={"kind": kind, "workcenter": "press-7", "approved": approved},
        user="Ana Silva",
        surface="manual",
    )


def main(body):
    return f"async function main(context) {{ {body} }}"


def block_calls(receiver):
    """Blocks every call until the event that it returns is set."""
    release = asyncio.Event()

    async def blocked(_request):
        await release.wait()
        return web.Response()

    receiver.answer_always("/", blocked)
    return release


@dataclass
class Plant:
    site: object
    history: dict = field(default_factory=dict)

    async def start(self, **settings):
        async def read(call):
            past = self.history.get(call.company_id, [])
            if past is None:
                raise Unavailable("Postgres is away.")
            matching = [each for each in past if each.target.transaction == call.transaction]
            return History(attempts=matching[: call.limit])

        self.replicas = await self.site.start("hook-runner", **settings)
        self.sender = await self.site.play("outbox-sender", lambda rt: rt.calls.answer(ReadHistory, read))
        return self

    async def company(self):
        return Company(self, await self.site.company())


class Company:
    def __init__(self, plant, account):
        self.plant, self.account = plant, account
        self.id, self.api = account.company_id, account.hooks
        self.history = plant.history[self.id] = []

    async def script(self, body="", **fields):
        return await self.api.post("/api/scripts", {"name": "A script", "source": main(body), **fields})

    async def hook(self, body="", kind="scrap", when="before", script=None, **fields):
        script = script or await self.script(body)
        hook = {"transaction": f"shop_floor.{kind}", "when": when, "scriptId": script["id"], **fields}
        return await self.api.post("/api/hooks", hook)

    async def before(self, target=None, correlation_id=None):
        call = RunBeforeHooks(company_id=self.id, correlation_id=correlation_id, target=target or write())
        return await self.plant.sender.runtime.calls.ask("hook-runner", call, timeout=90)

    async def sent(self, *writes, correlation_id=None):
        fields = {"company_id": self.id, "correlation_id": correlation_id, "result": SENT}
        await self.plant.sender.emit(*(RunAfterHooks(target=each, **fields) for each in writes))

    async def executions(self, at_least=0, **filters):
        """Oldest first."""
        found = []

        async def enough():
            found[:] = await self.api.items("/api/executions", **filters)
            return len(found) >= at_least

        await until(enough)
        return found[::-1]

    async def allow(self, receiver):
        await self.api.put(f"/api/allowed-hosts/127.0.0.1:{receiver.port}", {})

    async def template(self, name="notice", **fields):
        body = {"subject": "Booked {{quantity}}", "text": "We booked {{quantity}}.", **fields}
        return await self.api.put(f"/api/email-templates/{name}", body)

    async def after_hooks_have_run(self):
        async def none_waiting():
            backlogs = (await self.api.get("/api/backlogs"))["items"]
            return [each["waiting"] for each in backlogs if each["queue"] == "after-hooks"] == [0]

        await until(none_waiting)
