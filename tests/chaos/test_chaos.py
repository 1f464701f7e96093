import copy
from dataclasses import replace
from decimal import Decimal

import pytest

from tests.chaos import faults
from tests.chaos.checker import STAMP, Evidence, Recall, Work, judge
from tests.chaos.run import run, summary

MADE_1, MADE_2 = (11, Decimal("1.3")), (11, Decimal("2.3"))
SOUND = Evidence(
    accepted_writes={"press": ["A", "B", "C"]},
    accepted_events={"terminal": ["e1", "e2"]},
    accepted_routes={"r1": ["U1", "U2"]},
    ledger=[("A", f"burr{STAMP}"), ("B", f"burr{STAMP}"), ("P2", f"jam{STAMP}")],
    scrap_quantities={"P2": Decimal("2.3")},
    production=[(MADE_1, "P1"), (MADE_2, "P2")],
    production_states={"U1": ["sent"], "U2": ["sent"]},
    works=[
        Work("cut-01", "U1", lots=("4711",), production=MADE_1),
        Work("cut-01", "U2", lots=("4711",), production=MADE_2),
        Work("bond-01", "U1", readable=False),
        Work("inspect-01", "U1"),
    ],
    vouched_for={("bond-01", "U1")},
    recalls=[Recall("4711", acked=frozenset({"U1"}), listed=frozenset({"U1", "U2"}))],
    final_recalls={"4711": {"U1", "U2"}},
    delivered_events=["e1", "e2", "e1"],
    announced_serials=["A", "B", "P2"],
    starts=[("cut-01", "U1"), ("bond-01", "U1"), ("inspect-01", "U1")],
    write_states={"A": ["sent"], "B": ["sent"], "C": ["unconfirmed"], "P2": ["sent"]},
    serials_asked_about={"C"},
    unit_statuses={"U1": "done", "U2": "scrapped"},
)


@pytest.mark.timeout(400)
async def test_one_of_every_fault_breaks_no_promise(fragile_site):
    count = len(faults.EVERY_KIND)
    evidence, dealt = await run(
        fragile_site,
        seed=1,
        count=count,
        spacing_sec=1.2,
        longest_freeze_sec=8,
        pace=0.4,
        lease_timeout_sec=4,
    )
    assert judge(evidence) == [], summary(evidence, dealt)
    assert dealt.total() == count
    assert evidence.ledger
    assert evidence.delivered_events
    assert evidence.production
    assert evidence.final_recalls
    assert "done" in evidence.unit_statuses.values()

    evidence.ledger.append(evidence.ledger[0])
    assert "booked 2 times" in judge(evidence)[0]


@pytest.mark.parametrize(
    ("spoil", "verdict"),
    [
        (lambda e: e.ledger.append(e.ledger[0]), "A was booked 2 times"),
        (lambda e: e.ledger.pop(0), "A is shown as ['sent'], and was booked 0 times"),
        (lambda e: e.ledger.reverse(), "the writes of press were booked out of order"),
        (lambda e: e.ledger.append(("C", "burr")), "C was patched 0 times by its hook"),
        (lambda e: e.ledger.append(("S-U1", STAMP)), "S-U1 was booked, though nobody asked for it"),
        (lambda e: e.write_states.pop("C"), "C is shown as [], and was booked 0 times"),
        (lambda e: e.write_states.update(C=["queued"]), "C is shown as ['queued'], and was booked 0 times"),
        (
            lambda e: e.write_states.update(A=["not_sent"]),
            "A is shown as ['not_sent'], and was booked 1 times",
        ),
        (lambda e: e.serials_asked_about.clear(), "C is unconfirmed, and nobody was asked"),
        (lambda e: e.announced_serials.remove("B"), "no webhook told of B"),
        (lambda e: e.delivered_events.remove("e2"), "event e2 was lost"),
        (lambda e: e.delivered_events.pop(0), "the events of terminal were delivered out of order"),
        (lambda e: e.starts.append(e.starts[0]), "cut-01 ran U1 2 times"),
        (lambda e: e.starts.pop(), "U1 was packed without passing every machine"),
        (lambda e: e.jobs_accepted_twice.append("j1"), "job j1 was accepted twice"),
        (lambda e: e.unit_statuses.pop("U1"), "route r1 did not end: U1 is None"),
        (lambda e: e.crashes.append("hook-runner"), "hook-runner ended by itself"),
        (lambda e: setattr(e, "parked_events", 2), "2 events are parked"),
        (
            lambda e: e.recalls.append(replace(e.recalls[0], listed=frozenset())),
            "a recall of 4711 was given as whole without U1",
        ),
        (lambda e: e.final_recalls["4711"].remove("U2"), "the recall of 4711 lacks U2"),
        (lambda e: e.final_recalls["4711"].add("U3"), "the recall of 4711 has U3, which never used it"),
        (lambda e: e.final_recalls.update({"4711": "behind"}), "the recall of 4711 is still refused: behind"),
        (lambda e: e.vouched_for.clear(), "U1 is done, though nobody knows its result at bond-01"),
        (
            lambda e: e.works.append(Work("inspect-01", "U1", "reject")),
            "U1 is done, though inspect-01 rejected it",
        ),
        (lambda e: e.production.append((MADE_1, "P3")), "the production of U1 was booked 2 times"),
        (lambda e: e.production.pop(0), "the production of U1 is shown as ['sent'], and was booked 0 times"),
        (
            lambda e: e.production_states.update(U1=["unconfirmed"]),
            "the production of U1 is shown as ['unconfirmed'], and was booked 1 times",
        ),
        (
            lambda e: e.production.append(((11, 200), "P3")),
            "workcenter 11 booked 200, which no machine counted as good",
        ),
        (lambda e: e.scrap_quantities.update(P2=3), "U2 was made as 2.3 and scrapped as 3"),
        (lambda e: e.ledger.append(("S-U2", STAMP)), "S-U2 was booked, though nobody asked for it"),
    ],
)
def test_the_checker_finds_each_broken_promise(spoil, verdict):
    evidence = copy.deepcopy(SOUND)
    assert judge(evidence) == []
    spoil(evidence)
    assert judge(evidence) == [verdict]
