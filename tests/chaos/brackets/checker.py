"""Judges the bracket plant from outside: by the presses' counters, the ERP's ledger, webhooks and mail."""

from collections import Counter, defaultdict

from tests.chaos.brackets.evidence import SCRAP_BIN, TESTER, WELDER
from tests.chaos.checker import judge_any_plant


def judge_ledger(evidence):
    """Each write is booked once or is on a row, and the ERP has nothing else."""
    booked = Counter(entry.id for entry in evidence.erp_ledger)
    for write in evidence.writes:
        match write.state, booked[write.id]:
            case "sent", 1:
                pass
            case ("unconfirmed", 0 | 1) | ("not_sent", 0) if write.has_row:
                pass
            case state, times:
                yield f"the {write.kind} of {write.unit} is shown as {state}, and was booked {times} times"
    for entry_id in sorted(booked.keys() - {write.id for write in evidence.writes}):
        yield f"{entry_id} was booked, though Floorline shows no such write"


def accounted_for(evidence, kind):
    """What the ERP has, and what it lacks that is on a row."""
    booked = {entry.id: entry for entry in evidence.erp_ledger}
    on_rows = {write.id: write for write in evidence.writes if write.has_row}
    return [entry for entry in (on_rows | booked).values() if entry.kind == kind]


def judge_production(evidence):
    """Every part is accounted for once."""
    entries = accounted_for(evidence, "production")
    times = Counter(entry.unit for entry in entries)
    yield from (f"the production of {unit} was booked {n} times" for unit, n in times.items() if n > 1)
    machines = {work.unit: work.machine for work in evidence.works if work.machine != TESTER}
    for name, press in evidence.presses.items():
        if (booked := sum(e.quantity for e in entries if machines.get(e.unit) == name)) != press.good:
            yield f"{name} made {press.good} good parts, and {booked} are accounted for"
    for unit, machine in machines.items():
        if machine == WELDER and not times[unit]:
            yield f"the production of {unit} is neither booked nor on a row"
    for unit in sorted(times.keys() - machines.keys()):
        yield f"{unit} was booked, though no machine made it"


def judge_scrap(evidence):
    made = {entry.unit: entry for entry in accounted_for(evidence, "production")}
    rejects, scrapped = 0, defaultdict(list)
    for entry in accounted_for(evidence, "scrap"):
        if entry.container == SCRAP_BIN:
            rejects += entry.quantity
        else:
            scrapped[entry.unit].append((entry.container, entry.quantity))
    if rejects != (counted := sum(press.reject for press in evidence.presses.values())):
        yield f"the presses rejected {counted} parts, and {rejects} are accounted for"
    for unit in sorted(made.keys() | scrapped.keys()):
        is_owed = evidence.unit_statuses.get(unit) == "scrapped" and unit in made
        owed = [(made[unit].container, made[unit].quantity)] if is_owed else []
        may_wait = is_owed and (unit in evidence.scrap_asked_about or made[unit].state != "sent")
        if scrapped[unit] != owed and (scrapped[unit] or not may_wait):
            yield f"{unit} should be scrapped as {owed}, and was as {scrapped[unit]}"


def judge_coil_recalls(evidence):
    """A container is in a recall from its first part of that coil on, long before it is booked."""
    containers = defaultdict(list)
    for work in evidence.works:
        for lot in work.lots if work.parts else ():
            containers[lot].append(work)
    for recall in evidence.coil_recalls:
        press = evidence.presses[recall.press]
        coil = press.coil_named(recall.coil_index)
        for work in containers[coil]:
            first_part = max(work.parts.start, press.coil_starts[recall.coil_index])
            if first_part < recall.counted and work.unit not in recall.listed:
                yield f"a recall of {coil} was given as whole without {work.unit}"


def judge_assemblies(evidence):
    tested = {work.unit for work in evidence.works if work.machine == TESTER}
    for unit in (work.unit for work in evidence.works if work.machine == WELDER):
        if (status := evidence.unit_statuses.get(unit)) not in ("done", "scrapped", "manual"):
            yield f"the route of {unit} did not end: it is {status}"
        elif status == "done" and unit not in tested:
            yield f"{unit} was packed without a leak test"


def judge_ladders(evidence):
    """Each step happens once, in order and never early, and is emailed."""
    by_row, first_deliveries = defaultdict(list), {}
    for step in evidence.steps:
        if first_deliveries.setdefault(step.event_id, step) is step:
            by_row[step.row_id].append(step)
    roles = list(evidence.ladder)
    for row_id, steps in by_row.items():
        if len(reached := [step.role for step in steps]) > len(set(reached)):
            yield f"{row_id} climbed to {', '.join(reached)}"
    for row_id, called_at in evidence.calls_for_help.items():
        if (reached := list(dict.fromkeys(step.role for step in by_row[row_id]))) != roles:
            yield f"the call {row_id} reached {reached}, not {roles}"
        for step in by_row[row_id]:
            if step.at < called_at + evidence.ladder[step.role] - 0.5:  # a clock step is measured inexactly
                yield f"the call {row_id} reached {step.role} after only {step.at - called_at:.1f} s"
    steps = Counter(step.role for steps in by_row.values() for step in steps)
    for role in roles:
        if (emails := len(evidence.emails.get(role, ()))) != steps[role]:
            yield f"{role} was called {steps[role]} times, and got {emails} emails"


def judge_brackets(evidence):
    """Every broken promise, in words. An empty list is a pass."""
    return [
        *judge_ledger(evidence),
        *judge_production(evidence),
        *judge_scrap(evidence),
        *judge_coil_recalls(evidence),
        *judge_assemblies(evidence),
        *judge_ladders(evidence),
        *judge_any_plant(evidence),
    ]
