"""The tests that `make check` selects cannot start a server."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]

SAMPLE = """
import contextlib, gc, subprocess
import pytest
from floorline_cli.stack.mosquitto import Mosquitto
from floorline_cli.stack.postgres import Postgres
from floorline_cli.stack.rabbitmq import RabbitMQ
from tests.support.browser import running_chromium

# The refused Playwright leaves a future that logs a traceback when it is collected. Python 3.11.6 raises a
# SystemError if that happens inside `ast.parse`, which pytest calls at each import of a plugin's module.
gc.disable()

@pytest.mark.parametrize("server", [Postgres, RabbitMQ, Mosquitto])
async def test_starts(server, tmp_path):
    await server(tmp_path / "server").start()

async def test_starts_chromium():
    async with running_chromium():
        pass

def test_hides_the_error():
    with contextlib.suppress(Exception):
        subprocess.run(["true"])

@pytest.fixture
def process():
    subprocess.run(["true"])

def test_starts_in_a_fixture(process): ...

def test_needs_nothing(): ...

def test_uses_a_site(site): ...

@pytest.mark.integration
def test_is_marked():
    subprocess.run(["true"])
"""


@pytest.mark.integration
def test_a_test_with_a_server_is_left_out_and_an_unmarked_one_that_starts_any_fails(tmp_path):
    (tmp_path / "test_sample.py").write_text(SAMPLE)
    options = ["-c", "pyproject.toml", "-p", "tests.conftest", "-p", "no:cacheprovider", "-vv", "--tb=no"]
    command = [sys.executable, "-m", "pytest", *options, "-m", "not integration", tmp_path]
    run = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=False)
    assert set(re.findall(r"::(\S+) - .*UnmarkedProcess", run.stdout)) == {
        "test_starts[Postgres]",
        "test_starts[RabbitMQ]",
        "test_starts[Mosquitto]",
        "test_starts_chromium",
        "test_hides_the_error",
        "test_starts_in_a_fixture",
    }, run
    assert "1 passed, 2 deselected" in run.stdout
