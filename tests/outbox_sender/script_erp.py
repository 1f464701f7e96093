"""A small REST ERP, and the script that connects a company to it."""

from collections import deque

from aiohttp import web

from floorline_sim.http_server import HttpServer, hang_up, json_response

FUNCTIONS = {
    "book": """
        if (context.kind === "status") return {outcome: "refused", reason: "it keeps no statuses"};
        const answer = http.post(`${url}/${context.id}`, context.request);
        if (answer.status === 401) return REJECTED;
        return {outcome: "booked", ...answer.json()};""",
    "find": """
        const answer = http.get(`${url}/${context.id}`);
        return answer.ok ? {outcome: "found", ...answer.json()} : {outcome: "not_found"};""",
    "check": """return http.get(`${url}/`).status === 401 ? REJECTED : {outcome: "ok"};""",
}


class RestErp(HttpServer):
    """`faults` has one for each of the next bookings: `drop`, or `drop-after`, which books first."""

    def __init__(self):
        super().__init__()
        self.ledger, self.faults = [], deque()
        self.rejects, self.rejections, self.drops_finds = False, 0, False

    async def handle(self, request):
        entry_id = request.path.strip("/")
        if self.rejects:
            self.rejections += 1
            return web.Response(status=401)
        if request.method == "POST":
            fault = self.faults.popleft() if self.faults else None
            if fault != "drop":
                self.ledger.append((entry_id, await request.json()))
        else:
            fault = entry_id and self.drops_finds
        if fault:
            return hang_up(request)
        numbers = [number for number, (booked, _) in enumerate(self.ledger, 1) if booked == entry_id]
        if not numbers:
            return web.Response(status=404)
        return json_response({"reference": f"R{numbers[0]}", "container": f"LOT-{numbers[0]}"})

    async def save_script(self, admin, **functions):
        """`functions` replace the usual bodies, and None leaves one out."""
        source = [
            f"const url = '{self.url}';",
            "const REJECTED = {outcome: 'not_reached', credentials: true, reason: 'it rejects the key'};",
            *(
                f"function {name}(context) {{{body}}}"
                for name, body in (FUNCTIONS | functions).items()
                if body
            ),
        ]
        await admin.hooks.put(f"/api/allowed-hosts/{self.host}:{self.port}", {})
        script = {"name": " ".join(["Link", *functions]), "source": "\n".join(source)}
        return (await admin.hooks.post("/api/scripts", script))["id"]
