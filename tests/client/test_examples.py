"""The programs in docs/examples, run as the manual says, against a simulated line."""

import asyncio
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from floorline.machine import Refuse
from floorline_contracts.exact_json import dumps, loads
from floorline_sim.line import SimLine
from tests.escalations_api.helpers import ROWS, keyed, resolve
from tests.support.plant import apply_line
from tests.support.waiting import until

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
SERVICES = ("escalations-api", "line-gateway")


@pytest.fixture
async def admin(shared_site):
    await shared_site.ensure(*SERVICES)
    return await shared_site.company()


@pytest.fixture
async def sim(admin):
    line, broker = loads((EXAMPLES / "assembly.json").read_bytes()), admin.site.mosquitto
    async with SimLine(line, "127.0.0.1", broker.port, await apply_line(admin, line)) as sim:
        yield sim


@pytest.fixture
def running(admin, tmp_path):
    urls = {service: admin.site.replica(service).url for service in SERVICES}
    (tmp_path / "stack.json").write_bytes(dumps({"urls": urls, "adminToken": admin.token}))

    @asynccontextmanager
    async def run(example, *arguments):
        """The program is killed if it outlasts the block."""
        program = await asyncio.create_subprocess_exec(
            sys.executable, EXAMPLES / example, tmp_path, *arguments, stdout=asyncio.subprocess.PIPE
        )
        try:
            yield program
        finally:
            if program.returncode is None:
                program.kill()
            await program.wait()

    return run


async def output_of(program):
    printed, _ = await program.communicate()
    assert program.returncode == 0
    return printed.decode().splitlines()


async def answer(admin, role, resolution):
    [row] = await until(lambda: admin.rows.items(ROWS, role=role, status="pending"))
    await resolve(admin, row, resolution)


async def test_a_changeover_picks_up_where_it_was_killed(admin, sim, running, monkeypatch):
    def refuse(_recipe):
        raise Refuse("the guard is open")

    monkeypatch.setattr(sim["weld-01"], "on_changeover", refuse)
    async with running("changeover.py", "order-7"):
        await resolve(admin, await keyed(admin, "changeover/order-7/wire"), {"lot": "LOT-7"})
        choice = await keyed(admin, "changeover/order-7/choice-1")
    assert "the guard is open" in choice["description"]
    monkeypatch.undo()
    await resolve(admin, choice, {"decision": "retry"})

    async with running("changeover.py", "order-7") as program:
        assert await output_of(program) == ["weld-01 is changing over for order-7, with wire LOT-7."]
    commands = await admin.rows.items(ROWS, type="machine-command")
    assert [(row["resolvedBy"], row["resolution"]["status"]) for row in commands] == [
        ("weld-01", "accepted"),
        ("weld-01", "refused"),
    ]


async def test_a_first_article_decides_the_route_of_the_rest_and_the_trace_shows_it(admin, sim, running):
    sim["leak-01"].load("plug", "LOT-7", units=["A1", "A3"])
    wire = [{"unitId": "A2", "materials": [{"material": "wire", "lot": lot}]} for lot in ("WIRE-2", "WIRE-3")]
    async with running("first_article.py", "order-8", "A1", "A2", "A3") as program:
        await answer(admin, "packer", {"received": True})
        await resolve(admin, await keyed(admin, "order-8/verdict"), {"decision": "manual"})
        await answer(admin, "welder", {"received": True, "trace": wire})
        await answer(admin, "packer", {"received": True})
        assert await output_of(program) == ["A1 done", "A2 done", "A3 done"]

    async def recall(lot, *unit_ids):
        units = (await admin.rows.get(f"/api/trace/lots/{lot}"))["units"]
        assert [(each["unitId"], each["status"], len(each["uses"])) for each in units] == [
            (unit_id, "done", 1) for unit_id in unit_ids
        ]
        return units

    await until(lambda: recall("LOT-7", "A1", "A3"))
    await until(lambda: recall("WIRE-2", "A2"))

    async def whole_path():
        steps = (await admin.rows.get("/api/trace/units/A2"))["steps"]
        assert [(step["kind"], step["machine"]) for step in steps] == [
            (kind, station) for station in ("welder", "leak-01", "packer") for kind in ("hop", "work")
        ]
        return steps

    steps = await until(whole_path)
    assert [material["lot"] for material in steps[1]["materials"]] == ["WIRE-2", "WIRE-3"]
