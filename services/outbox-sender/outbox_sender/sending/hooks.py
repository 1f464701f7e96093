"""Gets the before hooks' verdict on an attempt, and applies it."""

import asyncio
import time
from contextlib import suppress

from prometheus_client import Histogram

from floorline_contracts.exact_json import BadJson, dumps, parse
from floorline_contracts.hooks import RunBeforeHooks, Verdict
from floorline_runtime.bus.calls import NoAnswer
from floorline_runtime.runtime import Runtime
from outbox_sender.entries.hooked import hooked
from outbox_sender.entries.models import Entry
from outbox_sender.entries.states import Change, to

_ASK_AGAIN_SEC = 0.5


class BeforeHooks:
    def __init__(self, runtime: Runtime, wait_sec: float) -> None:
        self._calls = runtime.calls
        self._stopping = runtime.workers.stopping
        self._wait_sec = wait_sec
        self._waits: set[asyncio.Timeout] = set()
        self._latency = Histogram(
            "floorline_outbox_hooks_seconds", "Waits for a verdict", registry=runtime.health.registry
        )
        runtime.workers.run_forever("waiting for hooks", self._cut_waits_short, drains=True)

    async def verdict(self, entry: Entry) -> Verdict | None:
        """None if hook-runner gave none in time, or the service is stopping."""
        call = RunBeforeHooks(
            company_id=entry.company_id, correlation_id=entry.correlation_id, target=hooked(entry)
        )
        started = time.monotonic()
        with suppress(TimeoutError):
            async with asyncio.timeout(self._wait_sec) as wait:
                self._waits.add(wait)
                try:
                    return await self._keep_asking(call, started + self._wait_sec)
                finally:
                    self._waits.remove(wait)
                    self._latency.observe(time.monotonic() - started)
        return None

    async def _keep_asking(self, call: RunBeforeHooks, until: float) -> Verdict | None:
        while not self._stopping.is_set() and (left := until - time.monotonic()) > 0:
            try:
                return await self._calls.ask("hook-runner", call, timeout=left)
            except NoAnswer:
                await asyncio.sleep(_ASK_AGAIN_SEC)
        return None

    async def _cut_waits_short(self) -> None:
        """Nothing is lost: whoever takes the entry next gets the verdict that hook-runner stored."""
        await self._stopping.wait()
        for wait in self._waits:
            if not wait.expired():
                wait.reschedule(0)


def apply_verdict(entry: Entry, verdict: Verdict | None) -> Entry | Change:
    """The entry as it goes ahead, or the change that ends its attempt."""
    if verdict is None:
        return to(entry, "not_sent", "Not sent to Plex: the hooks could not be read.")
    if verdict.patch and entry.approved_by:
        # A stored verdict from before the write needed approval. It goes as approved, so ask afresh.
        return to(entry, "queued", None, attempt=entry.attempt + 1)
    entry = entry.but(hooks_ran=True, notes=[*map(_storable, verdict.notes), *entry.notes])
    mistake = None
    if verdict.patch:
        try:
            entry.request = parse(dumps(entry.request | verdict.patch))
        except BadJson as error:
            mistake = f"Refused: a hook's change is not valid. {error}"
    if verdict.stopped is not None:
        return to(entry, "stopped", _storable(verdict.stopped))
    return to(entry, "refused", mistake) if mistake else entry


def _storable(text: str) -> str:
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}")
