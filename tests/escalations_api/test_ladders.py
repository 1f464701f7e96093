"""Ladders, their emails and calls for help, on two replicas with a real hook-runner and mail server."""

import asyncio
from datetime import datetime, timedelta

import pytest

from escalations_api.escalations.store import SHIFT_DEADLINES
from floorline_contracts.base import new_id, now
from floorline_contracts.escalations import CreateEscalation, EscalationEscalated, NewEscalation
from floorline_contracts.lines import LadderRules, LineDeclared
from floorline_sim.mail import MailCatcher
from tests.escalations_api.helpers import (
    LINE_1,
    LINE_2,
    ROWS,
    act,
    history,
    ids,
    keyed,
    listening,
    park,
    read,
    resolve,
)
from tests.support.waiting import until

CALL = {**LINE_1, "stationId": "cut-01", "kind": "maintenance"}


@pytest.fixture(scope="module")
async def smtp(module_site, gateway):
    async with MailCatcher() as catcher:
        mail = {"smtp_url": f"smtp://127.0.0.1:{catcher.port}", "mail_from": "floorline@example.com"}
        await asyncio.gather(module_site.start("hook-runner", **mail), module_site.start("escalations-api"))
        yield catcher


@pytest.fixture(autouse=True)
def mail(smtp):
    smtp.mail.clear()
    return smtp.mail


async def declare(gateway, admin, *steps):
    rules = LadderRules(steps=[{"after": after, "role": role} for after, role in steps], stations=["cut-01"])
    await gateway.emit(LineDeclared(company_id=admin.company_id, machines=[], ladder=rules, **LINE_1))


async def person(admin, name, *roles, **fields):
    account = await admin.user(name, *roles)
    await admin.rows.patch(f"/api/users/{account.user_id}", {"email": f"{name}@example.com", **fields})
    return account


async def raise_row(gateway, admin, **fields):
    new = NewEscalation(**{"key": new_id("alert"), "role": "operator", "priority": 1, **fields})
    await gateway.emit(CreateEscalation(company_id=admin.company_id, escalation=new))
    return await keyed(admin, new.key)


def reaches(admin, row, *roles):
    return admin.rows.when(f"{ROWS}/{row['id']}", escalatedTo=list(roles))


async def next_step_at(admin, row):
    text = (await read(admin, row))["nextStepAt"]
    return text and datetime.fromisoformat(text)


async def mailed(mail, how_many):
    await until(lambda: len(mail) >= how_many)
    return sorted(address.partition("@")[0] for each in mail for address in each.recipients)


async def test_a_step_brings_in_a_role_and_emails_it_while_the_operator_keeps_the_row(gateway, plant, mail):
    operator = await person(plant, "ana", "operator")
    lead = await person(plant, "lee", {"role": "lead", **LINE_1})
    await person(plant, "luz", "lead", language="es")
    await person(plant, "gone", "lead", disabled=True)
    await person(plant, "parker", {"role": "lead", "access": "park"})
    other = await person(plant, "other", {"role": "lead", **LINE_2})
    await plant.rows.put("/api/sites/site-1", {"timeZone": "America/Detroit"})
    description = "Jam <b> 2027-01-04 12:00:00 UTC"
    row = await park(plant, "operator", priority=1, metadata=LINE_1, description=description)
    await act(operator, row, "claim")
    await read(lead, row, expect=404)
    async with listening(lead, plant.site.replica("escalations-api")) as next_event:
        await declare(gateway, plant, ("1ms", "lead"), ("1h", "manager"))
        _, seen = await next_event()
    assert (seen["role"], seen["claimedBy"], seen["escalatedTo"]) == ("operator", "ana", ["lead"])
    assert await ids(lead, workable=True) == await ids(operator, workable=True) == [row["id"]]
    assert (await ids(lead, role="lead"), await ids(other)) == ([row["id"]], [])
    assert await mailed(mail, 2) == ["lee", "luz"]
    english, spanish = sorted(mail, key=lambda each: each.recipients)
    assert english.subject == "[site-1/line-1] Jam <b> 2027-01-04 07:00:00 EST"
    assert ("ana has taken it" in english.body(), "ana lo tomó" in spanish.body()) == (True, True)
    [event] = await until(lambda: gateway.got(EscalationEscalated, plant.company_id))
    assert (event.data.id, event.data.step, event.data.step_role) == (row["id"], 1, "lead")
    await resolve(await plant.user("bea", "operator"), row, expect=409)
    assert (await resolve(lead, row))["resolvedBy"] == "lee"


async def test_each_step_is_taken_once_through_a_crash_of_both_replicas(gateway, plant, mail):
    await person(plant, "lee", "lead")
    await person(plant, "max", "manager")
    await declare(gateway, plant, ("1ms", "lead"), ("1s", "manager"))
    rows = [await park(plant, "operator", priority=1, metadata=LINE_1) for _ in range(5)]
    replicas = plant.site.replicas["escalations-api"]
    await asyncio.gather(*(replica.kill() for replica in replicas))
    await asyncio.gather(*(replica.start() for replica in replicas))
    for row in rows:
        await reaches(plant, row, "lead", "manager")
        assert [action for action, _ in await history(plant, row)].count("escalated") == 2
    assert await mailed(mail, 10) == ["lee"] * 5 + ["max"] * 5
    assert len(await plant.hooks.items("/api/emails")) == 10


