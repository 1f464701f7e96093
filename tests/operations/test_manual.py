"""The manual keeps up with the code."""

import re
from pathlib import Path

from floorline_contracts.bus import SERVICES, TOPICS
from floorline_contracts.line_file import LineFile
from tests.support.site import service_named

CHECKOUT = Path(__file__).parents[2]
PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *(CHECKOUT / "docs").rglob("*.md")]


def first_cells(page):
    cells = re.findall(r"^\| (.+?) \|", (CHECKOUT / "docs/reference" / page).read_text(), re.M)
    return {name for cell in cells for name in re.findall(r"`(.+?)`", cell)}


def test_every_setting_is_listed():
    settings = {name.upper() for service in SERVICES for name in service_named(service).settings.model_fields}
    assert first_cells("settings.md") == settings


def test_every_topic_is_listed():
    assert first_cells("bus.md") >= {re.sub(r"^.+(?=\.row-requests)", "SERVICE", topic) for topic in TOPICS}


def test_the_example_line_files_are_valid():
    files = sorted((CHECKOUT / "docs/examples").glob("*.json"))
    lines = [LineFile.model_validate_json(file.read_bytes()) for file in files]
    assert [line.line_id for line in lines] == ["assembly", "stamping"]


def test_every_link_leads_somewhere_and_every_page_is_linked():
    def anchors(page):
        headings = re.findall(r"^#+ (.+)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken, linked = [], set()
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = (page.parent / path).resolve() if path else page
            linked.add(target)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
    assert set(PAGES[1:]) <= linked
