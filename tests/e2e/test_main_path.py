import signal

from tests.e2e.main_path import walk_the_main_path
from tests.stack.up import floorline_up
from tests.support.outside import admin_of


async def test_a_jam_reaches_the_tablet_plex_and_a_webhook(tmp_path, browser):
    async with floorline_up(tmp_path / "stack") as up:
        stack = await up.ready()
        urls, mqtt = stack["urls"], stack["mqtt"]
        async with admin_of(urls, stack["adminToken"]) as admin:
            await walk_the_main_path(admin, browser, urls["escalations-api"], mqtt["host"], mqtt["port"])
        assert await browser.close() == []
        assert await up.end(signal.SIGINT) == 0
