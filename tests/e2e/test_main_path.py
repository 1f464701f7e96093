"""The product as pip installs it, with no checkout in sight, takes the main path."""

import asyncio
import re
import signal

import httpx
import pytest

from tests.e2e.main_path import walk_the_main_path
from tests.stack.installing import from_a_wheel_and_a_git_url
from tests.stack.up import floorline_up
from tests.support.outside import admin_of


async def check_pages(stack):
    async with httpx.AsyncClient(
        base_url=stack["urls"]["escalations-api"], trust_env=False, timeout=60
    ) as http:
        page = await http.get("/", follow_redirects=True)
        assert 'type="password"' in page.text
        assets = re.findall(r'(?:href|src)="(/[^"]+\.(?:css|js)[^"]*)"', page.text)
        assert assets
        for address in (*assets, *(f"{url}/docs" for url in stack["urls"].values())):
            assert (await http.get(address)).status_code == 200, address


async def status_with(token, stack):
    async with httpx.AsyncClient(
        headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60
    ) as http:
        return (await http.get(f"{stack['urls']['escalations-api']}/api/escalations")).status_code


@pytest.mark.timeout(600)
async def test_a_jam_reaches_the_tablet_plex_and_a_webhook(tmp_path, browser):
    from_wheel, from_git = await asyncio.to_thread(from_a_wheel_and_a_git_url, tmp_path)
    async with floorline_up(tmp_path / "plant", command=[from_wheel]) as plant:
        async with floorline_up(tmp_path / "demo", "--demo", command=[from_git]) as demo:
            stack, other = await plant.ready(), await demo.ready()
            await check_pages(stack)
            await check_pages(other)
            assert "demoUrl" in other
            assert set(other["pids"]) == set(stack["pids"])
            assert await status_with(stack["adminToken"], stack) == 200
            assert await status_with(stack["adminToken"], other) == 401
            assert await demo.end(signal.SIGHUP) == 0

        urls, mqtt = stack["urls"], stack["mqtt"]
        async with admin_of(urls, stack["adminToken"]) as admin:
            await walk_the_main_path(admin, browser, urls["escalations-api"], mqtt["host"], mqtt["port"])
        assert await browser.close() == []
        assert await plant.end(signal.SIGINT) == 0
