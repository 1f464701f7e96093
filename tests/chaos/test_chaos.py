import copy
from dataclasses import replace
from decimal import Decimal

import pytest

from floorline_contracts.bus import SERVICES
from tests.chaos import faults
from tests.chaos.checker import judge
from tests.chaos.evidence import STAMP, Action, Answer, Evidence, Recall, Work
from tests.chaos.held import Confirmation, Hold, Release, held_units
from tests.chaos.plant import LinePlant
from tests.chaos.shift import Shift
from tests.chaos.summary import refusals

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
    booked_at={"A": 1},
    shown_booked_at={"A": 2},
    jobs_accepted_at={"bond-01": {"U1": [1, 6]}},
    answers=[
        Answer("retry", ("U1",), "bond-01", 5, "carried-out", 7),
        Answer("scrap", ("U2",), "bond-01", 5, "carried-out", 7, {"U2": "scrapped"}),
        Answer("scrap", ("U1",), "bond-01", 8, "not-carried-out", 9, {"U1": "held"}),
    ],
    unit_statuses={"U1": "done", "U2": "scrapped"},
)


@pytest.mark.timeout(400)
async def test_one_of_every_basic_fault_breaks_no_promise(fragile_site):
    await fragile_site.start(*SERVICES, replicas=2, lease_timeout_sec=4)
    plant = LinePlant(await fragile_site.company(), seed=1, pace=0.4)
    saboteur = faults.Saboteur(fragile_site, seed=1, longest_freeze_sec=8)
    count, evidence = len(faults.BASIC), plant.evidence
    async with Shift() as shift:
        await shift.begin("Lines", plant)
        await saboteur.run(faults.plan(1, count, faults.BASIC), spacing_sec=1.2)
        broken = await shift.end(saboteur.crashes())
    assert broken == [], shift.summary()
    assert saboteur.done.total() == count
    assert evidence.shown_booked_at
    assert evidence.ledger
    assert evidence.delivered_events
    assert evidence.production
    assert evidence.final_recalls
    assert "done" in evidence.unit_statuses.values()
    assert refusals(evidence).keys() == {"received", "packed", "started", "moved"}, shift.summary()

    held = held_units(evidence)[0]
    evidence.actions.append(Action("dispatched", held.unit, held.stopped_at, held.stopped_at))
    assert judge(evidence) == [f"{held.unit} was dispatched while it was held"]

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
        (lambda e: e.booked_at.update(A=3), "A was shown as booked before it was"),
        (lambda e: e.shown_booked_at.update(C=3), "C was shown as booked before it was"),
        (lambda e: setattr(e.answers[0], "outcome", "saved"), "the retry of U1 is still shown as saved"),
        (
            lambda e: setattr(e.answers[0], "shown_at", 5.5),
            "the retry of U1 was shown as carried out before it was",
        ),
        (
            lambda e: e.answers[1].statuses.update(U2="waiting"),
            "the scrap of U2 was shown as carried out before it was",
        ),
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


async def test_a_shift_names_what_ended_by_itself():
    async with Shift() as shift:
        assert await shift.end(["hook-runner"]) == ["hook-runner ended by itself"]


def test_only_the_release_may_book_scrap_on_the_container_that_the_route_named():
    evidence = copy.deepcopy(SOUND)
    evidence.ledger[-1], evidence.announced_serials[-1] = ("S-U2", STAMP), "S-U2"
    evidence.write_states["S-U2"] = evidence.write_states.pop("P2")
    assert "S-U2 was booked, though nobody asked for it" in judge(evidence)
    evidence.begun_on_release.add("U2")
    assert judge(evidence) == []
    evidence.ledger.append(("P2", STAMP))
    assert judge(evidence) == ["P2 was booked, though nobody asked for it"]


