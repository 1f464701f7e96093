"""A new window costs more than most tests do, so a tablet's and a desktop's are wiped and used again."""

from playwright.async_api import Error

from tests.support.browser import Visitor


class ThriftyVisitor(Visitor):
    def __init__(self, chromium, spares, home):
        """`spares` outlives the test, and lists `(options, page)`. `home` is the dashboard's address."""
        super().__init__(chromium)
        self._spares, self._home, self._lent = spares, home, {}

    async def new_window(self, options):
        zone = options.pop("timezone_id", "")
        if spare := next((each for each in self._spares if each[0] == options), None):
            self._spares.remove(spare)
        page = spare[1] if spare else await super().new_window(options)
        # Playwright would fix the zone for the profile's life. This one ends with the connection that set it.
        devtools = await page.context.new_cdp_session(page)
        await devtools.send("Emulation.setTimezoneOverride", {"timezoneId": zone})
        self._lent[page] = options, devtools
        return page

    async def close_window(self, page):
        options, devtools = self._lent.pop(page)
        try:
            await self._wipe(page, options)
            await devtools.detach()
        except Error:  # it is closed, or its own script sent it elsewhere at the same moment
            await super().close_window(page)
        else:
            self._spares.append((options, page))

    async def _wipe(self, page, options):
        for other in page.context.pages:
            if other != page:
                await other.close()
        await page.unroute_all()
        # Leaving for about:blank would end the renderer's process, and lose its compiled scripts.
        await page.goto(f"{self._home}/assets/any/icon.svg")
        await page.evaluate("localStorage.clear()")
        await page.context.clear_cookies()
        await page.context.clear_permissions()
        await page.set_viewport_size(options["viewport"])
