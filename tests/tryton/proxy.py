"""A proxy in front of Tryton that deals a planned fault to one step of a write's booking."""

import asyncio
import json
from base64 import urlsafe_b64decode
from contextlib import suppress

from aiohttp import web

from floorline_sim.http_server import HttpServer, hang_up

_FORWARDED_HEADERS = ("Authorization", "X-Tryton-Context", "Content-Type")


class FaultyProxy(HttpServer):
    """`faults[write_id, step]` is dealt once. A step is `search`, `create` or the name of an action.

    A fault is "forbid", "drop request", "drop answer", "delay request", "delay answer", or a function that is
    awaited after Tryton has acted and before it is heard from. A delay lasts until `end_delays`.
    """

    def __init__(self, tryton):
        super().__init__()
        self.faults = {}
        self._http = tryton.http
        self._write_ids = {}  # by the path of their record
        self._one_at_a_time = asyncio.Lock()  # SQLite has one writer
        self._delays_ended = asyncio.Event()

    async def end_delays(self):
        """Returns once Tryton has dealt with the requests that were held back."""
        self._delays_ended.set()
        await asyncio.gather(*self._handlers)

    async def handle(self, request):
        body = await request.read()
        write_id, step = self._identify(request, body)
        fault = self.faults.pop((write_id, step), None)
        if fault == "forbid":
            return web.Response(status=403)
        if fault == "drop request":
            return hang_up(request)
        if fault == "delay request":
            await self._delays_ended.wait()
        headers = {name: request.headers[name] for name in _FORWARDED_HEADERS if name in request.headers}
        async with self._one_at_a_time:
            answer = await self._http.request(request.method, request.raw_path, headers=headers, content=body)
        if step == "create" and answer.is_success:
            self._write_ids[f"{request.path}/{answer.json()['id']}"] = write_id
        if fault == "drop answer":
            return hang_up(request)
        if fault == "delay answer":
            await self._delays_ended.wait()
        elif callable(fault):
            await fault()
        content_type = {"Content-Type": answer.headers["Content-Type"]}
        return web.Response(status=answer.status_code, body=answer.content, headers=content_type)

    def _identify(self, request, body):
        if request.method == "GET":
            with suppress(KeyError):
                domain = json.loads(urlsafe_b64decode(request.query["d"]))
                return {name: value for name, _, value in domain}["reference"], "search"
            return None, None
        record, _, action = request.path.rpartition("/")
        if record in self._write_ids:
            return self._write_ids[record], action
        return json.loads(body).get("reference"), "create"
