"""The product as pip installs it, with no checkout in sight."""

import asyncio
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import fastapi
import httpx
import pytest

from tests.stack.up import floorline_up

CHECKOUT = Path(__file__).parents[2]
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation")


def run(*argv, cwd=None):
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_in(package):
    return {
        path.relative_to(package.parent)
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def committed_copy(folder):
    """A repository of the working tree, so that what is tested is what would be committed next."""
    for part in ("libs", "services"):
        shutil.copytree(CHECKOUT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))
    for part in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(CHECKOUT / part, folder)
    settings = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for command in (["init"], ["add", "."], ["commit", "--message", "Copy"]):
        run("git", *settings, *command, cwd=folder)
    return folder


def installed(source, folder):
    """Floorline in a new virtual environment, which borrows only the dependencies from this one."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    # Python reads no .pth file in a folder named by one, so the editable install stays out of sight.
    borrowed = {Path(fastapi.__file__).parents[1], sysconfig.get_path("purelib")}
    (packages / "borrowed.pth").write_text("".join(f"{path}\n" for path in borrowed))
    run(folder / "bin/python", "-m", "pip", "install", "--ignore-installed", *OFFLINE, source)

    for package in (*CHECKOUT.glob("libs/*/*/"), *CHECKOUT.glob("services/*/*/")):
        assert files_in(packages / package.name) == files_in(package)
    return folder / "bin/floorline"


@pytest.fixture
def commands(tmp_path):
    repository = committed_copy(tmp_path / "repository")
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", tmp_path, repository)
    from_wheel = installed(next(tmp_path.glob("floorline-*.whl")), tmp_path / "from-wheel")
    from_git = installed(f"git+{repository.as_uri()}", tmp_path / "from-git")
    shutil.rmtree(repository)
    return from_wheel, from_git


async def check_pages(stack):
    async with httpx.AsyncClient(
        base_url=stack["urls"]["escalations-api"], trust_env=False, timeout=60
    ) as http:
        page = await http.get("/", follow_redirects=True)
        assert 'type="password"' in page.text
        assets = re.findall(r'(?:href|src)="(/[^"]+\.(?:css|js)[^"]*)"', page.text)
        assert assets
        for address in (*assets, *(f"{url}/docs" for url in stack["urls"].values())):
            assert (await http.get(address)).status_code == 200, address


async def status_with(token, stack):
    async with httpx.AsyncClient(
        headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60
    ) as http:
        return (await http.get(f"{stack['urls']['escalations-api']}/api/escalations")).status_code


@pytest.mark.timeout(600)
async def test_stacks_from_a_wheel_and_from_a_git_url_run_side_by_side(commands, tmp_path):
    from_wheel, from_git = commands
    async with (
        floorline_up(tmp_path / "plant", command=[from_wheel]) as plain,
        floorline_up(tmp_path / "demo", "--demo", command=[from_git]) as demo,
    ):
        one, other = await plain.ready(), await demo.ready()
        await check_pages(one)
        await check_pages(other)
        assert "demoUrl" in other
        assert set(other["pids"]) == set(one["pids"])
        assert await status_with(one["adminToken"], one) == 200
        assert await status_with(one["adminToken"], other) == 401

        assert await asyncio.gather(plain.end(signal.SIGHUP), demo.end(signal.SIGINT)) == [0, 0]
