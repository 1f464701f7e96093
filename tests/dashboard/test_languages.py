"""The floor's pages in another language."""

import json
import re
from dataclasses import asdict

import polib
import pytest
from playwright.async_api import expect
from pydantic import ValidationError

from floorline_contracts.base import Input, Name, Quantity, Slug
from floorline_runtime.i18n import LOCALES, catalog, read_catalog
from tests.dashboard.floor import card, park, press, scan, waiting
from tests.dashboard.looks import check_looks
from tests.escalations_api.tracing import pack
from tests.i18n.samples import SAMPLES
from tests.support.plant import route
from tests.support.waiting import until

CUTTING = {"siteId": "site-1", "plexKey": 1, "plexCode": "CUT"}

#: The names that this test and the example line give, and what no language changes.
NOT_MESSAGES = re.compile(
    r"\S*\d\S*|RCP-\S+|\b(ana|admin|floorline|Floorline|Plex|English|line-operator|packer|quality|\w+-cell"
    r"|bonder|deviationMm|Hold|cut|bond|inspect|min|s|h|p\.\s?m|a\.\s?m|UTC|GMT|ene|feb|mar|abr|may|jun|jul|ago|sept?|oct|nov|dic)\b"
)

ALL_TEXT = """() => {
  const texts = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) texts.push(walker.currentNode.data.trim());
  for (const name of ["aria-label", "placeholder"])
    for (const each of document.querySelectorAll(`[${name}]`)) texts.push(each.getAttribute(name));
  return texts;
}"""


def pseudo(text):
    """Full-width letters, so that any ASCII letter on a page has come from no catalog."""
    return re.sub(
        r"\{\w+\}|[A-Za-z]", lambda found: found[0] if found[0][1:] else chr(ord(found[0]) + 0xFEE0), text
    )


def pseudo_catalog():
    file = polib.pofile(str(LOCALES / "es.po"))
    for entry in file:
        if entry.msgid_plural:
            entry.msgstr_plural = {0: pseudo(entry.msgid), 1: pseudo(entry.msgid_plural)}
        else:
            entry.msgstr = pseudo(entry.msgid)
    return f"globalThis.floorlineCatalog = {json.dumps(asdict(read_catalog('es', file)))}"


async def unwrapped_text(page):
    """The shell's own text is put in by the server, and so is real Spanish."""
    spanish = {forms[0] for forms in catalog("es").messages.values()}
    texts = set(await page.evaluate(ALL_TEXT)) - spanish
    return {text for text in texts if re.search("[A-Za-z]{2}", NOT_MESSAGES.sub("", text))}


@pytest.fixture
async def ana(admin):
    ana = await admin.user(
        "ana", "line-operator", "packer", "quality", {"role": "cut-cell", "access": "park"}
    )
    await ana.rows.put("/api/me/language", {"language": "es"}, expect=204)
    return ana


async def walk_the_floor(admin, sim, page, said, look):
    """Calls `look` on each screen. `said` gives a message in the page's language."""
    home = page.url

    async def visit(path, ready):
        await page.goto(home + path)
        await expect(page.locator(ready).first).to_be_visible()
        await look()

    async def peek(button, ready="form"):
        await button.first.click()
        await expect(page.locator("dialog[open]").locator(ready).first).to_be_visible()
        await look()
        await page.keyboard.press("Escape")

    await admin.outbox.put("/api/workcenters/line-1-cut", CUTTING)
    for machine in ("cut-01", "bond-01", "inspect-01"):
        sim[machine].materials = lambda _: [{"material": "M1", "lot": "L1"}]
    await admin.gateway.post("/api/routes", route("r1", "U1", "U2"))
    await waiting(admin, "handoff", "U1", "U2", role="packer")
    sim["cut-01"].jam("out")
    await admin.gateway.post("/api/routes", route("r2", "U3", "U4"))
    await waiting(admin, "handoff-error", "U3", "U4")

    await visit("", ".unit-picker")
    await peek(press(page, said("scrap").capitalize()))
    await peek(press(page, said("Details")), "table")
    await peek(press(page, said("Record lots")))
    await peek(press(page, said("Problem")))
    await peek(page.locator("#account"), ".hint")
    await press(card(page, "U1"), said("Received")).click()
    await expect(page.locator(".ended")).to_be_visible()
    await look()

    await visit("line", "[data-mode]")
    await peek(page.locator("button", has=page.locator("[data-mode]")), ".facts")
    await peek(press(page, said("Start a route")))
    await press(page, said("Wall mode")).click()
    await look()

    for tab in ("status", "scrap", "move", "build", "production"):
        await visit(f"book?tab={tab}", ".book form")
    await page.get_by_label(said("Quantity")).fill("0")
    await press(page, said("Book production")).click()
    await expect(page.locator("[aria-invalid]")).to_be_visible()
    await look()
    await page.get_by_label(said("Quantity")).fill("3")
    await press(page, said("Book production")).click()
    await expect(page.locator(".book .badge.done").last).to_be_visible()
    await look()

    await until(lambda: admin.gateway.items("/api/routes", status="finished"))
    await pack(admin, "BOX-1", "U1")
    hold = await admin.rows.post("/api/holds", {"lot": "L1", "reason": "R1"})
    await visit("pack?package=BOX-1", "table")
    await scan(page, "U2")
    await expect(page.locator(".refusals p")).to_be_visible()
    await look()

    await visit("trace", ".empty")
    await visit("trace?q=BOX-1", ".tree")
    await visit("trace?q=L1", ".tree")
    await visit("trace?q=U3", ".timeline")
    await peek(press(page, said("Correct")))
    await visit("holds", "table")
    await visit(f"holds?id={hold['id']}", ".place")
    await peek(press(page, said("Release all")))


