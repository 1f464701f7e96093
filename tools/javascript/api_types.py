"""Generates TypeScript types from the services' OpenAPI documents, and caches them between runs."""

import fcntl
import hashlib
import json
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from floorline_contracts.bus import SERVICES, snake_name

CHECKOUT = Path(__file__).parents[2]
NODE_BIN = CHECKOUT / "node_modules/.bin"

# Installing other versions of the tools empties node_modules, and this with it.
_CACHE = CHECKOUT / "node_modules/.cache/floorline"

#: Whether a field with a default is always present.
_DIRECTIONS = {"requests": "false", "answers": "true"}


def copy_api_types(target: Path) -> None:
    """Brings the types up to date, and copies them to `target/requests` and `target/answers`."""
    _CACHE.mkdir(parents=True, exist_ok=True)
    with (_CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _refresh()
        for direction in _DIRECTIONS:
            shutil.copytree(_CACHE / direction, target / direction)


def _refresh() -> None:
    code = [file for part in ("libs", "services", "tools") for file in (CHECKOUT / part).rglob("*.py")]
    documents = [_CACHE / f"{service}.json" for service in SERVICES]
    for step, inputs in (
        (_write_documents, [*code, CHECKOUT / "deploy/constraints.txt"]),
        (_write_types, [*documents, Path(__file__)]),
    ):
        stamp, digest = _CACHE / f"{step.__name__}.stamp", _digest(inputs)
        if not stamp.exists() or stamp.read_text() != digest:
            stamp.unlink(missing_ok=True)
            step()
            stamp.write_text(digest)


def _digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"\0".join(bytes(file) + file.read_bytes() for file in sorted(files))).hexdigest()


def _write_documents() -> None:
    # A process of its own spares a run with nothing to do from importing the services.
    subprocess.run([sys.executable, "-m", "tools.javascript.openapi", _CACHE], cwd=CHECKOUT, check=True)


def _write_types() -> None:
    for direction, defaults_present in _DIRECTIONS.items():
        apis = {
            service: {"root": f"{service}.json", "x-openapi-ts": {"output": f"{direction}/{service}.d.ts"}}
            for service in SERVICES
        }
        config = _CACHE / "redocly.yaml"  # openapi-typescript's way to take several documents in one run
        config.write_text(json.dumps({"apis": apis}))
        options = [f"--redocly={config}", f"--default-non-nullable={defaults_present}"]
        subprocess.run([NODE_BIN / "openapi-typescript", *options], stdout=subprocess.DEVNULL, check=True)
        (_CACHE / direction / "index.ts").write_text(_index())


def _index() -> str:
    imports, members = "", ""
    for service in SERVICES:
        module = snake_name(service)
        imports += f'import type * as {module} from "./{service}.js";\n'
        members += f'  "{service}": {{ paths: {module}.paths; schemas: {module}.components["schemas"] }};\n'
    return f"{imports}\nexport interface Services {{\n{members}}}\n"
