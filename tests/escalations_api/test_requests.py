"""Other services' requests, over the real bus."""

import pytest

from escalations_api.escalations.handlers import MAX_PAGE_LENGTH
from floorline_contracts.base import new_id
from floorline_contracts.escalations import (
    AddEscalationItem,
    AmendEscalation,
    CancelEscalation,
    ClaimEscalation,
    CreateEscalation,
    EscalationEvent,
    NewEscalation,
    NewItem,
    ReadOpenEscalations,
    ReportOutcome,
    ResolveEscalation,
)
from floorline_contracts.lines import BotAccount, LineDeclared
from tests.escalations_api.helpers import LINE_1, LINE_2, act, history, ids, keyed, park, resolve
from tests.support.api import Account
from tests.support.waiting import until


def hop(admin, key, role="bond-cell", place=LINE_1, **fields):
    row = NewEscalation(role=role, type="handoff", key=key, metadata=place, **fields)
    return CreateEscalation(company_id=admin.company_id, correlation_id="route-1", escalation=row)


async def test_a_run_of_requests_is_applied_in_order_and_reported(gateway, plant):
    about = {"company_id": plant.company_id, "key": "hop"}
    await gateway.emit(
        ResolveEscalation(**about, resolution={"before": "its row"}),
        hop(plant, "hop", formSchema={"required": ["never"]}),
        hop(plant, "hop", role="another"),
        ClaimEscalation(**about, by="bond-01", duration="1h"),
        AddEscalationItem(
            **about, by="cut-01", item=NewItem(key="U1", metadata={"lots": ["A"], "lineId": "x"})
        ),
        AddEscalationItem(**about, by="cut-01", item=NewItem(key="U1", metadata={"lots": ["repeated"]})),
        AmendEscalation(**about, description="U1", metadata={"units": ["U1"]}, timeout="1h"),
        ResolveEscalation(**about, by="bond-01", resolution={"received": True}),
        CancelEscalation(**about, reason="too late"),
        AddEscalationItem(**about, by="cut-01", item=NewItem(key="U2", metadata={"lots": ["B"]})),
    )
    row = await keyed(plant, "hop", facets='{"lots":["B"]}')
    assert (row["role"], row["status"], row["resolvedBy"]) == ("bond-cell", "resolved", "bond-01")
    assert (row["description"], row["timeout"], row["resolution"]) == ("U1", "1h", {"received": True})
    assert row["metadata"] == {**LINE_1, "lots": ["A", "B"], "units": ["U1"]}
    assert [action for action, _ in await history(plant, row)] == [
        *("parked", "claimed", "item-added", "amended", "resolved", "item-added")
    ]

    await until(lambda: len(gateway.got(EscalationEvent, plant.company_id)) == 3)
    assert [
        (e.type, e.data.status, e.correlation_id) for e in gateway.got(EscalationEvent, plant.company_id)
    ] == [
        ("escalation.created", "pending", "route-1"),
        ("escalation.claimed", "pending", "route-1"),
        ("escalation.resolved", "resolved", "route-1"),
    ]


async def test_a_row_that_left_its_role_loses_its_timeout_and_ignores_a_claim_on_its_way(gateway, plant):
    about = {"company_id": plant.company_id, "key": "moved"}
    await park(plant, "bonder", key="moved", timeout="1h")
    await gateway.emit(
        ClaimEscalation(**about, by="bond-01", duration="30m", role="bond-cell"),
        AmendEscalation(**about, untimed=True, metadata={"byHand": True}),
    )
    row = await keyed(plant, "moved", facets='{"byHand": true}')
    assert (row["claimedBy"], row["timeout"], row["expiresAt"]) == (None, None, None)

    await gateway.emit(ClaimEscalation(**about, by="bo", duration="30m", role="bonder"))
    await plant.rows.when(f"/api/escalations/{row['id']}", claimedBy="bo")


async def test_an_item_whose_row_is_missing_is_set_aside_for_a_person(gateway, plant):
    await gateway.emit(AddEscalationItem(company_id=plant.company_id, key="lost", item=NewItem(key="U1")))
    await until(lambda: ids(plant, type="parked-event"))


async def test_a_user_cannot_take_the_key_that_a_service_is_about_to_use(gateway, plant):
    guess = await park(plant, key="next-hop")
    await gateway.emit(hop(plant, "next-hop"))
    row = await keyed(plant, "next-hop", role="bond-cell")
    assert (row["parkedBy"], row["status"]) == ("floorline", "pending")
    assert (await resolve(plant, guess))["key"] != "next-hop"


