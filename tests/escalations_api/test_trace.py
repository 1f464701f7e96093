import csv
import io
from datetime import timedelta
from decimal import Decimal
from urllib.parse import quote

import pytest

from escalations_api.trace.lots import UNITS_PER_READ
from escalations_api.trace.sheet import as_text
from escalations_api.trace.units import MAX_FOUND
from floorline_contracts.base import now
from floorline_contracts.escalations import (
    CancelEscalation,
)
from tests.escalations_api.helpers import LINE_1, LINE_2, act, ids, keyed, park, read, resolve
from tests.escalations_api.tracing import lot, on_row, unit, used
from tests.support.waiting import until


async def test_a_lot_finds_exactly_the_units_that_consumed_it(gateway, plant, line):
    await gateway.emit(
        line.hop("j1", "bond-01", "U 1/a", "U2", "U3"),
        line.release("j1", used("U 1/a", "LOT 7/24", machine="cut-01", jobId="j0")),
        line.release("j1", used("U2", "LOT-8", machine="cut-01", jobId="j0")),
        CancelEscalation(**line.about, key="j1", reason="jam"),
        line.release("j1", used("U3", "LOT 7/24", machine="cut-01", jobId="j0")),
        line.end("j1", "bond-01", trace=[used("U4", "LOT 7/24", machine="bond-01")]),
        line.move("U 1/a", "moving", "cut-01"),
        line.move("U3", "done", "packer", route_id="route-0"),
        line.move("U3", "scrapped", "cut-01"),
        line.move("U3", "done", "packer", route_id="route-0", booking={"state": "late news"}),
    )

    async def places():
        report = await lot(plant, " LOT 7/24 ")
        found = [(each["unitId"], each["status"], each["station"]) for each in report["units"]]
        assert found == [("U 1/a", "moving", "cut-01"), ("U3", "scrapped", "cut-01"), ("U4", "unknown", None)]
        return report

    assert (await until(places))["statuses"] == {"moving": 1, "scrapped": 1, "unknown": 1}
    assert (await unit(plant, "U 1/a"))["lots"] == ["LOT 7/24"]
    assert (await lot(plant, "LOT 7"))["units"] == []
    assert (await lot(await plant.site.company(), "LOT 7/24"))["units"] == []
    await lot(plant, "", expect=422)
    await unit(plant, "U9", expect=404)


async def test_a_units_path_tells_what_happened_to_it_in_order(gateway, plant, line):
    cut = used("U1", "LOT-7", machine="cut-01", jobId="cut", measurements={"mm": Decimal("1.50")})
    await gateway.emit(
        line.hop("cut", "cut-01", "U1", "U2", recipeId="RCP-CUT-A", recipeVersion="1"),
        line.end("cut", "cut-01", received=True, units=["U1", "U2"]),
        line.hop("bond-1", "bond-01", "U1", "U2"),
        line.release("bond-1", cut),
        line.end("bond-1", "bond-01", received=False, errorCode="jam", units=["U2"]),
        line.stop("stop", "cut-01", "jam", "U1"),
        line.end("stop", "ana", decision="retry", note="cleared"),
        line.hop("bond-2", "bond-01", "U1", trace=[cut]),
        line.hop("pack", "packer", "U1"),
        line.release("pack", used("U1", "GLUE-2", machine="bond-01", jobId="bond-2")),
        line.end("bond-2", "bond-01", received=True, units=["U1"]),
    )
    await keyed(plant, "bond-2", status="resolved")
    assert [step["machine"] for step in (await unit(plant, "U1"))["steps"][-2:]] == ["bond-01", "packer"]
    packer = await plant.user("bo", "packer")
    await resolve(packer, await keyed(plant, "pack"), {"received": True, "trace": [used("U1", "BOX-1")]})

    report = await unit(plant, "U1")
    steps = report["steps"]
    assert [(step["kind"], step["machine"], step["by"]) for step in steps] == [
        ("hop", "cut-01", "cut-01"),
        ("work", "cut-01", "cut-01"),
        ("hop", "bond-01", "bond-01"),
        ("decision", "cut-01", "ana"),
        ("hop", "bond-01", "bond-01"),
        ("work", "bond-01", "bond-01"),
        ("hop", "packer", "bo"),
        ("work", "packer", "bo"),
    ]
    assert steps[0]["recipe"] == {"id": "RCP-CUT-A", "version": "1"}
    assert str(steps[1]["measurements"]["mm"]) == "1.50"
    assert (steps[2]["received"], steps[2]["errorCode"]) == (False, "jam")
    assert (steps[3]["decision"], steps[3]["note"]) == ("retry", "cleared")
    assert (report["lots"], report["correlationIds"]) == (["LOT-7", "GLUE-2", "BOX-1"], ["route-1"])
    neighbour = (await unit(plant, "U2"))["steps"]
    assert [(step["received"], step["errorCode"]) for step in neighbour] == [(True, None), (True, None)]


