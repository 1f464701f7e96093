import asyncio
import json
import sys

import pytest
from typer.testing import CliRunner

from floorline_cli.main import app
from floorline_sim.example import example_line
from floorline_sim.line import SimLine, console
from tests.sim.bench import HOST, new_address
from tests.support.plant import apply_line, line_with_workcenters, route
from tests.support.waiting import until


async def floorline(*words):
    return await asyncio.to_thread(CliRunner().invoke, app, [str(word) for word in words])


@pytest.fixture
def line_file(tmp_path):
    path = tmp_path / "line.json"
    path.write_text(json.dumps(example_line(), indent=2), encoding="utf-8-sig", newline="\r\n")
    return path


@pytest.fixture
async def admin(shared_site):
    await shared_site.ensure("escalations-api", "line-gateway")
    return await shared_site.company()


@pytest.fixture
def stack_folder(admin, tmp_path):
    stack = {
        "urls": {"line-gateway": admin.site.replica("line-gateway").url},
        "mqtt": {"host": HOST, "port": admin.site.mosquitto.port},
        "adminToken": admin.token,
    }
    (tmp_path / "stack.json").write_text(json.dumps(stack))
    return tmp_path


async def test_apply_saves_a_file_from_windows(admin, line_file):
    url = admin.site.replica("line-gateway").url
    refused = await floorline("line", "apply", line_file, "--url", url, "--token", "not-a-token")
    assert (refused.exit_code, await admin.gateway.items("/api/lines")) == (1, [])
    assert "token" in refused.stderr

    applied = await floorline("line", "apply", line_file, "--url", url, "--token", admin.token)
    assert applied.stdout.startswith("Applied site-1/line-1, with cut-01, bond-01, inspect-01.")
    [line] = await admin.gateway.items("/api/lines")
    assert line["file"]["machines"][1]["recipes"] == {"RCP-BOND-A": ["1", "2"]}


async def test_apply_points_out_a_missing_workcenter(admin, line_file, stack_folder):
    await admin.site.ensure("outbox-sender")
    line_file.write_text(json.dumps(line_with_workcenters()))
    stack = json.loads((stack_folder / "stack.json").read_text())
    stack["urls"]["escalations-api"] = admin.site.replica("escalations-api").url
    (stack_folder / "stack.json").write_text(json.dumps(stack))
    applied = await floorline("line", "apply", line_file, "--dir", stack_folder)
    assert applied.exit_code == 0
    assert 'Warning: line site-1/line-1: cut-01 names the workcenter "line-1-cut"' in applied.stderr


@pytest.mark.parametrize(
    ("typed", "mistyped", "cause"),
    [
        ('"lineId": "line-1",', '"lineId": "line-1"', "line.json: line 4, column 3"),
        ('"bond-01"', '"cut-01"', "line.json: machines[1].machineId"),
    ],
)
async def test_apply_names_a_mistake_with_its_place(line_file, typed, mistyped, cause):
    assert (await floorline("line", "apply", "--check", line_file)).exit_code == 0
    line_file.write_bytes(line_file.read_bytes().replace(typed.encode(), mistyped.encode()))
    result = await floorline("line", "apply", line_file)
    assert result.exit_code == 1
    assert cause in result.stderr


async def test_sim_works_routes_takes_faults_and_gives_the_machines_back(admin, line_file, stack_folder):
    words = ["sim", line_file, "--dir", stack_folder, "--speed", "1000", "--fault", "reject cut-01 U1"]
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
    sim = await asyncio.create_subprocess_exec(sys.executable, "-m", "floorline_cli", *words, **pipes)
    try:
        await sim.stdout.readuntil(b"Simulating cut-01, bond-01, inspect-01")
        sim.stdin.write(b"jam lathe\njam bond-01 in\n")
        await sim.stdout.readuntil(b"The machines are cut-01")
        await sim.stdout.readuntil(b"OK: jam bond-01 in")
        await admin.gateway.post("/api/routes", route("r1", "U1", "U2"))

        async def both_have_stopped():
            rows = await admin.rows.items("/api/escalations", type="handoff-error")
            return {row["subtype"] for row in rows} == {"sender-rejected", "jam"}

        await until(both_have_stopped)
    finally:
        sim.terminate()
        output = await sim.stdout.read()
    assert await sim.wait() == 0
    assert b"bond-01 > transfer-failed" in output
    board = await admin.gateway.get("/api/lines/site-1/line-1/board")
    assert not any(machine["hasCredentials"] for machine in board["machines"])


async def test_sim_does_not_lock_out_a_real_machine(admin, line_file, stack_folder):
    line = example_line()
    line["machines"].append(line["machines"][0] | {"machineId": "cut-02"})
    await apply_line(admin, line)
    result = await floorline("sim", line_file, "--dir", stack_folder, "--machine", "bond-01")
    assert result.exit_code == 1
    assert "credentials of bond-01, cut-02." in result.stderr


async def test_sim_leaves_a_machine_with_a_source_to_the_connector(tmp_path, stack_folder):
    line, path = example_line(), tmp_path / "with-a-press.json"
    source = {"url": f"modbus://{HOST}:1/1", "tags": {"good": {"address": "holding:0", "type": "uint16"}}}
    line["machines"].append({"machineId": "press-1", "process": "stamp", "cycleSec": 1, "source": source})
    path.write_text(json.dumps(line))
    result = await floorline("sim", path, "--dir", stack_folder, "--machine", "press-1")
    assert result.exit_code == 1
    assert "that have no source are: cut-01, bond-01, inspect-01." in result.stderr


async def test_check_prints_its_findings_and_fails(bench_broker):
    broker = f"mqtt://{HOST}:{bench_broker.port}"
    result = await floorline("machine", "check", new_address().topic, "--mqtt", broker, "--wait", 0.1)
    assert result.exit_code == 1
    assert "wrong    Sends its state on connecting. No online state came" in result.stdout


async def test_check_runs_no_job_on_a_machine_that_only_reports():
    options = ["--mqtt", f"mqtt://{HOST}:1", "--only-reports", "--process", "cut", "--recipe", "A:1"]
    result = await floorline("machine", "check", new_address().topic, *options)
    assert result.exit_code == 2
    assert "a machine that only reports runs no job" in result.stderr


EXAMPLES = {
    "fail": "unreadable-id in U1",
    "software": "2.0",
    "skew": "-60",
    "lot": "film L1",
    "produce": "1.5",
    "reject": "U1 a deep scratch",
    "garble": "lot",
    "count": "0 U1",
}


async def test_every_fault_can_be_typed_and_a_slip_gets_the_usage(bench_broker):
    credentials = {"cut-01": {"topic": new_address().topic}}
    async with SimLine(example_line(), HOST, bench_broker.port, credentials) as line:
        for name in console.FAULTS:
            await console.inject_fault(line, f"{name} cut-01 {EXAMPLES.get(name, '')}")
        assert [fault.kind for fault in line["cut-01"].faults.armed] == [
            *("out", "in", "reject", "garble", "no-result", "wrong-carrier", "refuse", "withdraw")
        ]
        assert [event.event for event in line.history.events()] == ["alarm-raised", "alarm-cleared", "write"]
        for slip in "jam", "jam cut-01 up", "skew cut-01 nan", "alarm cut-01 loud", "lot cut-01 film", "help":
            with pytest.raises(console.BadFault, match="MACHINE"):
                await console.inject_fault(line, slip)
