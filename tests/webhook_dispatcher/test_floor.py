"""Floor events as the real line-gateway and escalations-api emit them."""

from tests.line_gateway.plant import running
from tests.webhook_dispatcher.plant import DISPATCHER, Plant, variables
from webhook_dispatcher.domain import catalog

STEPS = ["carrier.entered", "operation.started", "operation.completed", "carrier.left", "loading.finalized"]


def lines_of(deliveries):
    return [delivery.body.decode() for delivery in deliveries]


async def test_a_machines_work_arrives_with_what_the_line_and_the_entities_know(shared_site, receiver):
    await shared_site.ensure("escalations-api", "line-gateway", DISPATCHER)
    async with running(shared_site) as line:
        plant = Plant(line.admin, receiver)
        await plant.api.put("/api/entities/order/SO-1", {"customer": "Acme"})
        template = "{{event.type}},{{operation.name}},{{order.customer}},{{bundle.name}}"
        webhook = await plant.webhook(
            events=STEPS,
            rules=[{"variable": "station.name", "comparer": "=", "value": "cut-01"}],
            payload={"formatter": "csv", "template": template},
        )

        route = await line.start("R-1", "U1", orderRef="SO-1")

        assert lines_of(await plant.got(5)) == [f"{step},cut,Acme,R-1" for step in STEPS]
        assert {entry["correlationId"] for entry in await plant.drained(webhook)} == {route["correlationId"]}
        for real in await plant.api.items("/api/events"):
            if real["type"] in STEPS or real["type"] == "unit.moved":
                sample = variables(catalog.entry(real["type"]).sample)
                assert [path for path, _ in variables(real["data"]) if sample.get(path) is None] == []


async def test_work_that_is_withdrawn_after_it_started_is_aborted_with_the_reason(shared_site, receiver):
    await shared_site.ensure("escalations-api", "line-gateway", DISPATCHER)
    async with running(shared_site) as line:
        plant, cutter = Plant(line.admin, receiver), line.sim["cut-01"]
        webhook = await plant.webhook(
            events=["operation.started", "operation.completed", "operation.aborted"],
            payload={"formatter": "csv", "template": "{{event.type}},{{station.name}},{{unitId}},{{reason}}"},
        )
        cutter.speed = 0.001
        await line.start("R-1", "U1")
        await plant.got(1)

        cutter.withdraw("the blade broke")

        assert lines_of(await plant.got(2)) == [
            "operation.started,cut-01,U1,",
            'operation.aborted,cut-01,U1,"the blade broke"',
        ]
        assert len(await plant.drained(webhook)) == 2


async def test_signing_in_and_out_at_a_station(plant, shared_site):
    await shared_site.ensure("escalations-api")
    template = "{{event.type}},{{operator}},{{station.id}}"
    await plant.webhook(
        events=["operator.login", "operator.logout"], payload={"formatter": "csv", "template": template}
    )

    await plant.admin.rows.put("/api/me/station", {"stationId": "pack-2"})
    await plant.admin.rows.delete("/api/me/station")

    assert lines_of(await plant.got(2)) == ["operator.login,admin,pack-2", "operator.logout,admin,pack-2"]