async def test_a_new_leader_reads_back_its_lines_open_rows(gateway, plant):
    ended = CancelEscalation(company_id=plant.company_id, key="ended", reason="")
    await gateway.emit(
        hop(plant, "a"), hop(plant, "ended"), ended, hop(plant, "b", place=LINE_2), hop(plant, "c")
    )
    await keyed(plant, "c")
    call = ReadOpenEscalations(company_id=plant.company_id, site_id="site-1", line_id="line-1")
    answer = await gateway.runtime.calls.ask("escalations-api", call, timeout=60)
    assert (answer.keys, answer.user_created, answer.next_cursor) == (["a", "c"], [], None)


async def test_the_read_back_comes_in_pages_of_bounded_count_and_size(gateway, plant):
    ours = [f"hop-{n}" for n in range(MAX_PAGE_LENGTH + 1)]
    await gateway.emit(*(hop(plant, key) for key in ours))
    await keyed(plant, ours[-1])
    bulky = {"role": "bond-cell", "type": "handoff", "metadata": LINE_1 | {"notes": "x" * 60_000}}
    theirs = [(await plant.rows.post("/api/escalations", bulky))["key"] for _ in range(20)]
    call, pages = ReadOpenEscalations(company_id=plant.company_id, site_id="site-1", line_id="line-1"), []
    while call.cursor or not pages:
        pages.append(await gateway.runtime.calls.ask("escalations-api", call, timeout=60))
        call.cursor = pages[-1].next_cursor
    assert [len(page.keys) for page in pages] == [MAX_PAGE_LENGTH, 19, 2]
    assert sorted(key for page in pages for key in page.keys) == sorted(ours + theirs)
    assert [row.key for page in pages for row in page.user_created] == theirs


@pytest.fixture
def declare(gateway, plant):
    def emit(line_id, **roles):
        machines = [BotAccount(machine_id=name, role=role) for name, role in roles.items()]
        line = LineDeclared(company_id=plant.company_id, site_id="site-1", line_id=line_id, machines=machines)
        return gateway.emit(line)

    return emit


async def test_machines_get_accounts_that_reach_only_their_own_line(gateway, plant, declare):
    await declare("line-1", bond="bond-cell")
    await declare("line-2", bond="bond-cell", eye="quality")
    [eye] = await until(lambda: plant.rows.items("/api/users", name="eye"))
    assert eye["roles"] == []
    second, first = await plant.rows.items("/api/users", name="bond", machines=True)
    assert (first["machineOf"], second["machineOf"]) == ("site-1/line-1", "site-1/line-2")
    assert (await plant.rows.patch(f"/api/users/{first['id']}", {"roles": []}, expect=409))[
        "code"
    ] == "bot-account"
    token = (await plant.rows.post(f"/api/users/{first['id']}/tokens"))["token"]
    bot = Account(plant.site, plant.company_id, plant.company_name, first["id"], "bond", token)
    namesake = await plant.user("bond", "bond-cell")

    claim = ClaimEscalation(company_id=plant.company_id, key="ours", by="bond", duration="1h")
    await gateway.emit(
        hop(plant, "theirs", place=LINE_2), hop(plant, "ours"), claim, hop(plant, "pack", "packer")
    )
    packers, ours = await keyed(plant, "pack"), await keyed(plant, "ours")
    assert await ids(bot) == await ids(bot, mine=True) == [ours["id"]]
    assert await ids(plant, forPeople=True) == [packers["id"]]
    await act(namesake, ours, "claim", expect=409)
    assert (await resolve(bot, ours))["resolvedBy"] == "bond"

    await declare("line-1")
    await plant.rows.when(f"/api/users/{first['id']}", disabled=True)
    assert await plant.rows.items(f"/api/users/{first['id']}/tokens") == []
    assert not (await plant.rows.get(f"/api/users/{second['id']}"))["disabled"]


@pytest.mark.parametrize(
    ("kind", "fields", "outcome"),
    [
        (ReportOutcome, {"carried_out": True}, "carried-out"),
        (ReportOutcome, {"carried_out": False}, "not-carried-out"),
        (ResolveEscalation, {"resolution": {}, "supersedes": True}, "not-carried-out"),
    ],
)
async def test_an_answer_is_saved_until_its_first_outcome_comes(gateway, plant, kind, fields, outcome):
    about = {"company_id": plant.company_id, "key": f"{new_id('route')}-hop-1"}
    await gateway.emit(hop(plant, about["key"]))
    path = f"/api/escalations/{(await keyed(plant, about['key']))['id']}"
    answered = await plant.rows.post(f"{path}/resolve", {"resolution": {"received": True}})
    assert answered["outcome"] == "saved"
    assert await ids(plant, saved=True) == [answered["id"]]

    await gateway.emit(
        ResolveEscalation(**about, resolution={"crossed": True}),
        kind(**about, **fields),
        ReportOutcome(**about, carried_out=outcome != "carried-out"),
        hop(plant, "last"),
    )
    await keyed(plant, "last")
    assert (await plant.rows.get(path))["outcome"] == outcome
    assert await ids(plant, saved=True) == []
