"""Debian's Firefox and WebKit, driven over the W3C protocols. Playwright can only drive its own builds.

Firefox speaks WebDriver BiDi and WebKit classic WebDriver. Both take the same input actions.
"""

import json
import os
import shutil
from contextlib import asynccontextmanager

import aiohttp

from floorline_cli.stack.process import HOST, ChildProcess, free_port, is_listening
from tests.support.browser import TABLET
from tests.support.waiting import until

ENTER = "\ue007"

# With its remote agent on, Firefox turns off its updates and telemetry. No name resolves either.
_FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
}

_CENTRE = """(() => {
  const element = [...document.querySelectorAll(%s)].find((each) => each.innerText.trim() === %s);
  if (!element || element.disabled || element.closest("[data-landing]")) return null;
  const { x, y, width, height } = element.getBoundingClientRect();
  return { x: Math.round(x + width / 2), y: Math.round(y + height / 2) };
})()"""


class Window:
    """What a person does in a window. A subclass gives `goto`, `evaluate` and `perform`."""

    async def shows(self, text):
        async def is_shown():
            shown = await self.evaluate("document.readyState === 'complete' ? document.body.innerText : ''")
            assert text in shown, shown
            return True

        await until(is_shown)

    async def click(self, text, selector="button"):
        centre = await until(lambda: self.evaluate(_CENTRE % (json.dumps(selector), json.dumps(text))))
        presses = [{"type": motion, "button": 0} for motion in ("pointerDown", "pointerUp")]
        await self.perform(
            {"type": "pointer", "id": "mouse", "actions": [{"type": "pointerMove", **centre}, *presses]}
        )

    async def type(self, text):
        """With no pause between keys, as a scanner does."""
        keys = [{"type": motion, "value": key} for key in text for motion in ("keyDown", "keyUp")]
        await self.perform({"type": "key", "id": "keyboard", "actions": keys})


class FirefoxWindow(Window):
    def __init__(self, socket):
        self._socket, self._last_id, self.context = socket, 0, None

    async def command(self, method, **params):
        self._last_id += 1
        await self._socket.send_json({"id": self._last_id, "method": method, "params": params})
        answer = await self._socket.receive_json(timeout=90)
        assert answer["type"] == "success", answer
        return answer["result"]

    async def goto(self, url):
        await self.command("browsingContext.navigate", context=self.context, url=url, wait="complete")

    async def evaluate(self, expression):
        answer = await self.command(
            "script.evaluate",
            expression=f"JSON.stringify({expression})",
            target={"context": self.context},
            awaitPromise=False,
        )
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    async def perform(self, source):
        await self.command("input.performActions", context=self.context, actions=[source])


class WebKitWindow(Window):
    def __init__(self, http, url):
        self._http, self.url = http, url

    async def command(self, path, **body):
        async with self._http.post(self.url + path, json=body) as response:
            answer = await response.json()
        assert response.ok, answer
        return answer["value"]

    async def goto(self, url):
        await self.command("/url", url=url)

    async def evaluate(self, expression):
        return await self.command("/execute/sync", script=f"return {expression}", args=[])

    async def perform(self, source):
        await self.command("/actions", actions=[source])


@asynccontextmanager
async def _running(folder, port, argv, **environment):
    assert shutil.which(argv[0]), f"{argv[0]} is not on PATH. `make test` installs it."
    environment |= {"PATH": os.environ["PATH"], "HOME": str(folder), "TMPDIR": str(folder), "LANG": "C.UTF-8"}
    child = ChildProcess(argv[0], argv, environment, folder / "browser.log")
    await child.start()
    try:
        await child.ready(lambda: is_listening(port))
        async with aiohttp.ClientSession() as http:
            yield http
    finally:
        await child.kill()


@asynccontextmanager
async def firefox(folder):
    port, profile = free_port(), folder / "profile"
    profile.mkdir()
    (profile / "user.js").write_text(
        "".join(
            f'user_pref("{name}", {json.dumps(value)});\n' for name, value in _FIREFOX_PREFERENCES.items()
        )
    )
    argv = ["firefox-esr", "--headless", "--profile", profile, "--remote-debugging-port", str(port)]
    async with _running(folder, port, argv) as http:
        await until(lambda: "WebDriver BiDi listening" in (folder / "browser.log").read_text())
        async with http.ws_connect(f"ws://{HOST}:{port}/session") as socket:
            window = FirefoxWindow(socket)
            await window.command("session.new", capabilities={})
            window.context = (await window.command("browsingContext.create", type="tab"))["context"]
            await window.command(
                "browsingContext.setViewport", context=window.context, viewport=TABLET["viewport"]
            )
            yield window


@asynccontextmanager
async def webkit(folder):
    """WebKitGTK has no headless mode, so it gets an X server of its own."""
    port, size = free_port(), TABLET["viewport"]
    screen = "-screen 0 {width}x{height}x24".format_map(size)
    argv = ["xvfb-run", "-a", "-s", screen, "WebKitWebDriver", f"--host={HOST}", f"--port={port}"]
    no_gpu_or_desktop = {"WEBKIT_DISABLE_COMPOSITING_MODE": "1", "NO_AT_BRIDGE": "1", "GTK_A11Y": "none"}
    async with _running(folder, port, argv, **no_gpu_or_desktop) as http:
        window = WebKitWindow(http, f"http://{HOST}:{port}/session")
        window.url += f"/{(await window.command('', capabilities={}))['sessionId']}"
        await window.command("/window/rect", **size)
        yield window