def test_an_accept_may_go_unbooked_only_if_it_came_too_late_and_the_unit_was_stopped():
    def verdicts(status, *decided_too_late):
        evidence = Evidence(
            works=[Work("cut-01", "U1", readable=False, production=MADE_1)],
            vouched_for={("cut-01", "U1")},
            decided_too_late=set(decided_too_late),
            unit_statuses={"U1": status},
        )
        return judge(evidence)

    unbooked = ["the production of U1 is shown as [], and was booked 0 times"]
    assert verdicts("manual", "U1") == []
    assert verdicts("manual") == unbooked
    assert verdicts("done", "U1") == unbooked


#: A coil's hold is in force at 10 and ends at 50. U1 and U2 were cut from it before, and A1 was built on U1.
#: A2 is built on U1 at 20, and a person gives A3's lots at 22. U2 is released at 40, and then goes into A4.
HELD = Evidence(
    works=[
        Work("cut-01", "U1", lots=("coil",), at=1),
        Work("cut-01", "U2", lots=("coil",), at=1),
        Work("bond-01", "A1", lots=("U1",), at=3),
        Work("bond-01", "A2", lots=("U1",), at=20),
        Work("bond-01", "A3", lots=("U1",), at=20, lots_readable=False),
        Work("bond-01", "A4", lots=("U2",), at=41),
        Work("cut-01", "U3", at=1),
    ],
    known_at={("cut-01", unit): 2 for unit in ("U1", "U2", "U3")}
    | {("bond-01", "A1"): 4, ("bond-01", "A2"): 21, ("bond-01", "A3"): 22, ("bond-01", "A4"): 42},
    holds=[
        Hold(
            "coil",
            confirmations=[Confirmation(10, known_by=9), Confirmation(30, 29), Confirmation(45, 44)],
            unit_releases={"U2": Release(40, "scrap")},
            ending=Release(50, "use"),
        ),
        Hold("U3", of_unit=True, confirmations=[Confirmation(60, 59)], ending=Release(70, "rework")),
    ],
    final_recalls={"coil": {"U1", "U2", "A1", "A2", "A3", "A4"}, "U1": {"A1", "A2", "A3"}, "U2": {"A4"}},
    unit_statuses={"U2": "scrapped"},
    ledger=[("S-U2", STAMP)],
    write_states={"S-U2": ["sent"]},
    announced_serials=["S-U2"],
)


@pytest.mark.parametrize(
    ("kind", "unit", "since", "until"),
    [
        *(
            (kind, "U1", 10, 50)
            for kind in ("dispatched", "let in", "received", "packed", "started", "moved")
        ),
        ("moved in the ERP", "A1", 10, 50),
        ("dispatched", "A2", 21, 50),
        ("moved", "A2", 30, 50),
        ("dispatched", "A3", 30, 50),
        ("packed", "U2", 10, 40),
        ("started", "U3", 60, 70),
    ],
)
def test_the_checker_finds_a_unit_that_moved_while_it_was_held(kind, unit, since, until):
    def verdicts(*action):
        return judge(replace(HELD, actions=[Action(kind, unit, *action)]))

    assert verdicts(since, until) == [f"{unit} was {kind} while it was held"]
    assert verdicts(since, until, "refused") == []
    assert verdicts(since - 0.5, until) == []
    assert verdicts(since, until + 0.5) == []


def test_a_hold_does_not_bind_what_is_made_from_a_released_unit():
    assert {held.unit for held in held_units(HELD)} == {"U1", "U2", "U3", "A1", "A2", "A3"}


@pytest.mark.parametrize(
    ("spoil", "verdict"),
    [
        (
            lambda e: e.holds[0].unit_releases.update(A1=Release(45, "scrap")),
            "A1 was released as scrap, and is None",
        ),
        (lambda e: e.ledger.append(e.ledger[0]), "S-U2 was booked 2 times"),
        (lambda e: setattr(e, "open_holds", 2), "2 holds are open after their release"),
        (lambda e: e.final_recalls["coil"].remove("A2"), "the recall of coil lacks A2"),
    ],
)
def test_the_checker_finds_a_release_or_an_assembly_that_was_lost(spoil, verdict):
    evidence = copy.deepcopy(HELD)
    assert judge(evidence) == []
    spoil(evidence)
    assert judge(evidence) == [verdict]
