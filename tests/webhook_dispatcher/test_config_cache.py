"""A replica's cached copy of a company's webhooks and entities follows the database."""

from tests.webhook_dispatcher.plant import DISPATCHER, event


async def test_a_companys_first_entity_is_linked_from_the_very_next_event(plant):
    async def linked(event_id):
        await plant.post(event(event_id, stationId=9))
        return (await plant.api.get(f"/api/events/{event_id}"))["linked"]

    assert await linked("none-yet") == {}
    await plant.api.put("/api/entities/station/9", {"name": "Hem"})
    assert await linked("first") == {"station": {"9": {"name": "Hem"}}}

    await plant.api.delete("/api/entities/station/9")
    await plant.webhook()  # reloads the cache while the company has no entity
    assert await linked("none-again") == {}
    await plant.api.put("/api/entities/station/9", {"name": "Cut"})
    assert await linked("first-again") == {"station": {"9": {"name": "Cut"}}}


async def test_a_webhook_that_a_restore_took_back_to_an_older_revision_is_reloaded(plant, shared_site):
    db = await shared_site.database(DISPATCHER)
    webhook = await plant.webhook()
    backup = await db.row("SELECT id, revision, setup FROM webhooks WHERE id = $1", webhook["id"])
    await plant.api.patch(webhook["at"], {"events": ["operator.login"]})
    await plant.post_ids("unmatched")

    await db.execute("UPDATE webhooks SET revision = $2, setup = $3 WHERE id = $1", *backup)
    await plant.webhook("/b")  # takes the company's revision past the cached one
    await plant.post_ids("matched")

    assert [entry["eventId"] for entry in await plant.drained(webhook)] == ["matched"]
