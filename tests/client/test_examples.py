"""The programs in docs/examples, run as the manual says, against a simulated line."""

import asyncio
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from floorline.machine import Refuse
from floorline_contracts.exact_json import dumps
from floorline_sim.example import example_line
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
    line, broker = example_line(), admin.site.mosquitto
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

    monkeypatch.setattr(sim["bond-01"], "on_changeover", refuse)
    async with running("changeover.py", "order-7"):
        await resolve(admin, await keyed(admin, "changeover/order-7/film"), {"lot": "LOT-7"})
        choice = await keyed(admin, "changeover/order-7/choice-1")
    assert "the guard is open" in choice["description"]
    monkeypatch.undo()
    await resolve(admin, choice, {"decision": "retry"})

    async with running("changeover.py", "order-7") as program:
        assert await output_of(program) == ["bond-01 is changing over for order-7, with film LOT-7."]
    commands = await admin.rows.items(ROWS, type="machine-command")
    assert [(row["resolvedBy"], row["resolution"]["status"]) for row in commands] == [
        ("bond-01", "accepted"),
        ("bond-01", "refused"),
    ]


async def test_a_first_article_decides_the_route_of_the_rest_and_the_trace_shows_it(admin, sim, running):
    sim["cut-01"].load("film", "LOT-7", units=["A1", "A3"])
    glue = [{"unitId": "A2", "materials": [{"material": "glue", "lot": lot}]} for lot in ("GLUE-2", "GLUE-3")]
    async with running("first_article.py", "order-8", "A1", "A2", "A3") as program:
        await answer(admin, "packer", {"received": True})
        await resolve(admin, await keyed(admin, "order-8/verdict"), {"decision": "manual"})
        await answer(admin, "bonder", {"received": True, "trace": glue})
        await answer(admin, "packer", {"received": True})
        assert await output_of(program) == ["A1 done", "A2 done", "A3 done"]

    async def recall(lot, *unit_ids):
        units = (await admin.rows.get(f"/api/trace/lots/{lot}"))["units"]
        assert [(each["unitId"], each["status"], len(each["uses"])) for each in units] == [
            (unit_id, "done", 1) for unit_id in unit_ids
        ]
        return units

    await until(lambda: recall("LOT-7", "A1", "A3"))
    await until(lambda: recall("GLUE-2", "A2"))

    async def whole_path():
        steps = (await admin.rows.get("/api/trace/units/A2"))["steps"]
        assert [(step["kind"], step["machine"]) for step in steps] == [
            (kind, station)
            for station in ("cut-01", "bonder", "inspect-01", "packer")
            for kind in ("hop", "work")
        ]
        return steps

    steps = await until(whole_path)
    assert [material["lot"] for material in steps[3]["materials"]] == ["GLUE-2", "GLUE-3"]
