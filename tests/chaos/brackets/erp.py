"""The bracket plant's ERP, which a script connects. It drops some calls, before or after it books them."""

import random

from tests.outbox_sender.script_erp import RestErp

BOOK = """
    const {kind, unitId, request, details} = context;
    const answer = http.post(`${url}/${context.id}`, {kind, unitId, request, details});
    return {outcome: "booked", ...answer.json()};"""


class UnreliableErp(RestErp):
    """Calls `on_booking(entry_id, body)` for each new entry of its ledger."""

    def __init__(self, seed, drop_share, on_booking):
        super().__init__()
        self._luck = random.Random(f"{seed}erp")
        self._drop_share = drop_share
        self._on_booking = on_booking
        self._announced = self.dropped = 0

    async def connect(self, admin):
        connection = {"name": "Ledger", "scriptId": await self.save_script(admin, book=BOOK), "timeoutSec": 3}
        await admin.outbox.put("/api/erp-script", connection)

    def container_of(self, entry_id):
        """The number that it answers for a production."""
        return next(f"LOT-{number}" for number, (each, _) in enumerate(self.ledger, 1) if each == entry_id)

    async def handle(self, request):
        await request.read()
        if request.method == "POST" and self._luck.random() < self._drop_share:
            self.dropped += 1
            self.faults.append(self._luck.choice(["drop", "drop-after"]))
        response = await super().handle(request)
        for entry in self.ledger[self._announced :]:
            self._on_booking(*entry)
        self._announced = len(self.ledger)
        return response