@pytest.mark.parametrize("kind", ["line-alarm", "handoff-error"])
async def test_a_successor_goes_on_where_its_predecessor_was(gateway, plant, kind):
    await declare(gateway, plant, ("1ms", "lead"), ("1h", "manager"))
    stop, facets = f"{new_id('route')}-stop-1", {**LINE_1, "machineId": "cut-01", "alarmId": "A"}
    first = await raise_row(gateway, plant, type=kind, key=f"{stop}-ask-1", metadata=facets)
    first = await reaches(plant, first, "lead")
    await resolve(plant, first)
    facets["acknowledgedBy"] = "admin"
    second = await raise_row(gateway, plant, type=kind, key=f"{stop}-ask-2", metadata=facets, priority=2)
    assert (second["ladder"], second["nextStepAt"]) == (first["ladder"], first["nextStepAt"])
    assert await history(plant, second) == [("parked", "floorline")]


async def test_a_step_of_the_clock_moves_every_step_of_a_ladder(gateway, plant):
    await declare(gateway, plant, ("1h", "lead"))
    row = await raise_row(gateway, plant, type="line-alarm", metadata=LINE_1)
    due = await until(lambda: next_step_at(plant, row))
    await (await plant.site.database("escalations-api")).execute(SHIFT_DEADLINES, timedelta(days=1), now())
    assert await next_step_at(plant, row) == due + timedelta(days=1)
    await declare(gateway, plant, ("2h", "lead"))
    await plant.rows.when(f"{ROWS}/{row['id']}", ladder=[{"after": "2h", "role": "lead", "reachedAt": None}])
    assert await next_step_at(plant, row) == due + timedelta(days=1, hours=1)


async def test_admins_get_one_email_for_a_burst_of_alerts_and_none_about_mail(gateway, plant, smtp, mail):
    await person(plant, "ada", "admin")
    smtp.refuse_next("550 No such mailbox")
    await raise_row(gateway, plant, role="admin", type="sender-paused")
    await until(lambda: plant.rows.items(ROWS, type="mail-refused"))
    for _ in range(3):
        await raise_row(gateway, plant, role="admin", type="write-unconfirmed", description="Was it booked?")
    await park(plant, "admin")
    await raise_row(gateway, plant, role="admin", type="plex-unreachable", description="Plex is away")
    await mailed(mail, 2)
    assert [each.subject for each in mail] == ["[Floorline] Was it booked?", "[Floorline] Plex is away"]
    assert len(await plant.hooks.items("/api/emails")) == 3


async def test_an_address_is_checked_and_can_be_removed(plant):
    user = await plant.rows.post("/api/users", {"name": "ana", "roles": [], "email": "ana@example.com"})
    path = f"/api/users/{user['id']}"
    await plant.rows.patch(path, {"email": "a@example.com\nBcc: b@example.com"}, expect=422)
    assert (user["email"], (await plant.rows.patch(path, {"email": None}))["email"]) == (
        "ana@example.com",
        None,
    )


async def test_many_taps_make_one_call_which_climbs_and_can_be_followed_and_withdrawn(gateway, plant):
    ana, bea = [await plant.user(name, {"role": "operator", **LINE_1}) for name in ("ana", "bea")]
    fitter, outsider = await plant.user("mo", "maintenance"), await plant.user("out", {"role": "x", **LINE_2})
    await declare(gateway, plant, ("1ms", "lead"))
    replicas, calls = plant.site.replicas["escalations-api"], set()
    for _ in range(3):
        taps = [each.rows.send("POST", "/api/help", CALL, replica=r) for each in (ana, bea) for r in replicas]
        answers = await asyncio.gather(*taps)
        assert sorted(answer.status_code for answer in answers) == [200, 200, 200, 201]
        call = answers[0].json()
        calls |= {answer.json()["id"] for answer in answers}
        await act(fitter, call, "claim")
        assert (await reaches(ana, call, "lead"))["claimedBy"] == "mo"
        assert (await ids(ana, status="pending"), await ids(ana, workable=True)) == ([call["id"]], [])
        await resolve(ana, call, expect=403)
        await read(outsider, call, expect=404)
        await act(bea, call, "cancel")
    assert len(calls) == 3
    await outsider.rows.post("/api/help", CALL, expect=403)
    await ana.rows.post("/api/help", CALL | {"stationId": "nowhere"}, expect=422)


async def test_a_call_to_a_role_that_nobody_has_goes_to_one_that_somebody_has(gateway, plant):
    await declare(gateway, plant, ("1h", "lead"))
    call = await plant.rows.post("/api/help", CALL)
    await plant.rows.when(f"{ROWS}/{call['id']}", ladder=[{"after": "1h", "role": "lead", "reachedAt": None}])
    await plant.user("lee", "lead")
    second = await plant.rows.post("/api/help", CALL | {"kind": "material"})
    assert (call["role"], second["role"]) == ("admin", "lead")
