"""Asks hook-runner for the before hooks' verdict on an attempt."""

import asyncio
import time
from contextlib import suppress

from prometheus_client import Histogram

from floorline_contracts.hooks import RunBeforeHooks, Verdict
from floorline_runtime.bus.calls import CallFailed, NoAnswer
from floorline_runtime.runtime import Runtime
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.hooks import NoVerdict, hook_target

_RETRY_SEC = 0.5


class BeforeHooksClient:
    def __init__(self, runtime: Runtime, wait_sec: float) -> None:
        self._calls = runtime.calls
        self._stopping = runtime.workers.stopping
        self._wait_sec = wait_sec
        self._waits: set[asyncio.Timeout] = set()
        self._latency = Histogram(
            "floorline_outbox_hooks_seconds", "Waits for a verdict", registry=runtime.health.registry
        )
        runtime.workers.run_forever("waiting for hooks", self._expire_waits_on_shutdown, drains=True)

    async def get_verdict(self, entry: Entry) -> Verdict | NoVerdict:
        """Also gives up when the service is stopping."""
        call = RunBeforeHooks(
            company_id=entry.company_id, correlation_id=entry.correlation_id, target=hook_target(entry)
        )
        with self._latency.time(), suppress(TimeoutError):
            async with asyncio.timeout(None) as wait:
                self._waits.add(wait)
                try:
                    return await self._ask_until_deadline(call)
                finally:
                    self._waits.remove(wait)
        return NoVerdict(failed=False)

    async def _ask_until_deadline(self, call: RunBeforeHooks) -> Verdict | NoVerdict:
        """The deadline cuts no call short, since the last one's outcome tells a failure from an absence."""
        deadline = time.monotonic() + self._wait_sec
        while not self._stopping.is_set():
            try:
                return await self._calls.ask("hook-runner", call, timeout=self._wait_sec)
            except NoAnswer as error:
                if time.monotonic() + _RETRY_SEC >= deadline:
                    return NoVerdict(failed=isinstance(error, CallFailed))
            await asyncio.sleep(_RETRY_SEC)
        return NoVerdict(failed=False)

    async def _expire_waits_on_shutdown(self) -> None:
        """No verdict is lost: hook-runner stores it, and gives it to the replica that asks next."""
        await self._stopping.wait()
        for wait in self._waits:
            if not wait.expired():
                wait.reschedule(0)
