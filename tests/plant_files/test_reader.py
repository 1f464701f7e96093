"""The mistakes in a folder that are found with no server."""

import pytest

from floorline_cli.plant_files.kind import Mistakes
from floorline_cli.plant_files.kinds.scripts import Scripts
from floorline_cli.plant_files.reader import read_folder

SCRIPT = '{"name": "Größe", "source": {"file": "a.js"}}'
ANA = '{"name": "ana", "roles": []}'


def folder_with(folder, files):
    for name, content in ({"floorline.json": '{"format": 1}'} | files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if content is not None:
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"floorline.json": None}, "has no floorline.json"),
        ({"floorline.json": '{"format": 1, "incomplete": true}'}, "the export was cut off"),
        ({"floorline.json": '{"format": 2}'}, "from a newer Floorline"),
        ({"person/ana.json": ANA}, "person/ana.json: is not a plant file"),
        ({"people/ana.json": ""}, "line 1, column 1: Expecting value; found the end of the file"),
        ({"people/ana.json": '{"name": "ana",\n// night\n"roles": []}'}, "people/ana.json: line 2, column 1"),
        ({"people/ana.json": '{"name": "a", "name": "b"}'}, '"name" is given twice'),
        ({"people/ana.json": '{"name": "é"}'.encode("cp1252")}, "line 1: not UTF-8"),
        ({"people/ana.json": '{"name": "ana", "role": []}'}, "role: is not a known field"),
        ({"people/ana.json": '{"name": "ana"}'}, "roles: is required"),
        ({"people/ana.json": '{"name": 7, "roles": []}'}, "name: must be text in quotes"),
        ({"people/ana.json": '{"name": "a\\u0000", "roles": []}'}, "NUL character"),
        ({"people/a.json": ANA, "people/b.json": ANA.replace("ana", "Ana")}, "is already in people/a.json"),
        ({"secrets.json": '[{"name": "a", "value": "hunter2"}]'}, 'entry 1: value: write {"env": "NAME"}'),
        ({"secrets.json": "[1]"}, "must be a JSON object that describes one secret"),
        ({"plex.json": '{"baseUrl": {"env": "URL"}, "username": "a"}'}, "set the environment variable URL"),
        ({"entities/a.json": '{"kind": "order", "id": "1", "fields": {"a": NaN}}'}, "NaN is not a number"),
        ({"scripts/a.js": ""}, "scripts/a.js: no .json file beside it names it"),
        ({"scripts/a.json": SCRIPT}, "source: a.js cannot be read: No such file"),
        ({"scripts/a.json": SCRIPT, "scripts/a.js": "é".encode("cp1252")}, "a.js is not UTF-8"),
        ({"scripts/a.json": SCRIPT.replace("a.js", "../a.js"), "a.js": ""}, "a file that is beside this one"),
        ({"scripts/a.json": '{"name": "a", "source": "", "namesake": 2}'}, "no file has namesake 1"),
        ({"lines/a.json": '{"siteId": "s", "lineId": "l", "roles": {}, "machines": []}'}, "roles.operator"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, files, message):
    with pytest.raises(Mistakes) as raised:
        read_folder(folder_with(tmp_path, files), {})

    [mistake] = raised.value.args
    assert message in mistake
    assert "hunter2" not in mistake


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_are_read_as_editors_save_them_and_their_drafts_are_passed_over(tmp_path, encoding):
    files = {"scripts/A.JSON": SCRIPT.encode(encoding), "scripts/a.js": "\ufeffone\r\ntwo\r\n"}
    drafts = dict.fromkeys(["scripts/._a.json", "scripts/a.json~", "scripts/a.json.bak", "README.md"], "?")

    [script] = read_folder(folder_with(tmp_path, files | drafts), {})[Scripts].values()

    assert script.document == {"name": "Größe", "source": "one\ntwo\n"}