async def test_a_persons_materials_are_checked_and_become_facets(plant):
    bo = await plant.user("bo", "packer")
    row = await park(plant, metadata={**on_row("U1"), "lots": ["LOT-7"]})
    misspelt = {"unitId": "U1", "material": [{"material": "box", "lot": "BOX-1"}]}
    assert "trace[0].material" in (await resolve(bo, row, {"trace": [misspelt]}, expect=422))["detail"]
    stranger = await resolve(bo, row, {"trace": [used("U9", "BOX-1")]}, expect=422)
    assert stranger["code"] == "unit-not-on-row"

    await act(bo, row, "items", {"key": "tape", "metadata": {"trace": [used("U1", "TAPE-3")]}})
    await resolve(bo, row, {"trace": [used("U1", "BOX-1")]})
    metadata = (await read(plant, row))["metadata"]
    assert metadata["lots"] == ["LOT-7", "TAPE-3", "BOX-1"]
    assert [entry["machine"] for entry in metadata["trace"]] == ["packer", "packer"]
    assert await ids(plant, facets='{"lots":["BOX-1"]}') == [row["id"]]
    assert (await lot(plant, "TAPE-3"))["count"] == 1


async def test_a_report_is_whole_or_refused(plant):
    await park(plant, metadata={**LINE_1, "trace": [used("U1", "SHARED", "OURS"), used("U2", "OURS")]})
    await park(plant, metadata={**LINE_2, "trace": [used("U2", "SHARED")]})
    everywhere = await plant.user("qa", "quality")
    one_line = await plant.user("line-qa", {"role": "quality", **LINE_1})
    packer = await plant.user("bo", "packer")

    assert (await lot(everywhere, "SHARED"))["count"] == (await lot(one_line, "OURS"))["count"] == 2
    await unit(one_line, "U1")
    for report, name in [(lot, "SHARED"), (unit, "U2")]:
        assert (await report(one_line, name, expect=403))["code"] == "report-not-whole"
        assert (await report(packer, name, expect=403))["code"] == "forbidden"


async def test_a_report_is_refused_while_an_event_about_it_is_a_dead_letter(gateway, plant, line):
    await gateway.emit(line.release("j1", used("U1", "LÅT-7", machine="cut-01")))
    [dead_letter] = await until(lambda: plant.rows.items("/api/parked-events"))
    for report, name in [(lot, "LÅT-7"), (unit, "U1")]:
        assert (await report(plant, name, expect=409))["code"] == "report-not-whole"
    assert (await lot(plant, "LÅT"))["count"] == 0

    await park(plant, key="j1")
    await plant.rows.post(f"/api/parked-events/{dead_letter['id']}/requeue")

    assert (await until(lambda: lot(plant, "LÅT-7")))["count"] == 1


async def test_a_lot_that_takes_several_reads_is_whole_or_refused_too(plant):
    names = [f"U{number:04}" for number in range(UNITS_PER_READ + 1)]
    again = used(names[UNITS_PER_READ - 1], "BIG", machine="bond-01")
    await park(plant, metadata={**LINE_1, "trace": [again, *(used(name, "BIG") for name in names[:-1])]})
    await park(plant, metadata={**LINE_2, "trace": [used(names[-1], "BIG")]})

    report = await lot(plant, "BIG")
    assert [each["unitId"] for each in report["units"]] == names
    assert (report["statuses"], len(report["units"][-2]["uses"])) == ({"unknown": len(names)}, 2)
    one_line = await plant.user("line-qa", {"role": "quality", **LINE_1})
    for form in ("json", "csv"):
        await lot(one_line, "BIG", params={"format": form}, expect=403)


async def test_a_lot_spelled_another_way_never_reads_as_unused_or_as_all_there_is(plant):
    await park(plant, metadata={"trace": [used("U1", "LÅT-7")]})
    pasted = ("LÅT-7/", '"LÅT-7".', "LÅT\N{EN DASH}7", "LA\N{COMBINING RING ABOVE}T-7")
    for typed in ("låt-7", "LÅT -7", "LÅT 7", "LÅT7", *pasted):
        refusal = await lot(plant, typed, expect=404)
        assert (refusal["code"], '"LÅT-7"' in refusal["detail"]) == ("lot-spelled-otherwise", True)
    found = await plant.rows.get("/api/trace/lookup", params={"text": "låt-7"})
    assert (found["lot"], found["similarLots"]) == (False, ["LÅT-7"])
    assert (await lot(plant, "LÅT-70"))["count"] == 0

    await park(plant, metadata={"trace": [used("U2", "låt 7")]})
    report = await lot(plant, "LÅT-7")
    assert (report["count"], report["similarLots"]) == (1, ["låt 7"])
    sheet = await plant.rows.send("GET", "/api/trace/lots/LÅT-7?format=csv")
    assert [each["similarLots"] for each in csv.DictReader(io.StringIO(sheet.text))] == ["låt 7"]


