"""The message log, whose rows hold bundles of messages."""

import random

import pytest

from floorline_contracts.base import new_id
from line_gateway.domain.state.line import LoggedMessage
from line_gateway.machines import message_bundles, message_log
from line_gateway.machines.models import MessageFilter

FIELDS = ("machine_id", "channel", "payload", "job_id", "refusal", "correlation_id", "repairs")
STORED_BUNDLE = bytes.fromhex(
    "33c015838638a2d008e61c2f5d4386648680c494146078eb015d455ca6cf4acc059a9c925a022c1180f61fdea8540b00"
)


def test_a_stored_bundle_stays_readable():
    assert message_bundles.unpack(STORED_BUNDLE) == [
        (0, "reply", None, None, None, '{"cmdId":"cmd_1","status":"accepted"}'),
        (2, "events", "J-1", "c", "Padding.", '{"event":"transfer-failed","errorCode":"jam","detail":"ñ"}'),
    ]


def turns_of_messages():
    """Seeded turns, among them one with more messages than a block has ids."""
    chance, numbers = random.Random(1), iter(range(-300, 10_000))

    def message(machine_id, refusal=None):
        number, job = next(numbers), chance.choice([None, "J-1", "J-2", "J-3"])
        channel, repairs = chance.choice(["events", "state", "cmd"]), chance.choice([None, "Padding."])
        correlation_id = job and f"c-{job}"
        return LoggedMessage(
            machine_id, channel, f"ñ {number}", job, refusal, correlation_id, number, repairs
        )

    turns = [[message(chance.choice(["cut-01", "bond-01"])) for _ in range(150)]]
    for _ in range(40):
        kinds = [("cut-01", None), ("cut-01", None), ("bond-01", None), ("cut-01", "No such job.")]
        turns.append([message(*chance.choice(kinds)) for _ in range(chance.randrange(9))])
    return turns


@pytest.fixture(scope="module")
async def log(shared_site):
    await shared_site.ensure("line-gateway")
    line_key, turns = f"{new_id('company')}/site-1/line-1", turns_of_messages()
    db = await shared_site.database("line-gateway")
    async with db.transaction() as tx:
        await message_log.add(tx, [(key, turn) for turn in turns for key in (line_key, f"{line_key}0")])
    return db, line_key, [message for turn in turns for message in turn]


@pytest.mark.parametrize(
    "wanted",
    [
        {},
        {"machine_id": "bond-01"},
        {"channel": "cmd"},
        {"job_id": "J-2", "channel": "events"},
        {"correlation_id": "c-J-3"},
        {"refused": True},
        {"refused": False},
    ],
    ids=str,
)
@pytest.mark.parametrize("limit", [7, 1000])
async def test_pages_list_each_wanted_message_once_and_newest_first(log, wanted, limit):
    db, line_key, logged = log
    listed, cursor = [], None
    while True:
        page = await message_log.read_page(db, line_key, MessageFilter(**wanted, limit=limit, cursor=cursor))
        listed += page.items
        if not (cursor := page.next_cursor):
            break
        assert len(page.items) == limit

    expected = [
        each
        for each in reversed(logged)
        if wanted.items() <= (each._asdict() | {"refused": bool(each.refusal)}).items()
    ]
    assert expected
    assert [[getattr(each, name) for name in FIELDS] for each in listed] == [
        [getattr(each, name) for name in FIELDS] for each in expected
    ]
    assert [each.id for each in listed] == sorted({each.id for each in listed}, reverse=True)


async def test_a_line_knows_the_digests_of_its_bundled_and_refused_events(log):
    db, line_key, logged = log
    digests = [each.digest for each in logged]
    assert sorted(await message_log.known_digests(db, line_key, [*digests, 2**62])) == digests
    assert await message_log.known_digests(db, f"{line_key}1", digests) == []


async def test_a_page_of_large_messages_ends_early(log):
    db, line_key, _ = log
    large = LoggedMessage("cut-01", "events", "x" * 250_000, None, None, None, None, None)
    async with db.transaction() as tx:
        await message_log.add(tx, [(f"{line_key}-large", [large])] * 12)
    first = await message_log.read_page(db, f"{line_key}-large", MessageFilter())
    rest = await message_log.read_page(db, f"{line_key}-large", MessageFilter(cursor=first.next_cursor))
    assert (len(first.items), len(rest.items), rest.next_cursor) == (9, 3, None)
