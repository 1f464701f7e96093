"""Plex as it is reported to be: it locks or denies accounts, and lies behind the plant's network."""

import asyncio

import pytest

from floorline_runtime.outbound.client import Outbound
from floorline_runtime.outbound.tls import client_context
from tests.outbox_sender.plant import Plant, production, scrap
from tests.support.network import legacy_tls_server, private_ca, tinyproxy
from tests.support.waiting import until


async def queue_backlog(plant, size=8):
    """Pauses the sender, and queues a write for each of `size` workcenters."""
    await plant.pause()
    for number in range(size):
        await plant.workcenter(f"wc{number}", plexKey=number)
    return [await plant.submit(production(1, f"wc{number}")) for number in range(size)]


async def rejected(plant):
    """Waits for a rejection that blocks sending, and returns how many sign-ins have failed."""
    database = await plant.site.database("outbox-sender")
    query = "SELECT credentials AND blocking FROM outages WHERE company_id = $1"
    await until(lambda: database.value(query, plant.admin.company_id))
    return plant.plex.account.failures_in_a_row


async def test_a_wrong_password_fails_once_for_each_time_that_a_person_asks(site):
    senders, _ = await asyncio.gather(site.start("outbox-sender", replicas=2), site.start("hook-runner"))
    async with Plant(site) as plant, Plant(site) as other:
        await plant.send(production())
        writes = await queue_backlog(plant)
        right, plant.plex.password, plant.plex.latency_sec = plant.plex.password, "changed in Plex", 0.3
        await plant.resume()
        assert await rejected(plant) == 1

        # Another company's outage ends only after two rounds of probes, which pass this one by.
        await asyncio.gather(*(sender.kill() for sender in senders))
        await asyncio.gather(*(sender.start() for sender in senders))
        other.plex.firewall = True
        waiting = await other.submit(production())
        await until(lambda: outage_of(other))
        await plant.workcenter("new")
        other.plex.firewall = False
        await other.reaches(waiting, "sent")
        await other.api.when("/api/sender", outage=None)
        assert await rejected(plant) == 1

        assert not (await plant.api.post("/api/plex/check", {}))["ok"]
        assert await rejected(plant) == 2
        await plant.connect(password="still wrong")
        assert not (await plant.api.post("/api/plex/check", {"afterSave": True}))["ok"]
        assert await rejected(plant) == 3
        assert not (await plant.api.get("/api/sender"))["erp"]["verified"]

        await plant.connect(password=right)
        assert await rejected(plant) == 4
        plant.plex.password = right
        assert (await plant.api.post("/api/plex/check", {}))["ok"]
        for write in writes:
            await plant.reaches(write, "sent", attempt=1)
        assert plant.plex.peak_concurrency > 1
        assert (await plant.api.get("/api/sender"))["erp"] == {
            "kind": "plex",
            "name": "Plex",
            "verified": True,
        }


async def outage_of(plant):
    return (await plant.api.get("/api/sender"))["outage"]


async def test_a_rejection_during_another_outage_raises_a_row_that_says_what_to_do(plant):
    plant.plex.firewall = True
    await plant.submit(production())
    first = await plant.row("plex-unreachable")
    assert "such as a firewall or a proxy (HTTP 403)" in first["description"]
    plant.plex.firewall, plant.plex.password = False, "changed in Plex"
    second = await plant.row("plex-unreachable", but=first)
    assert "until you save the connection or press Check" in second["description"]
    assert plant.plex.account.failures_in_a_row == 1


async def test_a_firewall_that_blocks_one_writes_content_fails_that_write_alone(plant):
    plant.plex.blocked_text = "DROP TABLE"
    blocked = await plant.submit(scrap("DROP TABLE 4"))
    await plant.send(production())
    assert "lets other calls through" in (await plant.reaches(blocked, "failed"))["result"]
    assert await plant.rows("plex-unreachable") == []

    plant.plex.blocked_text = "{"  # every call but a ping
    waiting = await plant.submit(production())
    await plant.row("plex-unreachable")
    plant.plex.blocked_text = None
    await plant.reaches(waiting, "sent", attempt=1)


async def test_a_denied_account_is_an_outage_and_fails_nothing(plant):
    await plant.send(production())
    plant.plex.account.may_use_api = False
    writes = [await plant.submit(production(quantity)) for quantity in (2, 3, 4)]
    assert "may not use the Data Source API" in (await plant.row("plex-unreachable"))["description"]
    plant.plex.account.may_use_api = True
    for write in writes:
        await plant.reaches(write, "sent", attempt=1)


async def test_a_production_with_no_container_is_unconfirmed(plant):
    plant.plex.fail("no-serial")
    write = await plant.send(production(), "unconfirmed")
    assert "named no container" in write["result"]
    assert (await plant.row("write-unconfirmed"))["metadata"]["writeId"] == write["id"]


@pytest.mark.integration
async def test_plex_alone_may_lack_secure_renegotiation_behind_a_proxy_and_a_private_ca(
    site, tmp_path, monkeypatch
):
    (tmp_path / "stranger").mkdir()
    files, untrusted = private_ca(tmp_path), private_ca(tmp_path / "stranger")
    monkeypatch.setenv("SSL_CERT_FILE", str(files.ca))
    async with tinyproxy(tmp_path) as proxy:
        await asyncio.gather(site.start("outbox-sender", proxy=proxy.url), site.start("hook-runner"))
        async with Plant(site) as plant, Outbound(allow_loopback=True) as outbound:
            with legacy_tls_server(files, plant.plex.port) as port:
                url = f"https://127.0.0.1:{port}"
                other_call = await outbound.request("GET", url, timeout=30, max_body=9, tls=client_context())
                assert "unsafe legacy renegotiation disabled" in other_call.reason
                await plant.connect(baseUrl=url)
                await plant.send(production())
                await until(lambda: f"CONNECT 127.0.0.1:{port}" in proxy.log.read_text())
            with legacy_tls_server(untrusted, plant.plex.port) as port:
                await plant.connect(baseUrl=f"https://127.0.0.1:{port}")
                await plant.submit(production())
                assert "certificate verify failed" in (await until(lambda: outage_of(plant)))["reason"]
            assert len(plant.plex.ledger) == 1
