"""Type-checks the JavaScript source with `tsc --checkJs`, apart from the files that biome.json exempts.

    python -m tools.javascript.check_types

tsc reports faults in every file that a checked file imports. So it runs on a temporary copy of the source,
in which each exempt module is replaced by a declaration of its exports.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tools.javascript.api_types import CHECKOUT, NODE_BIN, copy_api_types

STATIC = Path("services/escalations-api/escalations_api/dashboard/static")

#: Laid out like STATIC. An exempt module with no file here has exports of type `any`.
DECLARATIONS = Path(__file__).with_name("declarations")

_EXPORT = re.compile(r"^export (?:declare |async )?(?:function|class|const|let) ([\w$]+)", re.M)


def exempt_files(root: Path) -> set[Path]:
    patterns = json.loads((root / "biome.json").read_text())["files"]["includes"]
    return {Path(each[1:]) for each in patterns if each.startswith("!") and not each.startswith("!!")}


def exported_names(module: Path) -> set[str]:
    return set(_EXPORT.findall(module.read_text()))


def javascript_files(root: Path) -> Iterator[Path]:
    """Relative to `root`. Hidden folders and node_modules hold installed packages, and are left out."""
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if name != "node_modules" and not name.startswith(".")]
        for name in names:
            if name.endswith((".js", ".mjs", ".cjs")):
                yield Path(folder, name).relative_to(root)


def check_types(root: Path) -> bool:
    exempt = exempt_files(root)
    with tempfile.TemporaryDirectory(prefix="floorline-tsc-") as folder:
        copy = Path(folder)
        for file in javascript_files(root):
            if file.parts[0] == "tests":
                continue
            (copy / file).parent.mkdir(parents=True, exist_ok=True)
            if file in exempt:
                untyped = (f"export declare const {name}: any;\n" for name in exported_names(root / file))
                (copy / file).with_suffix(".ts").write_text("".join(untyped))
            else:
                shutil.copy(root / file, copy / file)
        shutil.copytree(DECLARATIONS, copy / STATIC, dirs_exist_ok=True)
        for name in ("tsconfig.json", "script-api.d.ts"):
            shutil.copy(Path(__file__).with_name(name), copy)
        copy_api_types(copy / "api")
        return subprocess.run([NODE_BIN / "tsc"], cwd=copy, check=False).returncode == 0


if __name__ == "__main__":
    sys.exit(not check_types(CHECKOUT))
