"""A new window costs more than most tests do, so a tablet's and a desktop's are wiped and used again."""

from tests.support.browser import Visitor

USUAL_OPTIONS = {"locale", "viewport", "has_touch"}


class ThriftyVisitor(Visitor):
    def __init__(self, chromium, spares, home):
        """`spares` outlives the test, and lists `(options, page)`. `home` is the dashboard's address."""
        super().__init__(chromium)
        self._spares, self._home, self._options = spares, home, {}

    async def new_window(self, options):
        if spare := next((each for each in self._spares if each[0] == options), None):
            self._spares.remove(spare)
        page = spare[1] if spare else await super().new_window(options)
        self._options[page] = options
        return page

    async def close_window(self, page):
        options = self._options[page]
        is_plain = page.context.pages == [page] and page.url.startswith(f"{self._home}/")
        if not is_plain or options.keys() - USUAL_OPTIONS:
            await super().close_window(page)
            return
        # Leaving for about:blank would end the renderer's process, and lose its compiled scripts.
        await page.goto(f"{self._home}/assets/icon.svg")
        await page.evaluate("localStorage.clear()")
        await page.context.clear_cookies()
        await page.unroute_all()
        await page.set_viewport_size(options["viewport"])
        self._spares.append((options, page))
