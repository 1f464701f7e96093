"""Postgres and RabbitMQ go away and come back, and nobody restarts a service."""

from floorline_contracts.escalations import CancelEscalation
from tests.support.waiting import until


async def test_services_say_what_is_down_and_carry_on_when_it_is_back(fragile_site, start_tally):
    site, postgres, rabbitmq = fragile_site, fragile_site.servers.postgres, fragile_site.servers.rabbitmq
    [tally] = await start_tally(site)
    source, reader = await site.play("line-gateway"), await site.play("escalations-api")
    admin = await site.company()

    async def emit(key):
        await source.emit(CancelEscalation(company_id="co", key=key, reason=""))

    async def not_ready_for(dependency):
        response = await site.http.get(f"{tally.url}/readyz")
        return response.status_code == 503 and dependency in response.json()["detail"]

    await rabbitmq.kill()
    await until(lambda: not_ready_for("rabbitmq"))
    await emit("while the broker is down")
    mark = await admin.hooks.post("/api/marks", expect=201)

    await postgres.kill()
    await until(lambda: not_ready_for("postgres"))
    assert (await admin.hooks.post("/api/marks", expect=503))["code"] == "database-unavailable"
    [latecomer] = await start_tally(site, wait=False)

    rabbitmq.wipe()
    await postgres.start()
    await rabbitmq.start()
    await until(tally.is_ready)
    await until(latecomer.is_ready)
    await emit("after it came back empty")
    await until(lambda: len(reader.got(CancelEscalation)) >= 2)
    assert [event.key for event in reader.got(CancelEscalation)] == [
        "while the broker is down",
        "after it came back empty",
    ]
    assert [kept["id"] for kept in await admin.hooks.items("/api/marks")] == [mark["id"]]
    assert tally.errors + latecomer.errors == []
