"""Downtime and OEE, from the facts that line-gateway sends."""

import asyncio
import csv
import io
from datetime import datetime, timedelta

import pytest

from escalations_api.oee import totals
from floorline_contracts.base import now
from floorline_contracts.escalations import CancelEscalation
from floorline_contracts.facts import LineObserved, PartBasis
from tests.escalations_api.downtime import EARLY, LATE, MINUTE, REASONS, Presses, clock
from tests.escalations_api.helpers import LINE_1, LINE_2, ROWS, read, resolve
from tests.escalations_api.tracing import unit
from tests.support.waiting import until

FACTORS = ("availability", "performance", "quality", "oee")


@pytest.fixture
async def presses(gateway, plant):
    presses = Presses(gateway, plant)
    await presses.declare("press-1")
    return presses


async def set_shifts(admin, *shifts, zone="UTC"):
    await admin.rows.put("/api/sites/site-1", {"timeZone": zone, "shifts": shifts})


def values(item, *names):
    return tuple(item[name] for name in names)


def percents(item):
    return [None if item[name] is None else round(float(item[name]) * 100, 2) for name in FACTORS]


async def pareto(presses, *range_, **params):
    items = (await presses.report("/reasons", *range_, **params))["items"]
    return [("small" if each["small"] else each["reason"], each["downSec"] / 60) for each in items]


async def questions(account, count, status="pending"):
    async def found():
        rows = await account.rows.items(ROWS, type="stop-reason", status=status)
        assert len(rows) == count
        return [sorted(rows, key=lambda row: row["metadata"]["stoppedSince"])]

    return (await until(found))[0]


async def test_vornes_example(gateway, plant, presses):
    await gateway.emit(*presses.vornes_shift())
    await set_shifts(plant, EARLY)
    for by in ("shift", "day"):
        report = await presses.report(by=by)
        [item] = report["items"]
        assert percents(item) == percents(report["total"]) == [88.81, 86.11, 97.80, 74.79]
        assert values(item, "plannedSec", "runSec", "downSec", "unknownSec") == (25200, 22380, 2820, 0)
        assert values(item, "good", "reject", "smallStops", "performanceOver100") == (18848, 423, 1, False)
    assert await pareto(presses) == [(None, 45), ("small", 2)]
    assert [values(stop, "downSec", "mode", "hint") for stop in await presses.stops()] == [
        (1800, "faulted", "Die jam"),
        (900, "changeover", None),
    ]


async def test_unknown_time_is_neither_running_nor_down_and_too_fast_is_flagged(gateway, plant, presses):
    await set_shifts(plant, LATE)
    late = (clock("14:00"), clock("22:00"))
    [nothing] = (await presses.report("", *late))["items"]
    assert (nothing["unknownSec"], percents(nothing)) == (28800, [None] * 4)

    modes = [("15:00", "running"), ("16:00", "unknown"), ("20:00", "idle"), ("21:00", "unknown")]
    await gateway.emit(*(presses.mode(clock(time), mode) for time, mode in modes))
    await gateway.emit(presses.counted(clock("15:30"), 4500), presses.counted(clock("23:00"), 7))
    item, overtime = (await presses.report("", late[0], clock("23:30")))["items"]
    assert values(item, "runSec", "downSec", "unknownSec", "performanceOver100") == (3600, 3600, 21600, True)
    assert percents(item)[1] == 125
    assert values(overtime, "shift", "plannedSec", "good", "oee") == (None, 0, 7, None)
    [machine] = (await presses.report("/timeline", *late))["items"]
    assert [span["mode"] for span in machine["spans"]] == ["unknown", "running", "unknown", "idle", "unknown"]

    await gateway.emit(presses.counted(clock("15:40"), 1, cycle=None))
    assert percents((await presses.report("", *late))["items"][0])[1::2] == [None, None]


async def test_a_mode_holds_only_while_a_gateway_vouches_for_it(gateway, presses):
    began = now() - 60 * MINUTE
    await gateway.emit(presses.mode(began, "running").model_copy(update={"at": began + 10 * MINUTE}))
    assert (await presses.report("", began, now()))["total"]["runSec"] == 600
    await gateway.emit(LineObserved(**presses.place))
    assert (await presses.report("", began, now()))["total"]["runSec"] >= 3600


