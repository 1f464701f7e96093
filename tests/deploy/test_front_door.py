import asyncio
import re
import ssl
from contextlib import AsyncExitStack

from floorline_cli.stack.process import ChildProcess
from floorline_contracts.bus import SERVICES
from tests.deploy.containers import Containers, compose_config, copy_checkout, make_deploy
from tests.e2e.main_path import walk_the_main_path
from tests.stack.up import FLOORLINE
from tests.support.outside import admin_of
from tests.support.site import as_environment
from tests.support.waiting import until


async def succeeds(child):
    await child.start()
    return await child.wait() == 0


async def test_the_main_path_runs_through_caddy_and_mqtt_over_tls(site, browser):
    host = site.folder
    copy_checkout(host)
    make_deploy(host)
    # As a plant with servers of its own would. The stand-ins for Plex and a receiver are on loopback.
    with (host / "deploy/settings.env").open("a") as settings:
        settings.write(f"FLOORLINE_BUS_PREFIX={site.name}\nFLOORLINE_ALLOW_LOOPBACK=true\n")
    own_servers = {"DATABASE_URL": site.database_url, "AMQP_URL": site.settings["amqp_url"]}
    containers = Containers(host, compose_config(host, COMPOSE_PROFILES="demo", **own_servers))
    tls = ssl.create_default_context(cafile=host / "deploy/secrets/ca.crt")
    tls.verify_flags |= ssl.VERIFY_X509_STRICT

    # As a full disk leaves it.
    (host / "containers/mosquitto/mosquitto").mkdir(parents=True)
    (host / "containers/mosquitto/mosquitto/security.json").touch()

    async with AsyncExitStack() as running:
        children = {}
        for name in ("mosquitto", "caddy", "connector", *SERVICES):
            child = containers.child(name)
            running.push_async_callback(child.kill)
            await child.start()
            children[name] = child
        for name in (*SERVICES, "connector"):
            await children[name].ready(lambda name=name: succeeds(containers.health_check(name)))

        founding = containers.child(
            "escalations-api", ["floorline", "create-company", "--first", "My company"]
        )
        assert await succeeds(founding)
        token = re.search(r"^Token +(\S+)", founding.log.read_text(), re.M)[1]
        front_door = f"https://127.0.0.1:{containers.ports[8443]}"
        urls = {name: f"{front_door}/{name}" for name in SERVICES}
        async with admin_of(urls, token, tls=tls) as admin:
            await walk_the_main_path(admin, browser, front_door, "127.0.0.1", containers.ports[8883], tls=tls)
            await check_what_is_open(admin.site.http, front_door)
            await check_that_a_box_connects(admin, front_door, host)
        assert await succeeds(containers.child("escalations-api", ["floorline", "status"]))
        assert await browser.close() == []

        demo = containers.child("demo")
        running.push_async_callback(demo.kill)
        await demo.start()
        await demo.ready(lambda: succeeds(containers.health_check("demo")))
        async with admin_of(urls, (host / "containers/demo/demo/token").read_text(), tls=tls) as admin:
            await until(lambda: admin.rows.items("/api/escalations", type="handoff", status="resolved"))


async def check_that_a_box_connects(admin, front_door, host):
    [line] = await admin.gateway.items("/api/lines")
    path = f"/api/lines/{line['siteId']}/{line['lineId']}/connector"
    token = (await admin.gateway.post(f"{path}/credentials"))["token"]
    options = ["--url", front_door, "--ca", host / "deploy/secrets/ca.crt", "--state", host / "box"]
    box = ChildProcess(
        "box", [*FLOORLINE, "connect", *options], as_environment({"token": token}), host / "box.log"
    )
    await box.start()
    try:
        await admin.gateway.when(path, kind="box", online=True)
    finally:
        await box.kill()


async def check_what_is_open(http, front_door):
    expected = {
        "/metrics": 404,
        "/outbox-sender/metrics": 404,
        "/outbox-sender/%6detrics": 404,
        "/outbox-sender/api/writes": 401,
        "/api/escalations": 401,
        "/outbox-sender/openapi.json": 200,
        "/outbox-sender/docs": 200,
        "/outbox-sender/static-offline-docs/swagger-ui.css": 200,
    }
    answers = await asyncio.gather(*(http.get(front_door + path) for path in expected))
    assert {path: answer.status_code for path, answer in zip(expected, answers, strict=True)} == expected
