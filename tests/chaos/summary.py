"""Counts what a run has really exercised, since a pass means little without that."""

from collections import Counter

from tests.chaos.held import actions_on_held_units, held_units


def tally(counts):
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))


def refusals(evidence):
    """By kind: the attempts on held units that were refused with the hold's reason."""
    return Counter(action.kind for action in actions_on_held_units(evidence) if action.outcome == "refused")


def of_any_plant(evidence):
    held, refused = held_units(evidence), refusals(evidence)
    decisions = Counter(each.release.decision for each in held)
    done = Counter(action.kind for action in evidence.actions if action.outcome == "done")
    return [
        f"Units   {tally(Counter(evidence.unit_statuses.values()))}",
        f"Recalls {len(evidence.recalls)} whole meanwhile, {len(evidence.final_recalls)} at the end",
        f"Holds   {len(evidence.holds)}, {sum(hold.of_unit for hold in evidence.holds)} on a unit; "
        f"they bound {len({each.unit for each in held})} units: "
        f"{len({each.unit for each in held if each.is_assembly})} as assemblies, "
        f"{len({each.unit for each in held if each.made_after_hold})} made after the hold",
        f"Release {decisions.total()} of a unit from a hold: {tally(decisions)}",
        f"Held    {len(actions_on_held_units(evidence))} attempts, {refused.total()} refused with the "
        f"hold's reason: {tally(refused)}",
        f"Handled {tally(done)}",
        f"Shown   {len(evidence.shown_booked_at)} writes as booked; "
        f"answers: {tally(Counter(str(answer.outcome) for answer in evidence.answers))}",
    ]