async def test_stored_totals_follow_late_events_reasons_and_a_first_calendar(
    module_site, gateway, plant, presses
):
    database, week = await module_site.database("escalations-api"), (clock("00:00", 8), clock("00:00", 1))

    async def both_ways():
        """The report must not change when the totals are stored."""
        computed = (await presses.report("", *week))["items"], await pareto(presses, *week)
        await totals.store_ended_shifts(database)
        assert ((await presses.report("", *week))["items"], await pareto(presses, *week)) == computed
        return {item["shift"]: item for item in computed[0] if item["good"]}, computed[1]

    await gateway.emit(*presses.vornes_shift())
    items, _ = await both_ways()
    assert items[None]["plannedSec"] == 86400
    await set_shifts(plant, EARLY, LATE)
    items, _ = await both_ways()
    assert percents(items["Early"])[3] == 74.79
    stored = "SELECT count(*) FROM shift_totals JOIN machines ON id = machine WHERE company_id = $1"
    assert await database.value(stored, plant.company_id) == 1

    await gateway.emit(presses.mode(clock("13:59"), "idle"))
    assert (await both_ways())[1] == [(None, 45), ("small", 3)]
    await gateway.emit(presses.mode(clock("14:30"), "idle"), presses.mode(clock("14:40"), "running"))
    await gateway.emit(presses.mode(clock("15:00"), "unknown"), presses.counted(clock("06:01"), 2))
    items, reasons = await both_ways()
    assert (items["Early"]["good"], reasons) == (18850, [(None, 56), ("small", 2)])

    stop = (await presses.stops())[0]
    await plant.rows.post(f"/api/stops/{stop['id']}/reason", {"revision": stop["revision"], "reason": "Die"})
    await presses.declare("press-1", ask_after=12 * MINUTE)
    await set_shifts(plant, LATE)
    items, reasons = await both_ways()
    assert (list(items), reasons) == (["Early"], [("Die", 30), (None, 15), ("small", 13)])


async def test_named_units_count_by_their_parts_and_only_the_first_time(gateway, plant, presses, line):
    def worked(unit_id, job, minute, planned=None, **fields):
        basis = PartBasis(planned_quantity=planned, ideal_cycle_sec=2)
        when = {"occurred_at": clock("07:00") + minute * MINUTE, "by": "press-1"}
        return line.worked(unit_id, envelope=when, station="press-1", job_id=job, **{"parts": basis} | fields)

    async def counts():
        return values((await presses.report())["total"], "good", "reject")

    await gateway.emit(
        worked("U1", "j1", 1, planned=24),
        worked("U2", "j1", 2, planned=24, quantity=20),
        worked("U3", "j1", 3, result="reject"),
        worked("U3", "j2", 4),
        worked("U4", "j1", 5, planned=100, result="unknown"),
        worked("BOX", "j3", 6, quantity=200, parts=None),
    )
    await gateway.emit(worked("U1", "j1", 1, planned=24), worked("U3", "j4", 9, result="reject"))
    assert await counts() == (44, 1)
    await gateway.emit(worked("U4", "j1", 20, parts=None))
    assert await counts() == (144, 1)

    [first], [second] = [(await unit(plant, name))["steps"] for name in ("U1", "U2")]
    await plant.rows.post(
        f"/api/trace/facts/{first['factId']}/correct", {"reason": "Bent", "result": "reject"}
    )
    await plant.rows.post(f"/api/trace/facts/{second['factId']}/withdraw", {"reason": "A test piece"})
    assert await counts() == (100, 25)


async def test_the_operator_is_asked_once_for_each_long_stop(gateway, plant, presses):
    olga, began = await plant.user("olga", {"role": "operator", **LINE_1}), now() - 60 * MINUTE
    modes = [(0, "idle"), (1, "running"), (10, "faulted"), (20, "running"), (30, "faulted", "Die jam")]
    await gateway.emit(*(presses.mode(began + minute * MINUTE, *mode) for minute, *mode in modes))
    ended, standing = await questions(olga, 2)
    assert standing["description"] == "Why did press-1 stop? It reported: Die jam"
    assert standing["formSchema"]["properties"]["reason"]["enum"] == REASONS
    await resolve(olga, standing, {"reason": "Lunch"}, expect=422)
    await resolve(olga, standing, {"reason": "Die change"})

    # Late events: the first stop was short, and the second began earlier and went on through an outage.
    modes = [(11, "running"), (29, "idle"), (40, "unknown"), (45, "maintenance")]
    await gateway.emit(*(presses.mode(began + minute * MINUTE, mode) for minute, mode in modes))
    await questions(olga, 0)
    assert (await read(olga, ended))["resolvedBy"] == "floorline"
    [stop] = await presses.stops(began, now())
    assert values(stop, "to", "reason", "reasonBy") == (None, "Die change", "olga")
    assert datetime.fromisoformat(stop["from"]) == began + 29 * MINUTE

    # A question that is cancelled does not come back, and the next stop is asked about as it grows long.
    await gateway.emit(
        presses.mode(began + 50 * MINUTE, "running"), presses.mode(began + 51 * MINUTE, "idle")
    )
    [third] = await questions(olga, 1)
    await gateway.emit(CancelEscalation(company_id=plant.company_id, key=third["key"], reason="No idea"))
    await questions(olga, 0)
    soon_long = now() - timedelta(seconds=117)
    await gateway.emit(presses.mode(began + 55 * MINUTE, "running"), presses.mode(soon_long, "idle"))
    [fourth] = await questions(olga, 1)
    assert datetime.fromisoformat(fourth["createdAt"]) > soon_long + 2 * MINUTE
    assert len(await plant.rows.items(ROWS, type="stop-reason")) == 4

    stop = (await presses.stops(began, now()))[-1]
    await plant.rows.post(f"/api/stops/{stop['id']}/reason", {"revision": stop["revision"], "reason": "Fire"})
    assert (await plant.rows.when(f"{ROWS}/{fourth['id']}", status="resolved"))["resolution"] == {
        "note": "The reason is Fire."
    }


