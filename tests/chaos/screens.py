"""Reads what the dashboard's pages would show, as soon as it changes: saved, carried out and booked."""

import asyncio
import time

from tests.chaos.evidence import Answer


class Screens:
    def __init__(self, people):
        self._people = people
        self._evidence = people.evidence
        self._saved = {}  # answers, by row id

    def follow(self, row, given_at):
        """Watches the outcome of a decision about stopped units. The release's rows have none."""
        if "outcome" in row:
            facets, resolution = row["metadata"], row["resolution"]
            units = resolution.get("units") or [unit["unitId"] for unit in facets["units"]]
            answer = Answer(resolution["decision"], tuple(units), facets.get("toMachine"), given_at)
            self._evidence.answers.append(answer)
            self._saved[row["id"]] = answer

    async def watch_answers(self):
        while True:
            for row_id, answer in list(self._saved.items()):
                row = await self._people.read(self._people.admin.rows, f"/api/escalations/{row_id}")
                if row["outcome"] != "saved":
                    answer.shown_at = time.time()
                    if answer.decision == "scrap":
                        answer.statuses = {unit: await self._people.status_of(unit) for unit in answer.units}
                    answer.outcome = row["outcome"]
                    del self._saved[row_id]
            await asyncio.sleep(0.3)

    async def watch_bookings(self):
        async for _ in self._people.paced("outbox page", 2):
            page = await self._people.read(self._people.admin.outbox, "/api/writes", state="sent", limit=10)
            for write in page["items"]:
                if name := self._people.name_in_ledger(write):
                    self._evidence.shown_booked_at.setdefault(name, time.time())
