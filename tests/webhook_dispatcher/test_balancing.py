"""Webhooks move to a second replica while they deliver."""

from tests.support.waiting import until
from tests.webhook_dispatcher.plant import DISPATCHER, Plant

PATHS = ["/a", "/b", "/c", "/d"]


async def test_busy_webhooks_are_shared_and_each_message_arrives_once_in_order(site, receiver):
    [first] = await site.start(DISPATCHER)
    plant, posted = Plant(await site.company(), receiver), []
    webhooks = [await plant.webhook(path) for path in PATHS]

    async def post_more():
        posted.append(str(len(posted)))
        await plant.post_ids(posted[-1])

    async def are_shared_by(*replicas):
        await plant.got(len(posted) - 2)
        await post_more()
        return all([await each.leases_held("webhook") == len(PATHS) / len(replicas) for each in replicas])

    await until(lambda: are_shared_by(first))
    [second] = await site.start(DISPATCHER)
    await until(lambda: are_shared_by(first, second))
    await post_more()

    for webhook in webhooks:
        await plant.api.when(webhook["at"], backlog=0)
    assert [plant.ids(path) for path in PATHS] == [posted] * len(PATHS)
    assert first.errors + second.errors == []
