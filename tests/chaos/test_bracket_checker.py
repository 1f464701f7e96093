from dataclasses import replace

import pytest

from tests.chaos.brackets.checker import judge_brackets
from tests.chaos.brackets.evidence import (
    SCRAP_BIN,
    TESTER,
    WELDER,
    BracketEvidence,
    CoilRecall,
    Entry,
    PressLog,
    Step,
)
from tests.chaos.evidence import Action, Work
from tests.chaos.held import Confirmation, Hold, Release


def sound():
    """The coil changes in the second of three containers. A1 passes after a rework, and A2 is scrapped."""
    press = PressLog("press-01", good=50, reject=3, coil_starts=[0, 30])
    ledger = [
        Entry("w1", "production", "C1", 20, "LOT-1"),
        Entry("w2", "production", "C2", 20, "LOT-2"),
        Entry("w3", "production", "C3", 10, "LOT-3"),
        Entry("w4", "production", "A1", 1, "LOT-4"),
        Entry("w5", "production", "A2", 1, "LOT-5"),
        Entry("w6", "scrap", "A2", 1, "LOT-5"),
        Entry("w7", "scrap", "R1", 3, SCRAP_BIN),
    ]
    return BracketEvidence(
        presses={press.name: press},
        works=[
            *(press.fill(entry.unit, entry.quantity) for entry in ledger[:3]),
            Work(WELDER, "A1", lots=("C1",)),
            Work(WELDER, "A2", lots=("C3",)),
            Work(TESTER, "A1", "reject"),
            Work(TESTER, "A1"),
        ],
        known_at={("press-01", "C1"): 1, (WELDER, "A1"): 2},
        holds=[Hold("COIL-1-0", confirmations=[Confirmation(10, 9)], ending=Release(20, "use"))],
        erp_ledger=ledger,
        writes=list(ledger),
        unit_statuses={"C1": "done", "C2": "done", "C3": "done", "A1": "done", "A2": "scrapped"},
        final_recalls={
            "COIL-1-0": {"C1", "C2", "A1"},
            "COIL-1-1": {"C2", "C3", "A2"},
            "C1": {"A1"},
            "C3": {"A2"},
        },
        coil_recalls=[CoilRecall("press-01", 1, counted=40, listed=frozenset({"C2"}))],
        ladder={"supervisor": 3, "manager": 6},
        calls_for_help={"row": 100},
        steps=[
            Step("e1", "row", "supervisor", 103),
            Step("e2", "row", "manager", 106),
            Step("e1", "row", "supervisor", 107),  # delivered again
        ],
        emails={"supervisor": {"m1"}, "manager": {"m2"}},
    )


def book(evidence, *fields):
    for entries in (evidence.erp_ledger, evidence.writes):
        entries.append(Entry(*fields))


def lose(evidence, index):
    del evidence.erp_ledger[index], evidence.writes[index]


def change(entries, index, **fields):
    entries[index] = replace(entries[index], **fields)


def repeat_step(evidence):
    evidence.steps.append(Step("e3", "row", "manager", 108))
    evidence.emails["manager"].add("m3")


def skip_step(evidence):
    del evidence.steps[1], evidence.emails["manager"]


@pytest.mark.parametrize(
    ("spoil", "verdict"),
    [
        (
            lambda e: e.erp_ledger.append(e.erp_ledger[0]),
            "the production of C1 is shown as sent, and was booked 2 times",
        ),
        (
            lambda e: change(e.writes, 0, state="unconfirmed"),
            "the production of C1 is shown as unconfirmed, and was booked 1 times",
        ),
        (
            lambda e: change(e.writes, 0, state="not_sent", has_row=True),
            "the production of C1 is shown as not_sent, and was booked 1 times",
        ),
        (lambda e: e.writes.pop(), "w7 was booked, though Floorline shows no such write"),
        (lambda e: book(e, "w8", "production", "A1", 1), "the production of A1 was booked 2 times"),
        (lambda e: book(e, "w8", "production", "A9", 1), "A9 was booked, though no machine made it"),
        (lambda e: lose(e, 2), "press-01 made 50 good parts, and 40 are accounted for"),
        (
            lambda e: change(e.erp_ledger, 2, quantity=11),
            "press-01 made 50 good parts, and 51 are accounted for",
        ),
        (lambda e: lose(e, 3), "the production of A1 is neither booked nor on a row"),
        (lambda e: lose(e, 6), "the presses rejected 3 parts, and 0 are accounted for"),
        (lambda e: lose(e, 5), "A2 should be scrapped as [('LOT-5', 1)], and was as []"),
        (
            lambda e: change(e.erp_ledger, 5, container="LOT-4"),
            "A2 should be scrapped as [('LOT-5', 1)], and was as [('LOT-4', 1)]",
        ),
        (
            lambda e: book(e, "w8", "scrap", "C1", 20, "LOT-1"),
            "C1 should be scrapped as [], and was as [('LOT-1', 20)]",
        ),
        (
            lambda e: change(e.coil_recalls, 0, counted=41),
            "a recall of COIL-1-1 was given as whole without C3",
        ),
        (lambda e: e.final_recalls["COIL-1-1"].remove("C2"), "the recall of COIL-1-1 lacks C2"),
        (lambda e: e.final_recalls["COIL-1-1"].remove("A2"), "the recall of COIL-1-1 lacks A2"),
        (lambda e: e.final_recalls["C1"].add("A2"), "the recall of C1 has A2, which never used it"),
        (lambda e: e.works.pop(), "A1 is done, though leak-01 rejected it"),
        (lambda e: setattr(e, "works", e.works[:-2]), "A1 was packed without a leak test"),
        (lambda e: e.unit_statuses.pop("A1"), "the route of A1 did not end: it is None"),
        (lambda e: e.actions.append(Action("let in", "A1", 11, 12)), "A1 was let in while it was held"),
        (lambda e: e.shown_booked_at.update(w9=1), "w9 was shown as booked before it was"),
        (repeat_step, "row climbed to supervisor, manager, manager"),
        (skip_step, "the call row reached ['supervisor'], not ['supervisor', 'manager']"),
        (lambda e: change(e.steps, 1, at=104), "the call row reached manager after only 4.0 s"),
        (lambda e: e.emails["manager"].clear(), "manager was called 1 times, and got 0 emails"),
    ],
)
def test_the_checker_finds_each_broken_promise(spoil, verdict):
    evidence = sound()
    assert judge_brackets(evidence) == []
    spoil(evidence)
    assert judge_brackets(evidence) == [verdict]


def test_what_is_on_a_row_need_not_be_booked():
    evidence = sound()
    lose(evidence, 5)
    evidence.scrap_asked_about.add("A2")
    del evidence.erp_ledger[2]
    change(evidence.writes, 2, state="unconfirmed", has_row=True)
    assert judge_brackets(evidence) == []


def test_a_container_may_be_recalled_with_the_next_coil_but_with_no_later_one():
    evidence = sound()
    evidence.final_recalls["COIL-1-1"] |= {"C1", "A1"}
    assert judge_brackets(evidence) == []
    evidence.works.append(Work(WELDER, "A2", lots=("COIL-1-2",)))
    evidence.final_recalls["COIL-1-2"] = {"A2", "C1"}
    assert judge_brackets(evidence) == ["the recall of COIL-1-2 has C1, which never used it"]
