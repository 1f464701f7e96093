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
        started = failed_at = time.monotonic()
        with suppress(TimeoutError):
            async with asyncio.timeout(self._wait_sec) as wait:
                self._waits.add(wait)
                try:
                    while not self._stopping.is_set():
                        try:
                            return await self._calls.ask("hook-runner", call, timeout=self._wait_sec)
                        except NoAnswer as error:
                            failed_at = time.monotonic() if isinstance(error, CallFailed) else started
                            await asyncio.sleep(_RETRY_SEC)
                finally:
                    self._waits.remove(wait)
                    self._latency.observe(time.monotonic() - started)
        # A failure early in the wait, with only silence after it, is that of a hook-runner which went away.
        return NoVerdict(failed=failed_at > started + self._wait_sec / 2)

    async def _expire_waits_on_shutdown(self) -> None:
        """No verdict is lost: hook-runner stores it, and gives it to the replica that asks next."""
        await self._stopping.wait()
        for wait in self._waits:
            if not wait.expired():
                wait.reschedule(0)
