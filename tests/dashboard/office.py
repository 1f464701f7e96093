"""Ways to find things on the office's pages."""

from playwright.async_api import expect

from tests.dashboard.floor import press

MARKUP = "<img src=x onerror=alert(1)>"


def top(page):
    """The dialog that is in front."""
    return page.locator("dialog[open]").last


def row(scope, text):
    return scope.get_by_role("row").filter(has_text=text)


def entry(scope, label):
    return scope.get_by_label(label, exact=True)


async def tab(page, name):
    await page.get_by_role("tab", name=name, exact=True).click()


async def fill_in(scope, values):
    for label, value in values.items():
        await entry(scope, label).fill(value)


async def paste(control, text):
    """Without the clipboard, which is the whole browser's."""
    await control.evaluate(
        """(control, text) => {
          const clipboardData = new DataTransfer();
          clipboardData.setData("text/plain", text);
          control.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
        }""",
        text,
    )


async def submit(page, label, values=None):
    """Fills in the dialog that has this button and these fields, and waits for it to close."""
    fitting = page.locator("dialog[open]").filter(has=press(page, label))
    for name in values or {}:
        fitting = fitting.filter(has=entry(page, name))
    dialog = page.locator(f'dialog[aria-labelledby="{await fitting.last.get_attribute("aria-labelledby")}"]')
    await fill_in(dialog, values or {})
    await press(dialog, label).click()
    await expect(dialog).to_have_count(0)


async def delete(page, name):
    """Deletes a record through its confirmation, and waits for it to leave the page."""
    await press(page, f"Delete {name}").click()
    await submit(page, "Delete")
    await expect(press(page, f"Delete {name}")).to_have_count(0)


async def shown_once(page, *labels):
    found = [await page.get_by_role("group", name=label, exact=True).inner_text() for label in labels]
    await submit(page, "I have saved it")
    return found


async def expect_error(control, text):
    """It is beside the field, and read out with it."""
    await expect(control).to_have_attribute("aria-invalid", "true")
    await expect(
        control.locator("xpath=ancestor::*[contains(@class, 'field')][1]/p[@class='error']")
    ).to_contain_text(text)
