"""Quality, who holds lots and units and releases them, and people who handle units whether held or not."""

import asyncio
import itertools
import random
import time

from tests.chaos.evidence import Action
from tests.chaos.held import Confirmation, Hold, Release, held_units

REASON = "Cracks at the edge"
#: Longer than Floorline waits for its log, or for a hold to come into force, before it answers.
PATIENCE_SEC = 7


def outcome_of(answer):
    if answer.is_success:
        return "done"
    assert answer.status_code in (404, 409), answer.text
    return "refused" if REASON in answer.text else "failed"


class Holding:
    def __init__(self, people, *, receiver):
        """`receiver` is a role whose handoffs nobody else answers."""
        self._people = people
        self._admin = people.admin
        self._machines = people.machines
        self._evidence = people.evidence
        self._receiver = receiver
        self._luck = random.Random(f"{people.seed}holding")
        self._numbers = itertools.count(1)
        self._containers = {}  # by unit: the number that the ERP gave it, as a hold's recall showed it

    def submitters(self):
        return [self._hold_lots(), self._hold_units(), self._handle_free_units()]

    async def _hold_lots(self):
        async for key in self._people.paced("lot-hold", 1):
            if works := [work for work in self._machines.acked_works() if work.lots]:
                await self._contain(key, Hold(works[-1].lots[0]))

    async def _hold_units(self):
        """Some of these are on their way, and some have ended their route."""
        async for key in self._people.paced("unit-hold", 1):
            if works := self._machines.acked_works()[-15:]:
                await self._contain(key, Hold(self._luck.choice(works).unit, of_unit=True))

    async def _handle_free_units(self):
        """Packs and moves units, so that holds find some in boxes and some with a move queued."""
        async for _ in self._people.paced("handler", 1.5):
            if works := self._machines.acked_works()[-15:]:
                await self._luck.choice([self._pack, self._move])(self._luck.choice(works).unit)

    async def _post(self, api, path, body, **options):
        return await self._people.insist(api, "POST", path, body, timeout=PATIENCE_SEC, **options)

    async def _contain(self, key, hold):
        """Places a hold, tries its units for some rounds once it is in force, and releases it."""
        what, asked_at = {"units": [hold.name]} if hold.of_unit else {"lot": hold.name}, time.time()
        answer = await self._post(self._admin.rows, "/api/holds", {"key": key, "reason": REASON, **what})
        if answer.status_code == 404:  # the log has yet to hear of the unit
            return
        assert answer.is_success, answer.text
        self._evidence.holds.append(hold)
        if answer.status_code == 201:
            hold.confirmations.append(Confirmation(time.time(), asked_at))
        path, known_by = f"/api/holds/{answer.json()['id']}", asked_at
        for rounds_left in reversed(range(self._luck.randint(3, 6))):
            known_by = await self._confirm(hold, path, known_by)
            held = sorted(
                each.unit
                for each in held_units(self._evidence, [hold])
                if each.unit not in hold.unit_releases
            )
            self._machines.held_parts[key] = held
            if held:
                tries = (self._receive, self._pack, self._start, self._move)
                await asyncio.gather(*(attempt(self._luck.choice(held)) for attempt in tries))
            if self._people.winding_down.is_set():
                break
            if rounds_left == 1 and len(held) > 1:
                await self._release(hold, path, self._luck.choice(held))
            await asyncio.sleep(1 / self._people.pace)
        del self._machines.held_parts[key]
        await self._release(hold, path)

    async def _confirm(self, hold, path, known_by):
        """Waits until the hold is in force. After a recall that is not behind, that goes for new work too."""
        rows, containers = self._admin.rows, {}
        while True:
            asked_at = time.time()
            recall = await self._people.insist(
                rows, "GET", f"/api/trace/lots/{hold.name}", params={"partial": True}, timeout=PATIENCE_SEC
            )
            if recall.is_success and all(d["cause"] == "unknown-lots" for d in recall.json()["doubts"]):
                known_by, units = asked_at, recall.json()["units"] + recall.json()["standsFor"]
                containers = {unit["unitId"]: name for unit in units for name in unit.get("names", ())}
            if (await self._people.insist(rows, "GET", path)).json()["inForce"]:
                hold.confirmations.append(Confirmation(time.time(), known_by))
                self._containers |= containers
                return known_by
            await asyncio.sleep(0.2)

    async def _release(self, hold, path, unit=None):
        weights = (1, 1, 1) if unit or hold.of_unit else (6, 1, 1)
        [decision] = self._luck.choices(["use", "rework", "scrap"], weights)
        body = {"decision": decision, "note": "Looked at"}
        if unit:
            hold.unit_releases[unit], body["units"] = Release(time.time(), decision), [unit]
        else:
            hold.ending = Release(time.time(), decision)
        answer = await self._post(self._admin.rows, f"{path}/release", body)
        assert answer.is_success, answer.text

    async def _try(self, kind, unit, api, path, body, **options):
        """It waits for a frozen replica, which would carry out an abandoned call after the release."""
        began = time.time()
        answer = await self._people.insist(api, "POST", path, body, timeout=None, **options)
        self._evidence.actions.append(Action(kind, unit, began, time.time(), outcome_of(answer)))

    async def _receive(self, unit):
        """The line takes a held unit off its own handoffs, so this is one that a person has made."""
        facets = {"siteId": "site-1", "units": [{"unitId": unit}]}
        handoff = {"role": self._receiver, "type": "handoff", "metadata": facets}
        row = await self._post(self._admin.rows, "/api/escalations", handoff)
        assert row.is_success, row.text
        path = f"/api/escalations/{row.json()['id']}"
        answer = {"resolution": {"received": True}}
        await self._try("received", unit, self._admin.rows, f"{path}/resolve", answer)
        await self._post(self._admin.rows, f"{path}/cancel", {})  # or a refused one would stay open

    async def _pack(self, unit):
        path = f"/api/packages/BOX-{next(self._numbers)}/add"
        await self._try("packed", unit, self._admin.rows, path, {"units": [unit]})

    async def _start(self, unit):
        again = self._machines.route_again(f"again-{next(self._numbers)}", unit, self._luck)
        await self._try("started", unit, self._admin.gateway, "/api/routes", again)

    async def _move(self, unit):
        container = self._containers.get(unit) or self._machines.container_of(unit)
        location = f"BAY-{next(self._numbers)}"
        self._evidence.units_by_container[container] = unit
        move = {"kind": "container_move", "container": container, "request": {"location": location}}
        headers = {"Idempotency-Key": location}
        await self._try("moved", unit, self._admin.outbox, "/api/moves", move, headers=headers)
