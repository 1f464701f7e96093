"""What receivers do, and what becomes of the messages."""

import asyncio
import gzip
from contextlib import closing, suppress
from datetime import datetime, timedelta

import pytest
from aiohttp import web

from tests.runtime.test_untidy_answers import UNTIDY
from tests.support.waiting import until
from tests.webhook_dispatcher.plant import AN_HOUR, DISPATCHER, event
from webhook_dispatcher.delivery.consumer import MAX_PARTITIONS, READ_AHEAD_MESSAGES


def answering(status=200, **parts):
    async def answer(_request):
        return web.Response(status=status, **parts)

    return answer


def streaming(chunk, times, pause):
    async def answer(request):
        response = web.StreamResponse()
        await response.prepare(request)
        with suppress(ConnectionError):
            for _ in range(times):
                await response.write(chunk)
                await asyncio.sleep(pause)
        return response

    return answer


def peak_megabytes(replica):
    with open(f"/proc/{replica.child.pid}/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


async def test_an_error_response_gets_five_attempts_and_then_the_next_message_goes(plant):
    webhook = await plant.webhook()
    plant.receiver.answer_next("/a", *[answering(404, text="No such order")] * 5)

    await plant.post_ids(1, 2)

    given_up, delivered = await plant.drained(webhook)
    assert plant.ids() == ["1"] * 5 + ["2"]
    assert (given_up["outcome"], delivered["outcome"]) == ("given_up", "delivered")
    assert [(a["number"], a["status"], a["excerpt"]) for a in given_up["attempts"]] == [
        (number, 404, "No such order") for number in range(1, 6)
    ]
    assert await plant.api.items(f"{webhook['at']}/queue") == []


async def test_no_response_is_retried_until_there_is_one_and_every_attempt_is_kept(plant):
    webhook = await plant.webhook(retryDelaySec="0.001", maxRetryDelaySec="0.001")
    plant.receiver.answer_next("/a", *["drop"] * 25)

    await plant.post_ids(1)

    [entry] = await plant.drained(webhook)
    assert (entry["outcome"], entry["attemptCount"], entry["attempts"][-1]["number"]) == ("delivered", 26, 26)
    attempts = await plant.api.items(f"/api/log/{entry['id']}/attempts", limit=10)
    assert [attempt["status"] for attempt in attempts] == [200] + [None] * 25


async def test_a_hung_receiver_holds_up_no_other_and_connections_are_reused(plant):
    hung = await plant.webhook("/hung", timeoutSec=60, retryDelaySec=AN_HOUR)
    healthy = await plant.webhook()
    plant.receiver.answer_always("/hung", "hang")

    await plant.post_ids(*range(1000))

    await plant.got(1, "/hung")
    await plant.api.when(healthy["at"], backlog=0)
    assert plant.ids() == [str(number) for number in range(1000)]
    assert len({delivery.peer_port for delivery in plant.receiver.at("/a")}) <= 5
    assert plant.ids("/hung") == ["0"]
    assert (await plant.api.get(hung["at"]))["backlog"] == 1000


@pytest.mark.parametrize("kind", ["huge", "gzip", "binary"])
async def test_a_200_is_delivered_whatever_its_body(plant, shared_site, kind):
    answer = {
        "huge": streaming(b"x" * 1_000_000, 100, 0),
        "gzip": answering(body=gzip.compress(bytes(1_000_000)) * 100, headers={"Content-Encoding": "gzip"}),
        "binary": answering(body=b"\x00\xff\xfe\xed\xa0\x80"),
    }[kind]
    webhook = await plant.webhook()
    plant.receiver.answer_always("/a", answer)
    before = peak_megabytes(shared_site.replica(DISPATCHER))

    await plant.post_ids(1)

    [entry] = await plant.drained(webhook)
    assert (entry["outcome"], plant.ids()) == ("delivered", ["1"])
    assert 0 < len(entry["attempts"][0]["excerpt"]) <= 1000
    assert peak_megabytes(shared_site.replica(DISPATCHER)) - before < 50


@pytest.mark.parametrize(
    "untidy", ["a 204 with a body", "a length in characters", "too great a length", "no blank line"]
)
async def test_a_2xx_status_line_is_delivered_whatever_follows_it(plant, untidy):
    async def serve(reader, writer):
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while request := await reader.readuntil(b"}}"):
                requests.append(request)
                writer.write(UNTIDY[untidy])

    requests = []
    async with await asyncio.start_server(serve, "127.0.0.1") as device:
        url = f"http://127.0.0.1:{device.sockets[0].getsockname()[1]}/"
        webhook = await plant.webhook(url=url, timeoutSec=60, retryDelaySec=AN_HOUR)

        await plant.post_ids(1, 2)

        assert [entry["outcome"] for entry in await plant.drained(webhook)] == ["delivered"] * 2
    assert len(requests) == 2


async def test_a_kept_connection_that_the_receiver_closes_costs_no_wait(plant):
    webhook = await plant.webhook(retryDelaySec=AN_HOUR, maxUnanswered=1)
    plant.receiver.answer_next("/a", 200, "drop")

    await plant.post_ids(1, 2)

    assert [entry["outcome"] for entry in await plant.drained(webhook)] == ["delivered"] * 2


async def test_the_timeout_ends_a_trickling_answer_and_its_200_counts(plant):
    webhook = await plant.webhook(timeoutSec="0.5")
    plant.receiver.answer_always("/a", streaming(b".", 10_000, 0.05))

    await plant.post_ids(1)

    [entry] = await plant.drained(webhook)
    *earlier, attempt = entry["attempts"]
    assert (entry["outcome"], attempt["status"], attempt["excerpt"].strip(".")) == ("delivered", 200, "")
    assert 450 < attempt["durationMs"] < 15_000  # by this webhook's timeout, not the default
    # On a busy machine the time can run out before the status has come.
    assert [each for each in earlier if each["status"]] == []


@pytest.mark.parametrize("status", [302, 307])
async def test_a_redirect_is_a_failure_that_shows_where_it_points(plant, status):
    webhook = await plant.webhook(maxAttempts=1)
    elsewhere = f"{plant.receiver.url}/elsewhere"
    plant.receiver.answer_always("/a", answering(status, headers={"Location": elsewhere}))

    await plant.post_ids(1)

    [entry] = await plant.drained(webhook)
    assert entry["outcome"] == "given_up"
    assert elsewhere in entry["attempts"][0]["error"]
    assert plant.ids("/elsewhere") == []


async def test_retry_after_is_honoured_even_across_an_unrelated_change(plant):
    webhook = await plant.webhook()
    plant.receiver.answer_next("/a", answering(429, headers={"Retry-After": "600"}))

    await plant.post_ids(1)
    await plant.api.when(webhook["at"], status="failing", lastError="the receiver answered 429")
    await plant.api.patch(webhook["at"], {"name": "Renamed"})

    [head] = await plant.api.items(f"{webhook['at']}/queue")
    wait = datetime.fromisoformat(head["nextAttemptAt"]) - datetime.fromisoformat(head["attempts"][0]["at"])
    assert wait >= timedelta(seconds=600)
    assert plant.ids() == ["1"]


async def test_a_410_pauses_and_keeps_the_message(plant):
    webhook = await plant.webhook(maxAttempts=1)
    plant.receiver.answer_next("/a", 410)

    await plant.post_ids(1, 2)
    await plant.api.when(webhook["at"], status="paused", backlog=2)
    await plant.api.post(f"{webhook['at']}/resume")

    assert [entry["outcome"] for entry in await plant.drained(webhook)] == ["delivered"] * 2
    assert plant.ids() == ["1", "1", "2"]


async def test_a_payload_too_large_to_build_blocks_only_itself(plant):
    webhook = await plant.webhook(payload={"formatter": "xml", "template": "{{v}}" * 100})

    await plant.post([event(1, v="x" * 100_000), event(2, v="x")])

    too_large, small = await plant.drained(webhook)
    assert "Shorten the template" in too_large["attempts"][0]["error"]
    assert (too_large["outcome"], small["outcome"], plant.ids()) == ("given_up", "delivered", ["2"])


def by_station(plant):
    numbers = {}
    for delivery in plant.receiver.at("/a"):
        data = delivery.json()["data"]
        numbers.setdefault(data["stationId"], []).append(data["n"])
    return numbers


@pytest.mark.parametrize("from_a_backlog", [False, True])
async def test_with_order_by_a_stuck_station_holds_up_only_itself(plant, from_a_backlog):
    webhook = await plant.webhook(orderBy="stationId", retryDelaySec=AN_HOUR)
    plant.receiver.answer_next("/a", 500)
    await plant.post(event(stationId="stuck", n=0))
    await plant.api.when(webhook["at"], status="failing")
    stuck = READ_AHEAD_MESSAGES + 50
    stations = range(MAX_PARTITIONS + 20)

    if from_a_backlog:
        await plant.api.post(f"{webhook['at']}/pause")
    await plant.post([event(stationId="stuck", n=n) for n in range(1, stuck)])
    await plant.post([event(stationId=station, n=n) for n in range(2) for station in stations])
    if from_a_backlog:
        plant.receiver.answer_always("/a", refusing("stuck", plant))
        await plant.api.post(f"{webhook['at']}/resume")

    await plant.api.when(webhook["at"], backlog=stuck)
    assert set(by_station(plant)["stuck"]) == {0}
    plant.receiver.answer_always("/a", 200)
    await plant.api.post(f"{webhook['at']}/retry")
    await plant.drained(webhook)
    arrived = by_station(plant)
    assert [n for n in arrived.pop("stuck") if n] == list(range(1, stuck))
    assert arrived == {station: [0, 1] for station in stations}


def refusing(station, plant):
    async def answer(_request):
        return web.Response(
            status=500 if plant.receiver.deliveries[-1].json()["data"]["stationId"] == station else 200
        )

    return answer


class Gate:
    """Holds calls until it is opened, and counts how many it held at once."""

    def __init__(self):
        self.opened = asyncio.Event()
        self.inside = self.most = 0

    async def __call__(self, _request):
        self.inside += 1
        self.most = max(self.most, self.inside)
        await self.opened.wait()
        await asyncio.sleep(0.002)
        self.inside -= 1
        return web.Response()


async def test_a_slow_receiver_takes_as_many_at_once_as_it_allows(plant):
    webhook, gate = await plant.webhook(orderBy="stationId", concurrency=3), Gate()
    plant.receiver.answer_always("/a", gate)

    await plant.post([event(stationId=n % 10, n=n) for n in range(30)])
    await until(lambda: gate.inside >= 3)
    gate.opened.set()

    await plant.drained(webhook)
    assert gate.most == 3
    assert by_station(plant) == {station: [station, station + 10, station + 20] for station in range(10)}


async def test_what_was_queued_before_order_by_was_set_is_not_overtaken(plant):
    webhook = await plant.webhook()
    await plant.api.post(f"{webhook['at']}/pause")
    await plant.post([event(stationId="a", n=n) for n in range(10)])

    await plant.api.patch(webhook["at"], {"orderBy": "stationId"})
    await plant.post([event(stationId="a", n=n) for n in range(10, 20)])
    await plant.api.post(f"{webhook['at']}/resume")

    await plant.drained(webhook)
    assert by_station(plant) == {"a": list(range(20))}


async def test_a_message_skipped_during_its_call_is_logged_as_what_really_happened(plant):
    webhook, gate = await plant.webhook(), Gate()
    plant.receiver.answer_always("/a", gate)
    await plant.post_ids(1)
    await plant.got(1)

    skipped = await plant.api.post(f"{webhook['at']}/skip")
    gate.opened.set()

    await plant.api.when(f"/api/log/{skipped['id']}", outcome="delivered", attemptCount=1)
