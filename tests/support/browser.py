"""Chromium, with every page watched: a console error or a request to another host fails the test."""

import re
import shutil
from contextlib import AsyncExitStack, asynccontextmanager
from urllib.parse import urlsplit

import pytest
from playwright.async_api import async_playwright, expect

TABLET = {"viewport": {"width": 1280, "height": 800}, "has_touch": True}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1600, "height": 1000}}

PATIENCE_MS = 30_000

# Chromium's own services must call nobody, and no name but localhost resolves at all.
_ARGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--disable-gpu",
    # Fewer processes to pass each frame and each request through, and no frames for an animation.
    "--in-process-gpu",
    "--enable-features=NetworkServiceInProcess2",
    "--animation-duration-scale=0",
    # Each profile is a window, whose unseen address bar would cost more to draw than the page.
    # This list takes the place of Playwright's, so it repeats the part of that one which matters here.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,"
    "AimEnabled,AvoidUnnecessaryBeforeUnloadCheckSync,HttpsUpgrades,LensOverlay,MediaRouter,"
    "NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,PreconnectToSearch",
]


class Visitor:
    """Opens pages for one test, each in a browser profile of its own."""

    def __init__(self, chromium):
        self._chromium = chromium
        self._windows = AsyncExitStack()
        self._tolerated = []
        self._complaints = []

    def tolerate(self, *patterns):
        """For errors that the test provokes. Chromium logs each refusal, as in "status of 422"."""
        self._tolerated += patterns

    async def new_window(self, options):
        profile = await self._chromium.new_context(**options)
        profile.set_default_timeout(PATIENCE_MS)
        return await profile.new_page()

    async def close_window(self, page):
        await page.context.close()

    async def open(self, url, device=TABLET, *, cookies=(), **options):
        """`options` are those of Playwright's `new_context`."""
        page = await self.new_window({"locale": "en-GB", "reduced_motion": "reduce", **device, **options})
        self._windows.push_async_callback(self.close_window, page)

        def on_console(message):
            if message.type == "error":
                self._complaints.append(f"{message.text} ({message.location['url']})")

        def on_request(request):
            if urlsplit(request.url).netloc != urlsplit(url).netloc and request.url.startswith("http"):
                self._complaints.append(f"a request to another host: {request.url}")

        def on_error(failure):
            self._complaints.append(str(failure.error.stack))

        for event, listener in {"console": on_console, "weberror": on_error, "request": on_request}.items():
            page.context.on(event, listener)
            self._windows.callback(page.context.remove_listener, event, listener)
        await page.context.add_cookies(list(cookies))
        await page.goto(url)
        return page

    async def sign_in(self, url, name, password, device=TABLET, *, company=None, **options):
        """Through the form, as a person does."""
        page = await self.open(url, device, **options)
        await fill_sign_in(page, name, password)
        await page.locator("#account, #company").wait_for()
        if company and await page.locator("#company").count():
            await page.get_by_label("Company").fill(company)
            await fill_sign_in(page, name, password)
        await page.locator("#account").wait_for()
        await page.wait_for_load_state()  # the header is there before its script is
        return page

    async def visit(self, account, path="/", device=TABLET, *, replica=None, **options):
        """A page as one of a site's accounts, whose token stands in for a session."""
        url = (replica or account.site.replica("escalations-api")).url
        return await self.open(url + path, device, cookies=[_session_of(account, url)], **options)

    async def close(self):
        """Gives the complaints that the test did not provoke."""
        complaints = list(self._complaints)
        await self._windows.aclose()
        return [each for each in complaints if not any(re.search(known, each) for known in self._tolerated)]


def _session_of(account, url):
    name = f"floorline-session-{urlsplit(url).port}"
    return {"name": name, "value": account.token, "url": url, "httpOnly": True, "sameSite": "Lax"}


async def hand_over(page, account, path):
    """Somebody else takes the same window, which is cheaper than a second one."""
    url = account.site.replica("escalations-api").url
    # The page that is open would reload by itself, on finding that its session has changed.
    await page.goto("about:blank")
    await page.context.add_cookies([_session_of(account, url)])
    await page.goto(url + path)


async def fill_sign_in(page, name, password):
    await page.get_by_label("Name").fill(name)
    await page.get_by_label("Password").fill(password)
    await page.get_by_role("button", name="Sign in").click()


@asynccontextmanager
async def running_chromium():
    program = shutil.which("chromium-headless-shell")  # the same engine, at about half the CPU time
    assert program, "chromium-headless-shell is not on PATH. `make test` installs it."
    expect.set_options(timeout=PATIENCE_MS)
    async with async_playwright() as playwright:
        chromium = await playwright.chromium.launch(executable_path=program, args=_ARGS)
        yield chromium
        await chromium.close()


@pytest.fixture(scope="session")
async def chromium():
    async with running_chromium() as chromium:
        yield chromium


@pytest.fixture
async def browser(chromium):
    visitor = Visitor(chromium)
    yield visitor
    assert await visitor.close() == []