async def test_all_text_on_the_floors_pages_comes_from_the_catalog(browser, admin, ana, plex, sim):
    browser.tolerate("status of 409", "status of 422")
    page, script, unwrapped = await browser.visit(ana), pseudo_catalog(), set()
    await page.route(
        "**/locales/es.js", lambda call: call.fulfill(body=script, content_type="text/javascript")
    )

    async def look():
        unwrapped.update(await unwrapped_text(page))

    await walk_the_floor(admin, sim, page, pseudo, look)
    assert not unwrapped, "\n".join(sorted(unwrapped))


class Sample(Input):
    name: Name
    slug: Slug
    quantity: Quantity
    count: int


def mistakes_of(**fields):
    with pytest.raises(ValidationError) as caught:
        Sample(**fields)
    return [error["msg"] for error in caught.value.errors()]


async def call(page, module, function, texts):
    script = """async ([module, name, texts]) => {
      const shell = document.querySelector("[src$='/shell.js']").src;
      const exports = await import(new URL(`lib/${module}.js`, shell));
      return texts.map((text) => exports[name](text));
    }"""
    return await page.evaluate(script, [module, function, texts])


async def test_a_person_chooses_her_language_and_other_peoples_words_stay(browser, admin):
    browser.tolerate("status of 422")
    body = {"name": "luz", "roles": ["line-operator"], "password": "una clave larga"}
    refusal = await admin.rows.post("/api/users", body | {"language": "xx"}, expect=422)
    assert refusal["errors"] == [{"field": "language", "message": "choose one of en, es"}]
    luz = await admin.rows.post("/api/users", body | {"language": "es"})
    assert luz["language"] == "es"
    assert (await admin.rows.patch(f"/api/users/{luz['id']}", {"language": "en"}))["language"] == "en"

    own_words = "cut-01 is offline. Its jobs wait until it is back."
    await park(admin, own_words, metadata={"decisions": ["retry"]})
    page = await browser.visit(await admin.user("eva", "line-operator"))
    texts = [english for english, _, _ in SAMPLES]
    assert await call(page, "i18n", "translated", texts) == [plain or text for text, plain, _ in SAMPLES]
    mistakes = mistakes_of(slug="a b", quantity="0.0000000001", count="x") + mistakes_of(
        name="", slug="a", quantity=0, count=1
    )
    assert await call(
        page,
        "mistakes",
        "plainMistake",
        [*mistakes, "List should have at least 1 item after validation, not 0"],
    ) == [
        "Fill this in.",
        "Use up to 64 letters without accents, digits, dots, dashes or underscores. Begin with a letter "
        "or a digit.",
        "Use at most 9 decimals.",
        "Write a whole number.",
        "Fill this in.",
        "Use a number greater than 0.",
        "Add at least one.",
    ]

    await page.locator("#account").click()
    await press(page, "Español").click()
    await expect(page.get_by_role("heading", name="Mi trabajo")).to_be_visible()
    await expect(press(card(page, own_words), "Tomar")).to_be_visible()
    await expect(press(page, "Retry")).to_be_visible()
    assert await call(page, "i18n", "translated", texts) == [spanish for _, _, spanish in SAMPLES]
    await check_looks(page)

    door = await browser.open(page.url, locale="es-MX")
    await door.get_by_label("Nombre").fill("nadie")
    await door.get_by_label("Contraseña").fill("equivocada")
    await press(door, "Iniciar sesión").click()
    await expect(door.get_by_role("alert")).to_contain_text("Nombre o contraseña incorrectos")
