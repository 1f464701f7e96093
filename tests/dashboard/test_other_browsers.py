"""The main path in the engines that the other tests do not use. An iPad has only WebKit."""

import pytest

from tests.dashboard.floor import waiting
from tests.support.plant import route
from tests.support.webdriver import ENTER, firefox, webkit

PASSWORD = "long-enough"


@pytest.mark.parametrize("engine", [firefox, webkit])
async def test_an_operator_signs_in_sees_a_jam_decides_and_scans(engine, tmp_path, admin, sim):
    name = f"ana-{engine.__name__}"  # no other company has it, so the form asks for none
    await admin.user(name, "line-operator", password=PASSWORD)
    async with engine(tmp_path) as window:
        await window.goto(admin.site.replica("escalations-api").url)
        for label, text in {"Name": name, "Password": PASSWORD}.items():
            await window.click(label, "label")
            await window.type(text)
        await window.click("Sign in")
        await window.shows("Nothing is waiting for you")

        sim["cut-01"].jam("in")
        await admin.gateway.post("/api/routes", route("r1", "U1001"))
        jam = await waiting(admin, "handoff-error", "U1001")
        await window.shows("U1001 stopped at cut-01")
        await window.click("Retry")
        await admin.rows.when(f"/api/escalations/{jam['id']}", resolvedBy=name, outcome="carried-out")
        await window.shows("Nothing is waiting for you")

        await window.type(f"U1001{ENTER}")
        await window.shows(f"{name} chose retry")
