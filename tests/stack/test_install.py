"""The install script on a machine that lacks the tests' programs. Nothing here can really install."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.integration

SCRIPT = Path(__file__).parents[2] / "deploy/install-system.sh"


@pytest.fixture
def install(tmp_path):
    """Runs it as a user who is not root, with only text tools and the given commands on PATH."""

    def run(*options, **commands):
        for tool in ("cut", "dirname", "grep", "sed", "sort", "xargs", "echo"):
            (tmp_path / tool).symlink_to(shutil.which(tool))
        for name, body in {"id": "echo 1000", **commands}.items():
            command = tmp_path / name.replace("_", "-")
            command.write_text(f"#!/bin/sh\n{body}\n")
            command.chmod(0o755)
        env = {"PATH": str(tmp_path), "PYTHON": sys.executable}
        return subprocess.run(
            ["/bin/sh", SCRIPT, *options], env=env, capture_output=True, text=True, check=False
        )

    return run


def test_it_says_what_is_missing_and_installs_only_that_through_sudo(install):
    tools = ("apt_get", "openssl", "docker_compose", "promtool", "tinyproxy", "gnutls_cli", "pgbouncer")
    there = dict.fromkeys((*tools, "firefox_esr", "WebKitWebDriver", "xvfb_run", "xauth"), "exit 9")
    done = install("--tests", sudo='shift 2; echo "sudo: $*"', **there)
    assert done.returncode == 0
    assert "Installing from Debian's packages (caddy chromium-headless-shell):" in done.stdout
    assert done.stdout.endswith("sudo: --as-root caddy chromium-headless-shell\n")


def test_without_sudo_it_gives_the_command_for_root(install):
    done = install("--tests", apt_get="exit 9")
    assert done.returncode == 1
    assert f"As root, run: sh {SCRIPT} --as-root caddy chromium-headless-shell" in done.stderr


def test_away_from_debian_it_names_what_is_missing_and_how_to_get_it(install):
    done = install("--tests")
    assert done.returncode == 1
    assert "  - Chromium" in done.stderr
    assert "this system's package manager" in done.stderr


def test_with_nothing_missing_it_does_nothing(install):
    done = install()
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
