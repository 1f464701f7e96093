"""What happens after a person ends a mail alert's escalation, with the real escalations-api."""

import pytest

from floorline_cli.stack.process import free_port
from floorline_sim.mail import MailCatcher
from tests.hook_runner.plant import SEND, Plant
from tests.support.waiting import until


@pytest.fixture(scope="module")
async def mail_server():
    async with MailCatcher(free_port()) as catcher:
        yield catcher


@pytest.fixture(scope="module")
async def mail_plant(module_site, mail_server):
    await module_site.start("escalations-api")
    return await Plant(module_site).start(
        smtp_url=f"smtp://{mail_server.host}:{mail_server.port}",
        mail_from="floorline@plant.example",
        mail_retry_sec=0.02,
    )


@pytest.fixture
async def company(mail_plant, mail_server):
    await mail_server.up()
    company = await mail_plant.company()
    await company.template()
    await company.hook(SEND)
    return company


async def escalations(company, kind, count):
    """Waits until exactly `count` of this type exist, open or ended, and returns them oldest first."""

    async def exactly():
        found = await company.account.rows.items("/api/escalations", type=kind)
        assert len(found) == count
        return sorted(found, key=lambda escalation: escalation["id"])

    return await until(exactly)


async def send_email(company):
    """Returns the email once an attempt to send it has been recorded."""
    await company.before()

    async def attempted():
        newest, *_ = await company.api.items("/api/emails")
        return newest["attempts"] and newest

    return await until(attempted)


async def end(company, escalation, how):
    body = {"resolution": {"note": "Seen"}} if how == "resolve" else {}
    await company.account.rows.post(f"/api/escalations/{escalation['id']}/{how}", body)


async def refusal_is_forgotten(company):
    db = await company.plant.site.database("hook-runner")
    query = "SELECT count(*) = 0 FROM alerts WHERE company_id = $1 AND kind = 'mail-refused'"
    await until(lambda: db.value(query, company.id))


@pytest.mark.parametrize("how", ["resolve", "cancel"])
async def test_a_refusal_after_a_person_ended_the_escalation_raises_a_new_one(company, mail_server, how):
    mail_server.refuse_next(*["550 No such mailbox"] * 3)
    first_email = await send_email(company)
    await send_email(company)  # refused while the escalation is open, which raises none
    [first] = await escalations(company, "mail-refused", 1)
    await end(company, first, how)
    await refusal_is_forgotten(company)

    later_email = await send_email(company)
    both = await escalations(company, "mail-refused", 2)
    assert [each["metadata"]["emailId"] for each in both] == [first_email["id"], later_email["id"]]
    assert both[1]["status"] == "pending"


@pytest.mark.parametrize("how", ["resolve", "cancel"])
async def test_stuck_mail_raises_no_new_escalation_until_it_has_gone_out(company, mail_server, how):
    # Events are applied in order, so a refusal's event shows that the stuck mail's earlier ones are too.
    mail_server.refuse_next("550 No such mailbox")
    await send_email(company)
    [refused] = await escalations(company, "mail-refused", 1)
    await mail_server.down()
    waiting = [await send_email(company)]
    [stuck] = await escalations(company, "mail-stuck", 1)
    await end(company, stuck, how)
    await end(company, refused, how)
    await refusal_is_forgotten(company)

    waiting.append(await send_email(company))
    assert waiting[-1]["state"] == "queued"
    await mail_server.up()
    for email in waiting:
        await company.api.when(f"/api/emails/{email['id']}", state="sent")
    mail_server.refuse_next("550 No such mailbox")
    await send_email(company)
    await escalations(company, "mail-refused", 2)
    [only] = await company.account.rows.items("/api/escalations", type="mail-stuck")
    assert only["id"] == stuck["id"]

    await mail_server.down()
    email = await send_email(company)
    _, second = await escalations(company, "mail-stuck", 2)
    assert (second["status"], second["metadata"]["emailId"]) == ("pending", email["id"])
    await company.api.delete(f"/api/emails/{email['id']}")  # or it could take the next test's refusal
