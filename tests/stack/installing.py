"""Installs the working tree with pip, in the two ways that users do."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import fastapi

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


def from_a_wheel_and_a_git_url(tmp_path):
    """Gives the `floorline` command of each installation."""
    repository = committed_copy(tmp_path / "repository")
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", tmp_path, repository)
    from_wheel = installed(next(tmp_path.glob("floorline-*.whl")), tmp_path / "from-wheel")
    from_git = installed(f"git+{repository.as_uri()}", tmp_path / "from-git")
    shutil.rmtree(repository)
    return from_wheel, from_git
