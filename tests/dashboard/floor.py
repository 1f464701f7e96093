"""Rows as a line parks them, and the checks that every page must pass."""

import time
from itertools import chain

from playwright.async_api import expect

from tests.support.waiting import until

PLACE = {"siteId": "site-1", "lineId": "line-1"}
JAM = "U1, U2 stopped at cut-01: jam. Choose retry, manual, scrap."


async def park(admin, description, **fields):
    row = {"role": "line-operator", "type": "question", "description": description, **fields}
    return await admin.rows.post("/api/escalations", row)


async def park_decision(admin, description=JAM, decisions=("retry", "manual", "scrap"), **fields):
    units = [{"unitId": "U1"}, {"unitId": "U2"}]
    metadata = {**PLACE, "units": units, "errorCode": "jam", "decisions": decisions}
    return await park(
        admin, description, **{"type": "handoff-error", "priority": 1, "metadata": metadata, **fields}
    )


async def park_handoff(admin, role="packer"):
    metadata = {**PLACE, "units": [{"unitId": "U1"}, {"unitId": "U2"}], "toMachine": role}
    return await park(admin, f"U1, U2: inspect-01 → {role}", role=role, type="handoff", metadata=metadata)


async def waiting(admin, kind, *unit_ids, **filters):
    """The pending row of this type that lists exactly these units, once there is one."""

    async def find():
        for row in await admin.rows.items("/api/escalations", type=kind, status="pending", **filters):
            if sorted(unit["unitId"] for unit in row["metadata"]["units"]) == sorted(unit_ids):
                return row
        return None

    return await until(find)


async def resolution_of(admin, row):
    return (await admin.rows.when(f"/api/escalations/{row['id']}", status="resolved"))["resolution"]


def press(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def card(page, text):
    return page.get_by_role("article").filter(has_text=text)


def changes_from(page):
    """A list that grows with each POST that the page makes from now on."""
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.url))
    return sent


async def centre(locator):
    box = await locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def _key(key, **fields):
    return [{"type": motion, "key": key, **fields} for motion in ("keyDown", "keyUp")]


_ALT, _CTRL, _SHIFT = 1, 2, 8
_ENDINGS = {
    "\r": _key("Enter", text="\r", windowsVirtualKeyCode=13),
    "\t": _key("Tab", windowsVirtualKeyCode=9),
}


def with_ctrl(control):
    key, code, modifiers = {
        "\x1d": ("]", "BracketRight", _CTRL),
        "\x1e": ("^", "Digit6", _CTRL | _SHIFT),
        "\x04": ("d", "KeyD", _CTRL),
    }[control]
    return _key(key, code=code, modifiers=modifiers)


def with_alt(control):
    down, up = _key("Alt", code="AltLeft")
    digits = [_key(digit, code=f"Numpad{digit}", modifiers=_ALT) for digit in f"{ord(control):03}"]
    return [down, *chain(*digits), up]


async def scan(page, text, end="\r", controls=with_ctrl, stall_at=None):
    """Types as a keyboard wedge does. Each key carries its own time, however slowly it is delivered."""
    keyboard, at = await page.context.new_cdp_session(page), time.time()
    for index, character in enumerate(text + end):
        at += 0.2 if index == stall_at else 0.004
        typed = controls(character) if character in "\x1d\x1e\x04" else _key(character, text=character)
        for event in _ENDINGS.get(character, typed):
            await keyboard.send("Input.dispatchKeyEvent", {"timestamp": at, **event})
    await keyboard.detach()


async def type_by_hand(page, text):
    await page.keyboard.type(text, delay=90)


async def scan_into(field, *texts):
    """A tap is answered before it has become a click, so the field that it opens may not be there yet."""
    await expect(field).to_be_focused()
    for text in texts:
        await scan(field.page, text)