async def test_a_supervisor_changes_and_splits_a_stop_and_a_stale_screen_does_not(
    module_site, gateway, plant, presses
):
    await set_shifts(plant, EARLY)
    await gateway.emit(*presses.vornes_shift())
    sam = await plant.user("sam", {"role": "supervisor", **LINE_1})
    jam = (await presses.stops())[0]

    async def change(account, stop, action, **body):
        body = {"revision": stop["revision"], **body}
        return await account.rows.send("POST", f"/api/stops/{stop['id']}/{action}", body)

    for role in ({"role": "operator", **LINE_1}, {"role": "supervisor", **LINE_2}):
        other = await plant.user(role["role"], role)
        assert (await change(other, jam, "reason", reason="Lunch")).status_code == 403

    answers = await asyncio.gather(*(change(sam, jam, "reason", reason=each) for each in REASONS[:2]))
    won, lost = sorted(answers, key=lambda answer: answer.status_code)
    [jam_now] = won.json()["items"]
    assert (lost.status_code, lost.json()["code"]) == (409, "stop-changed")
    assert f'sam gave it the reason "{jam_now["reason"]}"' in lost.json()["detail"]
    assert (await change(sam, jam, "reason", reason=jam_now["reason"])).json() == won.json()

    assert (await change(sam, jam, "split", at=clock("07:29"))).status_code == 409
    assert (await change(sam, jam_now, "split", at=clock("07:30"))).json()["errors"][0]["field"] == "at"
    parts = (await change(sam, jam_now, "split", at=clock("07:29"), reason="Lunch")).json()["items"]
    assert [values(part, "downSec", "reason") for part in parts] == [(1740, jam_now["reason"]), (60, "Lunch")]
    assert (await change(sam, jam_now, "split", at=clock("07:10"))).status_code == 409
    assert await pareto(presses) == [(jam_now["reason"], 29), (None, 15), ("small", 2), ("Lunch", 1)]
    assert percents((await presses.report())["total"])[3] == 74.79

    kinds = await (await module_site.database("escalations-api")).values(
        "SELECT kind FROM facts WHERE company_id = $1 AND by = 'sam' ORDER BY position", plant.company_id
    )
    assert kinds == ["stop-reason", "stop-split", "stop-reason", "stop-reason"]


async def test_reports_cover_only_your_lines_and_add_up_by_line(gateway, plant, presses):
    await set_shifts(plant, EARLY)
    other = Presses(gateway, plant, "line-2")
    await other.declare("a", "b", "never-heard")
    await gateway.emit(*presses.vornes_shift(), *other.vornes_shift(machine="a"))
    await gateway.emit(*other.vornes_shift(machine="b"))
    olga = await plant.user("olga", {"role": "operator", **LINE_2})
    for path in ("", "/timeline"):
        items = (await presses.report(path, account=olga))["items"]
        assert [item["machineId"] for item in items] == ["a", "b", "never-heard"]
        await olga.rows.get(f"/api/oee{path}", params=LINE_1, expect=403)
        await olga.rows.get(f"/api/oee{path}", params={"siteId": "site-2"}, expect=403)
    assert await pareto(presses, account=olga) == [(None, 90), ("small", 4)]
    lines = (await presses.report(per="line"))["items"]
    assert [(*values(each, "lineId", "good", "unknownSec"), percents(each)[3]) for each in lines] == [
        ("line-1", 18848, 0, 74.79),
        ("line-2", 37696, 25200, 74.79),
    ]

    await other.declare("a")
    assert len((await presses.report(lineId="line-2"))["items"]) == 3
    tomorrow = await presses.report("", clock("06:00", -1), clock("14:00", -1), lineId="line-2")
    assert [values(each, "machineId", "scheduledSec", "plannedSec") for each in tomorrow["items"]] == [
        ("a", 25200, 0)
    ]
    refusal = await plant.rows.get("/api/oee", params=LINE_1 | {"since": "2001-01-01T00:00Z"}, expect=422)
    assert "at most 400 days" in refusal["detail"]


