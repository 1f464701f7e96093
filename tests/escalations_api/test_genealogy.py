import csv
import io
from datetime import timedelta
from decimal import Decimal
from urllib.parse import quote

import pytest

from floorline_contracts.base import now
from floorline_contracts.escalations import CreateEscalation, NewEscalation
from floorline_contracts.facts import Limit, UnitNamed
from tests.escalations_api.helpers import LINE_1, LINE_2
from tests.escalations_api.tracing import lot, pack, unit, used
from tests.support.waiting import until


async def origins(account, name, **options):
    return await account.rows.get(f"/api/trace/origins/{quote(name)}", **options)


async def sheet(account, path):
    answer = await account.rows.send("GET", f"/api/trace/{path}?format=csv")
    return list(csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig"))))


def tree(report):
    return [(each["unitId"], each["depth"], each["via"]) for each in report["units"]]


def named(line, unit_id, name):
    return line.fact(UnitNamed, unit_id, name=name, write_id="write-1")


def assemblies(line):
    """Two containers of brackets, which are consumed by number and by id, and end in one frame."""
    return [
        line.worked("C1", "COIL"),
        line.worked("C2", "COIL"),
        line.worked("C3", "OTHER-COIL"),
        named(line, "C1", "S1"),
        line.worked("A1", "S1", "NUT"),
        line.worked("A2", "C2", "NUT"),
        line.worked("A3", "C3", "NUT"),
        line.worked("F1", "A1", "A2"),
        line.move("F1", "done", "packer"),
    ]


async def test_a_recall_follows_units_and_container_numbers_into_packages(gateway, plant, line):
    await gateway.emit(*assemblies(line))
    await pack(plant, "BOX", "F1", "A3")
    await pack(plant, "PALLET", "C2", packages=["BOX"])

    report = await lot(plant, "COIL")
    assert tree(report) == [
        ("C1", 1, ["COIL"]),
        ("C2", 1, ["COIL"]),
        ("A1", 2, ["C1"]),
        ("A2", 2, ["C2"]),
        ("F1", 3, ["A1", "A2"]),
    ]
    assert [[use["lot"] for use in each["uses"]] for each in report["units"][2:]] == [
        ["S1"],
        ["C2"],
        ["A1", "A2"],
    ]
    assert report["levels"] == [
        {"depth": 1, "count": 2, "statuses": {"unknown": 2}},
        {"depth": 2, "count": 2, "statuses": {"unknown": 2}},
        {"depth": 3, "count": 1, "statuses": {"done": 1}},
    ]
    assert report["packages"] == [
        {"packageId": "BOX", "packedIn": ["PALLET"], "unitCount": 1},
        {"packageId": "PALLET", "packedIn": [], "unitCount": 2},
    ]
    assert (report["count"], report["units"][-1]["packedIn"]) == (5, ["BOX", "PALLET"])
    assert tree(await lot(plant, "COIL", params={"depth": 2})) == tree(report)[:4]
    await lot(plant, "COIL", params={"depth": 0}, expect=422)

    lines = await sheet(plant, "lots/COIL")
    assert [(each["unitId"], each["depth"], each["via"], each["packedIn"]) for each in lines[-2:]] == [
        ("A2", "2", "C2", ""),
        ("F1", "3", "A1, A2", "BOX, PALLET"),
    ]


async def test_a_recall_starts_from_any_name_of_a_unit(gateway, plant, line):
    await gateway.emit(*assemblies(line), line.worked("A4", "C1"), line.worked("A5", "f1"))
    await pack(plant, "BOX", "F1")
    for name in ("C1", "S1"):
        assert tree(await lot(plant, name)) == [("A1", 1, [name]), ("A4", 1, [name]), ("F1", 2, ["A1"])]
    last = await lot(plant, "F1")
    assert (last["count"], last["similarLots"]) == (0, ["f1"])
    assert [(each["unitId"], each["packedIn"]) for each in last["standsFor"]] == [("F1", ["BOX"])]


async def test_links_come_with_late_numbers_and_go_with_withdrawn_work(gateway, plant, line):
    await gateway.emit(line.worked("C1", "COIL"), line.worked("A1", "S1"), line.worked("A2", "S2"))
    assert (await lot(plant, "COIL"))["count"] == 1
    await gateway.emit(named(line, "C1", "S1"), line.move("C1", "done", "packer", container="S2"))
    assert tree(await lot(plant, "COIL"))[1:] == [("A1", 2, ["C1"]), ("A2", 2, ["C1"])]

    [step] = (await unit(plant, "A1"))["steps"]
    await plant.rows.post(f"/api/trace/facts/{step['factId']}/withdraw", {"reason": "Wrong unit"})
    assert tree(await lot(plant, "COIL"))[1:] == [("A2", 2, ["C1"])]
    assert (await origins(plant, "A1"))["lots"] == []


@pytest.mark.parametrize("in_one_batch", [False, True])
async def test_a_routes_container_stays_a_link_after_plex_has_given_another(
    gateway, plant, line, in_one_batch
):
    await gateway.emit(line.worked("C1", "COIL"), line.worked("A1", "BIN-1"))
    moves = [line.move("C1", "moving", "leak", container=name) for name in ("BIN-1", "S1", "S2")]
    for batch in [moves] if in_one_batch else [[move] for move in moves]:
        await gateway.emit(*batch)
        assert tree(await lot(plant, "COIL"))[1:] == [("A1", 2, ["C1"])]

    assert tree(await origins(plant, "A1")) == [("A1", 0, []), ("C1", 1, ["A1"])]
    found = await plant.rows.get("/api/trace/lookup", params={"text": "BIN-1"})
    assert [(each["unitId"], each["container"]) for each in found["units"]] == [("C1", "S2")]


async def test_a_cycle_and_a_short_cut_give_each_unit_once_at_its_least_depth(gateway, plant, line):
    await gateway.emit(line.worked("A", "COIL", "C", "A"), line.worked("B", "A"), line.worked("C", "B", "A"))
    assert tree(await lot(plant, "COIL")) == [("A", 1, ["COIL"]), ("B", 2, ["A"]), ("C", 2, ["A"])]
    assert tree(await lot(plant, "B")) == [("C", 1, ["B"]), ("A", 2, ["C"]), ("B", 3, ["A"])]
    assert tree(await origins(plant, "B")) == [("B", 0, []), ("A", 1, ["B"]), ("C", 2, ["A"])]


async def test_origins_give_every_lot_in_a_pallet_a_serial_or_a_container(gateway, plant, line):
    await gateway.emit(*assemblies(line))
    await pack(plant, "BOX", "F1")
    await pack(plant, "PALLET/1", packages=["BOX"])

    report = await origins(plant, "PALLET/1")
    assert (report["id"], report["kind"], report["whole"]) == ("PALLET/1", "package", True)
    assert tree(report) == [
        ("F1", 0, []),
        ("A1", 1, ["F1"]),
        ("A2", 1, ["F1"]),
        ("C1", 2, ["A1"]),
        ("C2", 2, ["A2"]),
    ]
    assert [(each["lot"], each["depth"], each["units"], each["standsFor"]) for each in report["lots"]] == [
        ("A1", 1, ["F1"], ["A1"]),
        ("A2", 1, ["F1"], ["A2"]),
        ("C2", 2, ["A2"], ["C2"]),
        ("NUT", 2, ["A1", "A2"], []),
        ("S1", 2, ["A1"], ["C1"]),
        ("COIL", 3, ["C1", "C2"], []),
    ]
    for name, kind in (("C1", "unit"), ("S1", "container")):
        report = await origins(plant, name)
        assert (report["kind"], [each["lot"] for each in report["lots"]]) == (kind, ["COIL"])
    lines = await sheet(plant, "origins/S1")
    assert [(each["unitId"], each["lot"], each["via"], each["depth"]) for each in lines] == [
        ("C1", "", "", "0"),
        ("", "COIL", "C1", "1"),
    ]
    await origins(plant, "COIL", expect=404)
    await origins(await plant.site.company(), "F1", expect=404)


async def test_scope_covers_every_level(gateway, plant, line):
    await gateway.emit(line.worked("C1", "COIL"), line.worked("A1", "C1", envelope={"line_id": "line-2"}))
    await gateway.emit(line.fact(UnitNamed, "C1", name="S1", write_id="by-hand", line_id=None))
    first = await plant.user("first", {"role": "quality", **LINE_1})
    second = await plant.user("second", {"role": "quality", **LINE_2})
    assert (await lot(first, "COIL", expect=403))["code"] == "report-not-whole"
    assert (await lot(first, "COIL", params={"depth": 1}))["count"] == 1
    assert (await origins(second, "A1", expect=403))["code"] == "report-not-whole"
    assert (await lot(second, "C1"))["standsFor"] == []
    await origins(first, "C1")


async def test_a_lost_report_is_a_doubt_until_its_alarm_is_answered(gateway, plant, line):
    alarm = {"role": "operator", "type": "line-alarm", "subtype": "sequence-gap"}
    alarm["metadata"] = {**LINE_1, "machineId": "cut-01", "mayLackResults": True}
    await plant.rows.post("/api/escalations", alarm)  # only Floorline's own alarm counts
    await gateway.emit(CreateEscalation(**line.about, escalation=NewEscalation(key="gap", **alarm)))
    assert "cut-01 on line-1" in (await lot(plant, "COIL", expect=409))["detail"]
    [doubt] = (await lot(plant, "COIL", params={"partial": True}))["doubts"]
    assert (doubt["cause"], doubt["station"]) == ("lost-report", "cut-01")
    await gateway.emit(line.end("gap", "ana"))
    assert (await lot(plant, "COIL"))["whole"]


async def test_doubts_cover_every_level(gateway, plant, line):
    await gateway.emit(
        *assemblies(line),
        line.worked("C3", job_id="j2", lots_unknown=True),
        line.release("no-such-row", used('X"1', "S1", machine="weld-01")),
        line.release("nor-this", used("C2", "OIL", machine="weld-01")),
    )

    async def causes(report, name):
        await report(plant, name, expect=409)
        return [doubt["cause"] for doubt in (await report(plant, name, params={"partial": True}))["doubts"]]

    async def both_are_parked():
        return len(await plant.rows.items("/api/parked-events")) == 2

    await until(both_are_parked)
    assert await causes(lot, "COIL") == ["parked-event", "unknown-lots"]
    assert await causes(lot, "OTHER-COIL") == await causes(origins, "A3") == ["unknown-lots"]
    assert await causes(origins, "F1") == ["parked-event"]
    await origins(plant, 'X"1', expect=409)
    assert (await origins(plant, "A1"))["whole"]


async def test_one_measurement_is_given_across_units_with_its_limits(gateway, plant, line):
    start, limit = now() - timedelta(hours=1), {"min": None, "max": 5, "unit": "sccm"}

    def tested(unit_id, minute, result="ok", station="leak-01", **measurements):
        return line.worked(
            unit_id,
            station=station,
            result=result,
            measurements=measurements,
            limits={"leakRate": Limit(**limit)},
            envelope={"occurred_at": start + timedelta(minutes=minute)},
        )

    await gateway.emit(
        tested("U2", 2, "reject", leakRate=Decimal("7.90")),
        tested("U1", 1, leakRate=Decimal("1.5"), celsius=20),
        tested("U1", 1, leakRate=Decimal("1.5")),
        tested("U3", 3, "reject"),
        tested("U4", 4, leakRate=2),
        tested("U5", 5, station="leak-02", leakRate=3),
    )
    [step] = (await unit(plant, "U4"))["steps"]
    assert step["limits"] == {"leakRate": limit}
    await plant.rows.post(f"/api/trace/facts/{step['factId']}/withdraw", {"reason": "A trial"})

    async def series(account=plant, expect=200, **filters):
        params = {**LINE_1, "machineId": "leak-01", "name": "leakRate", **filters}
        return await account.rows.get("/api/trace/measurements", params=params, expect=expect)

    def values(found):
        return [(each["unitId"], str(each["value"]), each["result"]) for each in found["items"]]

    found = await series()
    assert values(found) == [("U1", "1.5", "ok"), ("U2", "7.90", "reject"), ("U3", "None", "reject")]
    assert (found["limits"], found["items"][0]["limits"], found["truncated"]) == (limit, limit, False)
    since, before = ((start + timedelta(minutes=minute)).isoformat() for minute in (2, 3))
    assert values(await series(since=since, until=before)) == values(found)[1:2]
    latest = await series(limit=1, until=before)
    assert (values(latest), latest["truncated"]) == (values(found)[1:2], True)
    assert values(await series(name="celsius")) == [("U1", "20", "ok")]
    await series(since=before, until=since, expect=422)
    await series(until="0001-01-01T00:00:00Z", expect=422)
    await series(await plant.user("other", {"role": "quality", **LINE_2}), expect=403)


async def test_a_series_of_large_values_keeps_the_latest(gateway, plant, line):
    start = now() - timedelta(hours=1)
    for n in range(40):
        at = {"occurred_at": start + timedelta(minutes=n)}
        await gateway.emit(
            line.worked(f"U{n}", station="leak-01", measurements={"curve": "1" * 250_000}, envelope=at)
        )
    params = {**LINE_1, "machineId": "leak-01", "name": "curve"}
    await unit(plant, "U39")
    found = await plant.rows.get("/api/trace/measurements", params=params)
    assert ([each["unitId"] for each in found["items"]], found["truncated"]) == (
        [f"U{n}" for n in range(6, 40)],
        True,
    )
