import asyncio
import inspect
import time


async def until(condition, *, timeout=60):
    """Calls `condition` until it gives something true, and returns that. A failed assert means not yet."""
    deadline, pause = time.monotonic() + timeout, 0.01
    while True:
        try:
            result = condition()
            if inspect.isawaitable(result):
                result = await result
            assert result, f"still {result!r} after {timeout} s"
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        else:
            return result
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, 0.25)
