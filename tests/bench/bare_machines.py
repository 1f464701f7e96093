"""Machines that send what the simulator's do, on a bare MQTT protocol that costs the benchmark little."""

import asyncio
import itertools
import random
import secrets
import struct
import time

from floorline.machine_connection import STATE_INTERVAL_SEC
from floorline_contracts.base import now
from floorline_contracts.exact_json import dumps, loads

_CONNECT, _CONNACK, _PUBLISH, _PUBACK, _SUBSCRIBE, _SUBACK = 0x10, 0x20, 0x30, 0x40, 0x82, 0x90
_QOS_1 = 0x02
_CLEAN_SESSION_WITH_LOGIN = 0xC2
#: Of the dispatch. A jam that followed at once would always meet the gateway at the same point of its work.
_JAMS_WITHIN_SEC = 0.2


def _text(text):
    return struct.pack("!H", len(text)) + text.encode()


def _packet(first_byte, body):
    head, length = [first_byte], len(body)
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length]) + body


class _Mqtt(asyncio.Protocol):
    """MQTT 3.1.1 at QoS 1, with no resending and no reconnecting."""

    def __init__(self, login, on_message):
        self.subscribed = asyncio.get_running_loop().create_future()
        self._login, self._on_message = login, on_message
        self._unread = b""
        self._packet_ids = (1 + n % 65535 for n in itertools.count())

    def connection_made(self, transport):
        self.transport, name = transport, _text(self._login["username"])
        head = _text("MQTT") + struct.pack("!BBH", 4, _CLEAN_SESSION_WITH_LOGIN, 0)
        transport.write(_packet(_CONNECT, head + name + name + _text(self._login["password"])))

    def publish(self, channel, message):
        head = _text(f"{self._login['topic']}/{channel}") + next(self._packet_ids).to_bytes(2)
        self.transport.write(_packet(_PUBLISH | _QOS_1 | (channel == "state"), head + dumps(message)))

    def data_received(self, data):
        data = self._unread + data
        while len(data) >= 2:
            length = start = 0
            for start, byte in enumerate(data[1:5], 2):
                length |= (byte & 127) << 7 * (start - 2)
                if byte < 128:
                    break
            if byte > 127 or len(data) < start + length:
                break
            self._on_packet(data[0] & 0xF0, data[start : start + length])
            data = data[start + length :]
        self._unread = data

    def _on_packet(self, kind, body):
        if kind == _PUBLISH:
            end = 2 + int.from_bytes(body[:2])
            self.transport.write(_packet(_PUBACK, body[end : end + 2]))
            self._on_message(body[2:end].rpartition(b"/")[2].decode(), loads(body[end + 2 :]))
        elif kind == _CONNACK and body[1]:
            self.subscribed.set_exception(ConnectionError(f"The broker refused a login with code {body[1]}."))
        elif kind == _CONNACK:
            topics = b"".join(_text(f"{self._login['topic']}/{name}") + b"\1" for name in ("cmd", "ack"))
            self.transport.write(_packet(_SUBSCRIBE, next(self._packet_ids).to_bytes(2) + topics))
        elif kind == _SUBACK:
            self.subscribed.set_result(None)


class BareMachine:
    """Works jobs of one unit in turn. A unit can arrive once the machine before has released it."""

    def __init__(self, spec, cycle_sec):
        self.next_machine = None
        self.jobs_done = 0
        #: The units that will jam on their way in, each with a future for the time at which it does.
        self.jams = {}
        self._spec, self._cycle_sec = spec, cycle_sec
        self._loop = asyncio.get_running_loop()
        self._boot_id = secrets.token_hex(8)
        self._random = random.Random(1)
        self._seq = self._acked = 0
        self._jobs = {}  # the args of each dispatch, by job id
        self._answered = set()
        self._at_the_entry = set()
        self._working = None  # the timer that ends the present job

    @property
    def has_unacked(self):
        return self._acked < self._seq

    async def connect(self, host, port, login):
        _, self._mqtt = await self._loop.create_connection(lambda: _Mqtt(login, self._receive), host, port)
        await self._mqtt.subscribed
        self._heartbeat = self._loop.call_soon(self._send_state)

    def close(self):
        for timer in filter(None, (self._heartbeat, self._working)):
            timer.cancel()
        self._mqtt.transport.close()

    def _receive(self, channel, message):
        if channel == "ack":
            self._acked = message["seq"]
            return
        self._mqtt.publish("reply", {"cmdId": message["cmdId"], "status": "accepted"})
        if message["cmdId"] not in self._answered:
            self._answered.add(message["cmdId"])
            if message["op"] == "dispatch":
                self._on_dispatch(message["args"])
            elif message["op"] == "report-state":
                self._send_state()

    def _on_dispatch(self, job):
        self._jobs[job["jobId"]] = job
        if job["units"][0]["unitId"] in self.jams:
            self._loop.call_later(self._random.uniform(0, _JAMS_WITHIN_SEC), self._jam, job)
        else:
            self._start_next(self._loop.time())
        self._send_state()

    def _jam(self, job):
        self.jams.pop(job["units"][0]["unitId"]).set_result(time.monotonic())
        self._emit("transfer-failed", jobId=job["jobId"], errorCode="jam", direction="in")
        del self._jobs[job["jobId"]]
        self._send_state()

    def _offer(self, unit_id):
        self._at_the_entry.add(unit_id)
        if self._start_next(self._loop.time()):
            self._send_state()

    def _start_next(self, at):
        if self._working:
            return False
        for job in self._jobs.values():
            unit_id = job["units"][0]["unitId"]
            if not job["fromMachine"] or unit_id in self._at_the_entry:
                self._at_the_entry.discard(unit_id)
                about, ends_at = {"jobId": job["jobId"], "unitId": unit_id}, at + self._cycle_sec
                self._emit("arrived", **about)
                self._emit("started", **about)
                self._working = self._loop.call_at(ends_at, self._finish, about, ends_at)
                return True
        return False

    def _finish(self, about, at):
        name = self._spec["machineId"]
        materials = [{"material": f"{name}-stock", "lot": f"LOT-{name.upper()}"}]
        measurements = {"deviationMm": (self._seq % 41 - 20) / 100}
        self._emit("finished", **about, result="ok", materials=materials, measurements=measurements)
        self._emit("released", **about)
        del self._jobs[about["jobId"]]
        self._working = None
        self.jobs_done += 1
        self._start_next(at)
        self._send_state()
        if self.next_machine:
            self.next_machine._offer(about["unitId"])

    def _emit(self, event, **fields):
        self._seq += 1
        head = {"bootId": self._boot_id, "seq": self._seq, "at": now(), "event": event}
        self._mqtt.publish("events", head | fields)

    def _send_state(self):
        self._heartbeat.cancel()
        self._heartbeat = self._loop.call_later(STATE_INTERVAL_SEC, self._send_state)
        state = {
            "online": True,
            "bootId": self._boot_id,
            "at": now(),
            "software": self._spec["allowedSoftware"][-1],
            "mode": "running" if self._working else "idle",
            "jobs": list(self._jobs),
        }
        self._mqtt.publish("state", state)