async def test_sheets_have_local_times_and_keep_text_as_text(gateway, plant, presses):
    await set_shifts(plant, {"name": "1-2", "from": "11:30", "to": "19:30"}, zone="Asia/Kolkata")
    await gateway.emit(*presses.vornes_shift())
    stop = (await presses.stops())[0]
    body = {"revision": stop["revision"], "reason": "=Breakdown"}
    await plant.rows.post(f"/api/stops/{stop['id']}/reason", body)

    async def first_line(path):
        period = {"since": clock("06:00").isoformat(), "until": clock("14:00").isoformat(), "format": "csv"}
        answer = await plant.rows.send("GET", f"/api/oee{path}", params=LINE_1 | period)
        return next(csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig"))))

    shift = await first_line("")
    assert values(shift, "shift", "good", "quality", "whole") == ("'1-2", "18848", "0.97805", "yes")
    assert values(shift, "from", "timeZone") == (f"{clock('06:00').date()} 11:30:00", "Asia/Kolkata")
    assert values(await first_line("/timeline"), "reason", "hint") == ("'=Breakdown", "Die jam")
    assert values(await first_line("/reasons"), "reason", "downSec") == ("", "3600")


async def test_a_question_survives_a_crash_and_a_report_says_when_the_log_is_behind(site):
    await site.ensure("escalations-api")
    admin, gateway = await site.company(), await site.play("line-gateway")
    presses, began = Presses(gateway, admin), now()
    await presses.declare("press-1", "press-2")
    await gateway.emit(presses.mode(began - 10 * MINUTE, "faulted"))
    await questions(admin, 1)
    await gateway.emit(presses.mode(now() - timedelta(seconds=118), "idle", machine="press-2"))
    await presses.report()
    replica = site.replica("escalations-api")
    await replica.kill()
    await gateway.emit(presses.mode(began - 5 * MINUTE, "maintenance"))
    await replica.start()
    await presses.report()
    assert [row["metadata"]["machineId"] for row in await questions(admin, 2)] == ["press-1", "press-2"]

    await gateway.runtime.workers.close()
    await gateway.emit(presses.mode(now(), "running"))
    report = await admin.rows.get("/api/oee", params=LINE_1)
    assert (report["whole"], [doubt["cause"] for doubt in report["doubts"]]) == (False, ["log-behind"])


async def test_figures_come_by_shift_and_machine_and_count_a_fault_as_a_stop(gateway, plant, presses, line):
    await set_shifts(plant, EARLY, LATE)
    modes = [("15:00", "faulted"), ("15:01", "faulted", "Oil"), ("15:10", "unknown"), ("15:20", "faulted")]
    await gateway.emit(*presses.vornes_shift(), *(presses.mode(clock(time), *mode) for time, *mode in modes))
    jam = line.stop("jam", "cut-01", "jam", "U1").model_copy(update={"at": clock("16:00")})
    await gateway.emit(jam, presses.mode(clock("16:00"), "faulted", machine="cut-01"))
    await gateway.emit(presses.mode(clock("16:05"), "running", machine="cut-01"))
    await presses.report()
    period = LINE_1 | {
        "since": clock("07:00").isoformat(),
        "until": clock("15:00").isoformat(),
        "by": "shift",
    }

    figures = await plant.rows.get("/api/figures", params=period)
    assert [values(each, "shift", "stops") for each in figures["buckets"]] == [("Early", 1), ("Late", 2)]
    assert [values(each, "machine", "cause", "reason", "count") for each in figures["stops"]] == [
        ("cut-01", "jam", None, 1),
        ("press-1", "faulted", "Die jam", 1),
        ("press-1", "faulted", "Oil", 1),
    ]
    [standing] = (await plant.rows.get("/api/figures"))["faulted"]
    assert values(standing, "machine", "reason") == ("press-1", "Oil")
    assert datetime.fromisoformat(standing["since"]) == clock("15:00")
    figures = await plant.rows.get("/api/figures", params=period | {"by": "day", "machineId": "cut-01"})
    assert ([each["stops"] for each in figures["buckets"]], figures["faulted"]) == ([1], [])
    await plant.rows.get("/api/figures", params={"by": "day"}, expect=422)