async def test_a_lots_csv_stays_text(plant):
    await park(plant, metadata={"trace": [used(name, 'É/"7"') for name in ("=1+1", "007", "a,b")]})
    answer = await plant.rows.send("GET", f"""/api/trace/lots/{quote('É/"7"')}?format=csv""")
    assert answer.headers["content-disposition"] == "attachment; filename*=UTF-8''lot-%C3%89%2F%227%22.csv"
    lines = list(csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig"))))
    assert [(each["lot"], each["unitId"]) for each in lines] == [
        ('É/"7"', name) for name in ("'007", "'=1+1", "a,b")
    ]


@pytest.mark.parametrize(
    "text",
    ["=A1", " =A1", "+1", "-x", "@SUM(1)", "'a", "0042", "12E3", "1-2", "MAR1", "1.50", "TRUE", "1" * 16],
)
def test_what_a_spreadsheet_would_change_is_marked_as_text(text):
    assert as_text(text) == f"'{text}"


@pytest.mark.parametrize("text", ["U1", "LOT-7", "1001", "cut-01", "may", "a=b", "7 boxes"])
def test_other_text_is_left_alone(text):
    assert as_text(text) == text


async def test_a_scan_finds_units_carriers_and_lots_on_your_lines(gateway, plant, line):
    await park(plant, metadata={"trace": [used("loose", "X/1")]})
    await gateway.emit(
        line.move("U0", "done", "packer", carrier_id="X/1", route_id="route-0"),
        line.move("U0", "moving", "cut-01", carrier_id="C-9"),
        line.move("U1", "moving", "cut-01", carrier_id="X/1", container="S1"),
    )

    async def scan(account, text):
        found = await account.rows.get("/api/trace/lookup", params={"text": text})
        return [[place["unitId"] for place in found[part]] for part in ("units", "carried")] + [found["lot"]]

    await until(lambda: unit(plant, "U1"))
    here = await plant.user("ana", {"role": "operator", **LINE_1})
    elsewhere = await plant.user("bo", {"role": "operator", **LINE_2})
    assert await scan(here, "X/1\r\n") == [[], ["U1"], True]
    assert await scan(here, "U1") == await scan(here, "S1") == [["U1"], [], False]
    assert await scan(elsewhere, "U1") == await scan(plant, "nothing") == [[], [], False]
    assert await scan(plant, "loose") == [["loose"], [], False]


async def look_up(account, text):
    return await account.rows.get("/api/trace/lookup", params={"text": text})


async def test_a_grant_to_park_reads_no_figures_places_or_traces(gateway, plant, line):
    await park(plant, metadata={**LINE_1, "trace": [used("U1", "LOT-7")]})
    await gateway.emit(line.move("U1", "done", "packer", carrier_id="C-1"), line.stop("a", "cut-01", "jam"))
    await keyed(plant, "a")
    grants = [{"role": role, "access": "park"} for role in ("operator", "quality", "admin")]
    planner, operator = await plant.user("planner", *grants), await plant.user("ana", "operator")

    async def seen_by(account):
        figures = await account.rows.get("/api/figures")
        return [
            figures["units"]["done"],
            len(figures["stops"]),
            len((await look_up(account, "U1"))["units"]),
            len((await look_up(account, "C-1"))["carried"]),
            int((await look_up(account, "LOT-7"))["lot"]),
            len((await look_up(account, "lot 7"))["similarLots"]),
        ]

    async def an_operator_sees_each():
        assert await seen_by(operator) == [1] * 6
        return True

    await until(an_operator_sees_each)
    assert await seen_by(planner) == [0] * 6
    assert (await look_up(planner, "U1"))["mayTrace"] is False
    await lot(planner, "LOT-7", expect=403)
    await unit(planner, "U1", expect=403)


async def test_other_lines_units_do_not_crowd_yours_out_of_a_scan(gateway, plant, line):
    mine = line.move("mine", "moving", "cut-01", carrier_id="C-1")
    others = [
        line.move(f"U{number}", "moving", "cut-01", carrier_id="C-1", line_id="line-2")
        for number in range(MAX_FOUND)
    ]
    await gateway.emit(mine.model_copy(update={"at": now() - timedelta(hours=1)}), *others)
    await until(lambda: unit(plant, f"U{MAX_FOUND - 1}"))

    found = await look_up(await plant.user("ana", {"role": "operator", **LINE_1}), "C-1")
    assert [place["unitId"] for place in found["carried"]] == ["mine"]


async def test_a_scan_finds_a_unit_with_no_route_for_whoever_may_trace_it(gateway, plant, line):
    await park(plant, metadata={**LINE_1, "trace": [used("loose", "LOT-7"), used("left", "LOT-7")]})
    await gateway.emit(line.move("left", "moving", "cut-01", line_id="line-2"))
    here = await plant.user("qa-1", {"role": "quality", **LINE_1})
    elsewhere = await plant.user("qa-2", {"role": "quality", **LINE_2})

    async def statuses(account, text):
        return [place["status"] for place in (await look_up(account, text))["units"]]

    assert await until(lambda: statuses(elsewhere, "left")) == ["moving"]
    assert await statuses(here, "loose") == ["unknown"]
    assert await statuses(elsewhere, "loose") == await statuses(here, "left") == []


async def test_figures_count_a_shift_on_your_lines(gateway, plant, line):
    start = now().replace(microsecond=0) - timedelta(hours=3)

    def at(minutes, event):
        return event.model_copy(update={"at": start + timedelta(minutes=minutes)})

    await gateway.emit(
        at(-5, line.move("before", "done", "packer")),
        at(10, line.stop("a", "cut-01", "jam", "U1")),
        at(11, line.end("a", "ana", decision="retry")),
        at(70, line.stop("b", "cut-01", "jam", "U2")),
        at(73, line.end("b", "ana", decision="scrap")),
        at(80, line.stop("c", "bond-01", "no-reply", "U3", place=LINE_2)),
        at(20, line.move("U1", "done", "packer")),
        at(73, line.move("U2", "scrapped", "cut-01")),
        at(130, line.move("U2", "scrapped", "cut-01", booking={"state": "sent"})),
        at(131, line.move("U3", "waiting", "bond-01")),
    )
    await until(lambda: unit(plant, "U3"))
    await keyed(plant, "c")
    period = {"since": start.isoformat(), "until": (start + timedelta(hours=3)).isoformat()}

    async def counted():
        figures = await plant.rows.get("/api/figures", params=period)
        assert [(b["done"], b["scrapped"], b["stops"]) for b in figures["buckets"]] == [
            (1, 0, 1),
            (0, 1, 2),
            (0, 0, 0),
        ]
        return figures

    figures = await until(counted)
    assert figures["units"] == {"done": 1, "manual": 0, "scrapped": 1}
    assert [(s["machine"], s["cause"], s["count"]) for s in figures["stops"]] == [
        ("cut-01", "jam", 2),
        ("bond-01", "no-reply", 1),
    ]
    assert [bucket["medianAnswerSec"] for bucket in figures["buckets"]] == [60, 180, None]
    assert figures["timeToAnswer"] == {
        "answered": 2,
        "unanswered": 1,
        "medianSec": 120,
        "p90Sec": 168,
        "longestSec": 180,
    }
    assert [(each["role"], each["count"]) for each in figures["pending"]] == [("operator", 1)]

    other = await (await plant.user("bo", {"role": "packer", **LINE_2})).rows.get("/api/figures")
    assert (other["units"]["done"], [s["machine"] for s in other["stops"]], other["pending"]) == (
        0,
        ["bond-01"],
        [],
    )
    for odd in ({"bucket": "1ms"}, {"since": "0001-01-01T00:00:00+14:00"}, {"until": "0001-01-01T00:00:00Z"}):
        await plant.rows.get("/api/figures", params=odd, expect=422)


async def test_pruning_takes_only_ended_rows_and_leaves_the_recall(plant):
    pending, ended = await park(plant), await park(plant)
    await act(plant, ended, "items", {"key": "a"})
    await resolve(plant, ended, {"trace": [used("U1", "LOT-7")]})

    db = await plant.site.database("escalations-api")
    await db.execute("UPDATE escalations SET ended_at = now() - interval '8 days' WHERE id = $1", ended["id"])

    [pruner] = await plant.site.start("escalations-api", keep_rows="7d")

    await until(lambda: read(plant, ended, expect=404))
    await pruner.kill()
    assert await ids(plant) == [pending["id"]]
    assert (await lot(plant, "LOT-7"))["count"] == 1


async def test_a_reject_comes_before_the_stop_that_it_causes(gateway, plant, line):
    hop, stop = line.hop("j1", "cut-01", "U1"), line.stop("stop", "cut-01", "sender-rejected", "U1")
    await gateway.emit(hop, line.worked("U1", result="reject", envelope={"at": stop.at}), stop)
    await keyed(plant, "stop")
    assert [step["kind"] for step in (await unit(plant, "U1"))["steps"]] == ["hop", "work", "decision"]
