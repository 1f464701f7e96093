"""Reads what Floorline shows at the end of a run, for the checker to compare with what the world saw."""

from floorline_contracts.bus import SERVICES


def units_on(rows):
    return {unit["unitId"] for row in rows for unit in row["metadata"].get("units", ())}


async def gather_common(evidence, admin):
    """Fills in what both plants have. Gives the rows that are pending."""
    await _gather_decisions(evidence, admin)
    await _gather_recalls(evidence, admin)
    ended = reversed(await admin.gateway.items("/api/routes", status="finished"))
    evidence.unit_statuses = {unit["unitId"]: unit["status"] for route in ended for unit in route["units"]}
    evidence.open_holds = len(await admin.rows.items("/api/holds", status="open"))
    evidence.parked_events = sum(
        [len(await admin.api(name).items("/api/parked-events")) for name in SERVICES]
    )
    return await admin.rows.items("/api/escalations", status="pending")


async def _gather_decisions(evidence, admin):
    """Only a stored answer counts: a hold may cancel a row just before the operator answers it."""
    answered = await admin.rows.items("/api/escalations", type="handoff-error", status="resolved")
    evidence.vouched_for = {
        (row["metadata"]["stoppedAt"], unit)
        for row in answered
        if row["resolution"].get("decision") == "accept"
        for unit in row["resolution"]["units"]
    }
    late = await admin.rows.items("/api/escalations", type="line-alarm", subtype="late-decision")
    evidence.decided_too_late = units_on(late)


async def _gather_recalls(evidence, admin):
    for lot in {lot for work in evidence.works for lot in work.lots}:
        answer = await admin.rows.send("GET", f"/api/trace/lots/{lot}")
        report = answer.json()
        evidence.final_recalls[lot] = (
            {unit["unitId"] for unit in report["units"]} if answer.is_success else report["detail"]
        )
        if answer.status_code == 409:  # so would the others be, each after a wait for the log
            return


async def gather_plex_writes(evidence, admin, pending):
    asked = {row["metadata"].get("writeId") for row in pending}
    evidence.write_states, evidence.production_states = {}, {}
    evidence.serials_asked_about, evidence.production_asked_about = set(), set()
    for write in await admin.outbox.items("/api/writes"):
        if write["kind"] == "scrap":
            name = write["request"]["container"]
            states, asked_about = evidence.write_states, evidence.serials_asked_about
        else:
            name = write["unitId"]
            states, asked_about = evidence.production_states, evidence.production_asked_about
        states.setdefault(name, []).append(write["state"])
        if write["id"] in asked:
            asked_about.add(name)
