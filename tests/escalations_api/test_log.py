"""The production log: what goes into it, and when its reports are whole."""

import csv
import io
from datetime import datetime, timedelta
from decimal import Decimal

from escalations_api.domain.facets import SERVICE_BOUNDS
from escalations_api.log import partitions
from floorline_contracts.base import new_id, now
from floorline_contracts.escalations import AddEscalationItem, AmendEscalation, CancelEscalation, NewItem
from floorline_contracts.facts import UnitNamed, UnitScrapped
from floorline_contracts.keys import DecisionKey
from tests.escalations_api.helpers import LINE_1, LINE_2, ROWS, act, keyed, listening, park, read, resolve
from tests.escalations_api.tracing import Line, film, lot, on_row, unit, used
from tests.support.waiting import until

PARTIAL = {"params": {"partial": "true"}}


async def sheet_of(account, name, query=""):
    answer = await account.rows.send("GET", f"/api/trace/lots/{name}?format=csv{query}")
    return list(csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig"))))


async def question(account, *unit_ids):
    """Waits until the one pending `unknown-lots` row lists these units."""

    async def found():
        rows = await account.rows.items(ROWS, type="unknown-lots", status="pending")
        assert [row["metadata"]["units"] for row in rows] == [on_row(*unit_ids)["units"]]
        return rows[0]

    return await until(found)


async def test_a_recall_has_a_unit_as_soon_as_its_fact_is_committed(gateway, plant, line):
    for count in range(1, 21):
        await gateway.emit(line.worked(f"U{count}", "COIL-5"))
        asked = now()
        report = await lot(plant, "COIL-5")
        assert (report["count"], report["whole"], report["doubts"]) == (count, True, [])
        assert asked <= datetime.fromisoformat(report["madeAt"]) <= now()


async def test_a_stopped_gateway_stops_a_report_only_while_it_has_unsent_facts(site):
    await site.ensure("escalations-api")
    admin = await site.company()
    assert (await lot(admin, "COIL-5"))["whole"]  # the gateway has never run
    gateway, line = await site.play("line-gateway"), Line(admin)
    await gateway.emit(line.worked("U1", "COIL-5"))
    assert (await lot(admin, "COIL-5"))["count"] == 1
    await gateway.runtime.workers.close()
    assert (await lot(admin, "COIL-5"))["whole"]

    await gateway.emit(line.worked("U2", "COIL-5"))

    for report, name in [(lot, "COIL-5"), (unit, "U2")]:
        refusal = await report(admin, name, expect=409)
        assert (refusal["code"], "line-gateway" in refusal["detail"]) == ("report-not-whole", True)
    report = await lot(admin, "COIL-5", **PARTIAL)
    assert (report["count"], report["whole"], report["doubts"][0]["cause"]) == (1, False, "log-behind")
    await site.play("line-gateway")
    assert (await lot(admin, "COIL-5"))["count"] == 2


async def test_a_step_keeps_the_machines_time_and_ours(gateway, plant, line):
    then = now() - timedelta(minutes=20)
    buffered = line.worked("U1", "COIL-5", quantity=137, envelope={"occurred_at": then})
    unsure = line.worked("U1", "COIL-5", station="bond-01", envelope={"clock_wrong": True})
    await gateway.emit(unsure, buffered)

    [recalled] = (await lot(plant, "COIL-5"))["units"]
    steps = (await unit(plant, "U1"))["steps"]
    for first, second in (steps, recalled["uses"]):
        times = [datetime.fromisoformat(first[name]) for name in ("at", "recordedAt")]
        assert (times, first["clockWrong"], second["clockWrong"]) == ([then, buffered.at], False, True)
    assert steps[0]["quantity"] == 137


async def test_clocks_that_differ_a_little_do_not_reorder_a_path(gateway, plant, line):
    for job, station, slow in (("j1", "cut-01", 0), ("j2", "bond-01", 3)):
        await gateway.emit(line.hop(job, station, "U1"), line.end(job, station, received=True))
        clock = {"occurred_at": now() - timedelta(seconds=slow)}
        await gateway.emit(line.worked("U1", station=station, job_id=job, envelope=clock))
    assert [(step["kind"], step["machine"]) for step in (await unit(plant, "U1"))["steps"]] == [
        (kind, station) for station in ("cut-01", "bond-01") for kind in ("hop", "work")
    ]


async def test_unknown_lots_are_a_doubt_until_somebody_gives_them(gateway, plant, line):
    ana = await plant.user("ana", {"role": "operator", **LINE_1})
    await gateway.emit(line.worked("U1", "GLUE-1", lots_unknown=True))
    await question(ana, "U1")
    await gateway.emit(*(line.worked(name, lots_unknown=True) for name in ("U2", "U3")))
    row = await question(ana, "U1", "U2", "U3")
    assert (row["metadata"]["machineId"], row["metadata"]["jobId"]) == ("cut-01", "j1")

    refusal = await lot(plant, "COIL-5", expect=409)
    assert (refusal["code"], "U1" in refusal["detail"]) == ("report-not-whole", True)
    doubts = (await lot(plant, "COIL-5", **PARTIAL))["doubts"]
    assert [(each["cause"], each["unitId"]) for each in doubts] == [
        ("unknown-lots", f"U{n}") for n in (1, 2, 3)
    ]
    lines = await sheet_of(plant, "COIL-5", "&partial=true")
    assert [(each["whole"], each["doubt"]) for each in lines] == [("no", each["detail"]) for each in doubts]
    elsewhere = await plant.user("qa", {"role": "quality", **LINE_2})
    [counted] = (await lot(elsewhere, "COIL-5", **PARTIAL))["doubts"]
    assert counted["unitId"] is None
    assert (await unit(plant, "U1"))["whole"] is False
    assert (await lot(await plant.site.company(), "COIL-5"))["whole"]

    empty = ({}, {"materials": []}, {"noLots": False}, {"note": "?"})
    for answer in (*empty, {"noLots": True, "materials": film("X")}, {"noLots": True, "units": ["U9"]}):
        await resolve(ana, row, answer, expect=422)
    await resolve(ana, row, {"units": ["U1", "U2"], "materials": film("COIL-5")})
    await act(ana, await question(ana, "U3"), "cancel")
    await resolve(ana, await question(ana, "U3"), {"noLots": True})

    assert [each["unitId"] for each in (await lot(plant, "COIL-5"))["units"]] == ["U1", "U2"]
    report = await unit(plant, "U1")
    [work] = [step for step in report["steps"] if step["kind"] == "work"]
    assert (report["lots"], work["corrections"][0]["by"]) == (["GLUE-1", "COIL-5"], "ana")


async def test_a_late_report_gives_the_lots_but_accepting_the_result_does_not(gateway, plant, line):
    await gateway.emit(*(line.worked(name, result="unknown", lots_unknown=True) for name in ("U1", "U2")))
    row = await question(plant, "U1", "U2")
    await gateway.emit(line.worked("U1", envelope={"by": "ana"}), line.worked("U2", "COIL-5"))
    assert (await question(plant, "U1"))["id"] == row["id"]
    [work] = [step for step in (await unit(plant, "U1"))["steps"] if step["kind"] == "work"]
    assert (work["result"], work["by"], work["lotsUnknown"]) == ("ok", "ana", True)

    await gateway.emit(line.worked("U1"))

    await plant.rows.when(f"{ROWS}/{row['id']}", status="resolved", resolvedBy="floorline")
    assert (await lot(plant, "COIL-5"))["count"] == 1


async def test_unknown_lots_of_no_job_can_be_given_too(gateway, plant, line):
    await gateway.emit(line.worked("U1", job_id=None, lots_unknown=True))
    await resolve(plant, await question(plant, "U1"), {"materials": film("COIL-5")})
    assert (await lot(plant, "COIL-5"))["count"] == 1


async def test_a_lot_without_its_zeros_is_pointed_out(gateway, plant, line):
    await gateway.emit(line.worked("U1", "0004711"))
    assert '"0004711"' in (await lot(plant, "4711", expect=404))["detail"]


async def test_only_the_units_in_front_of_somebody_can_be_traced(plant):
    bo, stranger = await plant.user("bo", "packer"), {"trace": [used("U9", "LOT-7")]}
    row = await park(plant)
    assert (await resolve(bo, row, stranger, expect=422))["code"] == "unit-not-on-row"
    for metadata, code in [(stranger, "unit-not-on-row"), (stranger | on_row("U9"), "facet-fixed")]:
        assert (await act(bo, row, "items", {"key": "a", "metadata": metadata}, expect=422))["code"] == code
    assert (await lot(plant, "LOT-7"))["count"] == 0

    await act(plant, row, "items", {"key": "a", "metadata": stranger})
    assert (await lot(plant, "LOT-7"))["count"] == 1


async def test_plexs_container_number_is_a_name_of_the_unit(gateway, plant, line):
    def named(unit_id, name):
        return line.fact(UnitNamed, unit_id, name=name, write_id="write_1", line_id=None)

    moved = line.move("U1", "moving", "cut-01", next_station="bond-01")
    await gateway.emit(
        line.worked("U1", "COIL-5"), moved, named("U1", "S1"), named("U2", "S2"), named("U3", "S2")
    )
    qa = await plant.user("qa", {"role": "quality", **LINE_1})

    report = await unit(qa, "S1")
    assert (report["unitId"], report["names"]) == ("U1", ["S1"])
    [recalled] = await sheet_of(qa, "COIL-5")
    assert (recalled["names"], recalled["nextStation"], recalled["whole"]) == ("S1", "bond-01", "yes")
    assert (await unit(plant, "S2", expect=409))["code"] == "name-shared"
    for text, unit_ids in [("S1", ["U1"]), ("S2", ["U2", "U3"])]:
        found = await plant.rows.get("/api/trace/lookup", params={"text": text})
        assert [place["unitId"] for place in found["units"]] == unit_ids


async def test_an_empty_sheet_says_when_it_was_made(plant):
    [only] = await sheet_of(plant, "COIL-5")
    assert (only["lot"], only["unitId"], only["whole"]) == ("COIL-5", "", "yes")
    assert datetime.fromisoformat(only["madeAt"]) <= now()


async def test_a_path_follows_its_rows_as_they_change(gateway, plant, line):
    await gateway.emit(line.hop("j1", "bond-01", "U1", "U2"), line.stop("s", "cut-01", "jam", "U3", "U4"))
    await keyed(plant, "s")
    await gateway.emit(
        AmendEscalation(**line.about, key="j1", metadata={"toMachine": "bonder", **on_row("U1", "U5")}),
        line.end("s", "ana", decision="scrap", units=["U3"]),
    )
    paths = [(await unit(plant, f"U{number}"))["steps"] for number in range(1, 6)]
    assert [[(step["machine"], step["decision"]) for step in steps] for steps in paths] == [
        [("bonder", None)],
        [],
        [("cut-01", "scrap")],
        [("cut-01", None)],
        [("bonder", None)],
    ]


async def test_a_stop_counts_once_however_often_it_is_asked(gateway, plant, line):
    start, stop_id = now() - timedelta(hours=1), f"{new_id('route')}-stop-1"
    first, second, third = (str(DecisionKey(stop_id, ask)) for ask in (1, 2, 3))

    async def figures_after(*timeline):
        for minutes, event in timeline:
            await gateway.emit(event.model_copy(update={"at": start + timedelta(minutes=minutes)}))
        await lot(plant, "any")  # it waits for the log
        return await plant.rows.get("/api/figures")

    def ask(key):
        return line.stop(key, "cut-01", "sender-rejected", "U1", "U2", reason="Burr")

    waiting = await figures_after(
        (0, ask(first)),
        (1, CancelEscalation(**line.about, key=first, reason="later")),
        (1, ask(second)),
        (2, line.end(second, "ana", decision="scrap", units=["U1"])),
        (2, ask(third)),
    )
    assert (waiting["timeToAnswer"]["answered"], waiting["timeToAnswer"]["unanswered"]) == (0, 1)
    figures = await figures_after((5, line.end(third, "ana", decision="scrap")))
    assert [(each["reason"], each["count"]) for each in figures["stops"]] == [("Burr", 1)]
    assert (figures["timeToAnswer"]["answered"], figures["timeToAnswer"]["longestSec"]) == (1, 300)


async def test_figures_add_up_scrap_by_reason(gateway, plant, line):
    scrapped = [("Burr", "0.1"), ("Burr", "0.2"), ("Crack", "137")]
    await gateway.emit(
        *(
            line.fact(UnitScrapped, f"U{n}", station="cut-01", reason=reason, quantity=Decimal(quantity))
            for n, (reason, quantity) in enumerate(scrapped)
        )
    )
    await unit(plant, "U2")
    assert (await plant.rows.get("/api/figures"))["scrap"] == [
        {**LINE_1, "machine": "cut-01", "reason": "Crack", "units": 1, "quantity": 137},
        {**LINE_1, "machine": "cut-01", "reason": "Burr", "units": 2, "quantity": Decimal("0.3")},
    ]
    assert (await (await plant.user("bo", {"role": "packer", **LINE_2})).rows.get("/api/figures"))[
        "scrap"
    ] == []


async def test_a_row_carries_a_bounded_share_of_its_trace(gateway, plant, line):
    def release(number):
        entry = used(f"U{number}", f"LOT-{number}", machine="cut-01", jobId="j0")
        return line.release("j1", entry).model_copy(update={"trace_logged": True})

    await gateway.emit(line.hop("j1", "bond-01", "U1"), *map(release, range(120)))
    assert (await lot(plant, "LOT-1"))["count"] == 0  # its fact comes by itself
    row = await read(plant, await keyed(plant, "j1"))
    assert {name: len(row["metadata"][name]) for name in SERVICE_BOUNDS} == {"trace": 25, "lots": 100}
    assert (row["metadata"]["traceIsPartial"], len(row["items"])) == (True, 120)

    async with listening(plant, plant.site.replica("escalations-api")) as next_event:
        arrival = NewItem(key="arrived U1", metadata=on_row("U1"))
        await gateway.emit(release(120), AddEscalationItem(**line.about, key="j1", item=arrival))
        await lot(plant, "LOT-1")
        later = await park(plant)
        assert (await next_event())[1]["id"] == later["id"]


async def test_facts_go_to_their_months_partition_or_to_the_default(gateway, plant, line):
    db = await plant.site.database("escalations-api")
    await partitions.create_ahead(db)
    times = [now() + timedelta(days=days) for days in (0, 80, -900)]
    await gateway.emit(*(line.worked(f"U{n}", "COIL-5", envelope={"at": at}) for n, at in enumerate(times)))

    assert (await lot(plant, "COIL-5"))["count"] == 3
    assert await db.values(
        "SELECT tableoid::regclass::text FROM facts WHERE company_id = $1 ORDER BY unit_id", plant.company_id
    ) == [*(f"facts_{at:%Y_%m}" for at in times[:2]), "facts_default"]
