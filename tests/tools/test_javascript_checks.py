"""`make lint` refuses a faulty new JavaScript file, and passes a correct one beside the exempt files."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tools.javascript.api_types import CHECKOUT, NODE_BIN
from tools.javascript.check_types import DECLARATIONS, STATIC, check_types, exempt_files, exported_names

CORRECT = """\
import { rows } from "../lib/api.js";
import { button } from "../lib/buttons.js";
import { fill, h, page } from "../lib/dom.js";
import { view } from "../lib/loading.js";

const created = await rows.post("/api/escalations", { role: "packer", type: "question" });
const claim = () => rows.post(`/api/escalations/${encodeURIComponent(created.id)}/claim`);
const list = view(
  () => rows.all("/api/escalations", { limit: 10 }),
  (found) => found.map((each) => h("p", each.role.toUpperCase(), each.priority.toFixed())),
);
fill(page, list, button("Claim", claim));
"""

#: Each is one change to the correct file.
TYPE_FAULTS = {
    "path": ('post("/api/escalations"', 'post("/api/escalatoins"'),
    "path-after-an-id": ("/claim`", "/clame`"),
    "unescaped-id": ("encodeURIComponent(created.id)", "created.id"),
    "method": ("rows.post(`", "rows.put(`"),
    "service": ("{ rows }", "{ outbox as rows }"),
    "unknown-body-field": ('type: "question"', 'type: "question", colour: "red"'),
    "missing-body-field": (', type: "question"', ""),
    "body-field-type": ('"packer"', "7"),
    "query-parameter": ("limit:", "limti:"),
    "not-a-list": ('all("/api/escalations", { limit: 10 })', 'all("/api/me")'),
    "answer-field": ("created.id", "created.uuid"),
    "listed-field": ("each.role", "each.rank"),
    "possible-null": ("each.role", "each.description"),
    "import": ("{ button }", "{ buton as button }"),
    "untyped-parameter": ("claim = ()", "claim = (event)"),
}


@pytest.fixture
def root(tmp_path):
    """A checkout with only the exempt JavaScript."""
    for file in (*exempt_files(CHECKOUT), Path("biome.json")):
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / file, tmp_path / file)
    return tmp_path


def biome(root):
    return subprocess.run(
        [NODE_BIN / "biome", "check", "--error-on-warnings"], cwd=root, capture_output=True, text=True
    )


@pytest.mark.integration
def test_a_correct_new_file_passes_and_tests_need_no_types(root):
    (root / STATIC / "pages/sample.js").write_text(CORRECT)
    (root / "tests/sample.js").write_text("export const twice = (number) => number * 2;\n")
    linted = biome(root)
    assert linted.returncode == 0, linted.stderr
    assert check_types(root)


@pytest.mark.integration
@pytest.mark.parametrize("file", [STATIC / "pages/sample.js", "tests/sample.js", "sample.mjs"], ids=str)
def test_a_lint_fault_is_refused_wherever_the_new_file_is(root, file):
    (root / file).write_text("const unused = 1;\n")
    linted = biome(root)
    assert linted.returncode == 1
    assert f"{file}:1:7 lint/correctness/noUnusedVariables" in linted.stderr


@pytest.mark.integration
def test_each_type_fault_is_refused_in_its_own_file(root, capfd):
    for name, (right, wrong) in TYPE_FAULTS.items():
        (root / STATIC / f"pages/{name}.js").write_text(CORRECT.replace(right, wrong))
    (root / "elsewhere.js").write_text("Math.rnd();\n")
    assert not check_types(root)
    refused = set(re.findall(r"^(\S+)\(\d+,\d+\): error", capfd.readouterr().out, re.M))
    assert refused == {"elsewhere.js", *(f"{STATIC}/pages/{name}.js" for name in TYPE_FAULTS)}


def test_every_exempt_file_exists():
    """A name left on the list would exempt a new file of that name."""
    assert [file for file in exempt_files(CHECKOUT) if not (CHECKOUT / file).is_file()] == []


def test_each_declaration_has_the_exports_of_its_exempt_module():
    modules = {
        declaration: STATIC / declaration.relative_to(DECLARATIONS).with_suffix(".js")
        for declaration in DECLARATIONS.rglob("*.ts")
    }
    assert STATIC / "lib/api.js" in modules.values()
    for declaration, module in modules.items():
        assert module in exempt_files(CHECKOUT)
        assert exported_names(declaration) == exported_names(CHECKOUT / module)


def test_the_lock_file_names_no_registry_and_has_biome_for_both_cpus():
    packages = json.loads((CHECKOUT / "package-lock.json").read_text())["packages"]
    assert [name for name, package in packages.items() if "resolved" in package] == []
    assert {f"node_modules/@biomejs/cli-linux-{cpu}" for cpu in ("arm64", "x64")} <= set(packages)
