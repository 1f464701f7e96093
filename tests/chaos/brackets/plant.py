"""The bracket plant: a company of its own, with presses, a connector, a scripted ERP and a ladder."""

import asyncio
import random
import time
from collections import Counter

from floorline_sim.receiver import Receiver
from tests.chaos import gathering, summary
from tests.chaos.brackets.checker import judge_brackets
from tests.chaos.brackets.erp import UnreliableErp
from tests.chaos.brackets.evidence import PRESSES, TESTER, WELDER, BracketEvidence, CoilRecall, Entry, Step
from tests.chaos.brackets.machines import LADDER, LINE, PLACE, BracketMachines
from tests.chaos.evidence import Action
from tests.chaos.holding import Holding
from tests.chaos.people import People

#: Rows that tell a person of a write that is not booked, besides the one that names it.
UNSENT_ROWS = {"writes-unsent", "unsent-writes", "scrap-not-booked"}


class BracketPlant(People):
    ROLES = ("packer", "line-operator", "rework-bench")

    def __init__(self, admin, mail, seed, *, drop_share, pace):
        evidence = BracketEvidence(ladder=LADDER)
        super().__init__(admin, BracketMachines(evidence, seed, admin.site.folder), evidence, seed, pace / 2)
        self.answers = {"handoff": self._receive, "handoff-error": self._decide}
        self._erp = UnreliableErp(seed, drop_share, self._log_booking)
        self._receiver = Receiver()
        self._mail = mail
        self._luck = random.Random(f"{seed}bracket people")

    async def open(self, world):
        await world.enter_async_context(self._erp)
        await world.enter_async_context(self._receiver)
        await self._erp.connect(self.admin)
        for role in ("maintenance", *LADDER):
            person = {"name": role, "roles": [role], "email": f"{role}@example.com"}
            await self.admin.rows.post("/api/users", person)
        webhook = {"name": "steps", "url": f"{self._receiver.url}/steps", "events": ["escalation.escalated"]}
        await self.admin.webhooks.post("/api/webhooks", webhook)
        await self.machines.open(self.admin, world)

    def attendants(self):
        machines = self.machines
        return [
            self.answer_rows(),
            self.screens.watch_answers(),
            machines.time_acks(),
            machines.run_tester(self.status_of),
        ]

    def submitters(self):
        return [
            self._run_press(PRESSES[0], self.machines.run_plc_press),
            self._run_press(PRESSES[1], self.machines.run_mqtt_press),
            self.machines.run_welder(self.winding_down),
            self._call_for_help(),
            self.recall_lots(),
            self._recall_coils(),
            self.screens.watch_bookings(),
            *Holding(self, receiver="shipper").submitters(),
        ]

    def name_in_ledger(self, write):
        return write["id"]

    def _log_booking(self, entry_id, body):
        kind, unit, request, at = body["kind"], body["unitId"], body["request"], time.time()
        if kind == "container_move":
            moved = self.evidence.units_by_container[body["details"]["container"]]
            self.evidence.actions.append(Action("moved in the ERP", moved, at, at))
            return
        is_repeat = entry_id in self.evidence.booked_at
        self.evidence.booked_at.setdefault(entry_id, at)
        container = request.get("container") or self._erp.container_of(entry_id)
        self.evidence.erp_ledger.append(Entry(entry_id, kind, unit, request["quantity"], container))
        if kind == "production" and (press := body["details"]["workcenter"]) in PRESSES and not is_repeat:
            self.machines.log_container(press, unit, request["quantity"])

    def _receive(self, facets, units):
        """The packer's row opens while the tester still has the unit."""
        if not facets.get("rework") and set(units) & set(self.machines.at_tester):
            return None
        return {"received": True}

    async def resolve(self, row, resolution):
        await super().resolve(row, resolution)
        if row["type"] == "handoff" and row["metadata"].get("rework"):
            for unit in row["metadata"]["units"]:
                self.machines.bring_to_tester(unit["unitId"])

    def _decide(self, facets, units):
        if "retry" in facets["decisions"] and set(units) <= set(self.machines.at_tester):
            return {"decision": "retry"}
        return {"decision": self._luck.choice([d for d in facets["decisions"] if d in ("rework", "scrap")])}

    async def _run_press(self, name, run):
        """At the end of the shift its operator closes the last container, once all its parts have come."""
        await run(self.winding_down)
        log, path = self.evidence.presses[name], f"{LINE}/machines/{name}"
        for _ in range(40):  # the checker names a count that is still short after that
            await asyncio.sleep(1)
            machine = await self.read(self.admin.gateway, path)
            if machine["count"] == {"good": log.good, "reject": log.reject}:
                break
        await asyncio.sleep(3)  # an earlier call could be taken for a repeat
        answer = await self.insist(self.admin.gateway, "POST", f"{path}/close-container", {}, timeout=7)
        assert answer.is_success, answer.text

    async def _recall_coils(self):
        async for _ in self.paced("coils", 2):
            press = self.evidence.presses[self._luck.choice(PRESSES)]
            counted = (await self.read(self.admin.gateway, f"{LINE}/machines/{press.name}"))["count"]["good"]
            index = sum(start < counted for start in press.coil_starts) - 1
            if counted and (listed := await self.recall(press.coil_named(index))) is not None:
                self.evidence.coil_recalls.append(CoilRecall(press.name, index, counted, listed))

    async def _call_for_help(self):
        """Nobody comes until the call has climbed the whole ladder."""
        async for _ in self.paced("help", 1):
            call, began = PLACE | {"kind": "maintenance", "stationId": WELDER}, time.time()
            answer = await self.insist(self.admin.rows, "POST", "/api/help", call)
            assert answer.is_success, answer.text
            row = answer.json()
            self.evidence.calls_for_help.setdefault(row["id"], began)
            while row["escalatedTo"] != list(LADDER):
                await asyncio.sleep(1)
                row = await self.read(self.admin.rows, f"/api/escalations/{row['id']}")
            await self.resolve(row, {})

    async def broken_promises(self):
        evidence = self.evidence
        pending = await gathering.gather_common(evidence, self.admin)
        named = {row["metadata"].get("writeId") for row in pending}
        has_unsent_row = any(UNSENT_ROWS & {row["type"], row["subtype"]} for row in pending)
        evidence.scrap_asked_about = gathering.units_on(
            row for row in pending if row["type"] == "scrap-not-booked"
        )
        evidence.writes = [
            Entry(
                *(write["id"], write["kind"], write["unitId"], write["request"]["quantity"]),
                container=write["request"].get("container"),
                state=write["state"],
                has_row=write["id"] in named or (write["state"] == "not_sent" and has_unsent_row),
            )
            for write in await self.admin.outbox.items("/api/writes")
        ]
        evidence.steps = [
            Step(event["id"], event["data"]["id"], event["data"]["stepRole"], delivery.at)
            for delivery in self._receiver.deliveries
            for event in [delivery.json()]
        ]
        evidence.emails = {
            role: {
                m.message["Message-ID"] for m in self._mail.mail if m.recipients == [f"{role}@example.com"]
            }
            for role in LADDER
        }
        return judge_brackets(evidence)

    def summary(self):
        evidence = self.evidence
        works = Counter(work.machine for work in evidence.works)
        return [
            *(
                f"Press   {name}: {press.good} good parts of {len(press.coil_starts)} coils in {works[name]} "
                f"containers, {press.reject} rejects"
                for name, press in evidence.presses.items()
            ),
            f"Welded  {works[WELDER]} assemblies, in {works[TESTER]} leak tests",
            f"Writes  {summary.tally(Counter(write.state for write in evidence.writes))}; "
            f"the ERP dropped {self._erp.dropped} calls",
            f"Ladder  {len(evidence.calls_for_help)} calls for help; "
            f"{len({step.event_id for step in evidence.steps})} steps in all, "
            f"{sum(map(len, evidence.emails.values()))} emails",
            f"Coils   {len(evidence.coil_recalls)} whole recalls meanwhile",
            *summary.of_any_plant(evidence),
        ]
