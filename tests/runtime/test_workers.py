import asyncio

from floorline_runtime import workers
from floorline_runtime.db.errors import DatabaseDown


async def test_closing_ends_a_duty_whose_cancellation_was_replaced_by_an_error(monkeypatch):
    monkeypatch.setattr(workers, "CANCEL_AGAIN_SEC", 0.01)
    supervisor, working, tasks = workers.Workers(), asyncio.Event(), []

    async def lose_a_cancellation():
        tasks.append(asyncio.current_task())
        working.set()
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            raise DatabaseDown("The connection was being closed.") from None

    supervisor.run_forever("connecting", lose_a_cancellation)
    await supervisor.start()
    await working.wait()
    await asyncio.wait_for(supervisor.close(), 30)
    assert tasks[0].cancelled()
