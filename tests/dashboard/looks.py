from pathlib import Path

from tests.support.browser import PHONE

_FAULTS = Path(__file__).with_suffix(".js").read_text()


async def check_looks(page):
    """WCAG AA contrast, labels, 64 px targets on the floor and no sideways scroll, on a phone as well."""
    await page.wait_for_load_state()  # text can be found before its styles have arrived
    usual = page.viewport_size
    for size in (PHONE["viewport"], usual):
        await page.set_viewport_size(size)
        faults = await page.evaluate(_FAULTS)
        assert not faults, f"at {size}: {faults}"
