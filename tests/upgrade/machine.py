"""A machine that is driven by hand over plain MQTT, and whose memory can be saved and restored.

It stands for a PLC that runs on while Floorline is upgraded: it comes back with the same boot, `seq` and
jobs. capture.py also runs it inside the release, so it imports nothing of Floorline's.
"""

import asyncio
import json
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime

import aiomqtt

from tests.support.waiting import until

SOFTWARE = "1.4.0"
RESEND_SEC = 2


def now():
    return datetime.now(UTC).isoformat()


def new_memory(machine_id, login):
    """`jobs` has, for each job, the units that are neither released nor cancelled."""
    return {"login": login, "bootId": f"{machine_id}-boot", "seq": 0, "jobs": {}, "toResend": None}


class ManualMachine:
    """Accepts every command, and keeps each in `commands` by its id."""

    def __init__(self, port, memory):
        self.memory = memory
        self.commands = {}
        self._port = port
        self._topic = memory["login"]["topic"]
        self._acked = 0
        self._new_ack = asyncio.Event()
        self._opened = AsyncExitStack()

    async def __aenter__(self):
        self._client = await until(self._connect)  # an empty broker first has to be given the login
        await self._client.subscribe([(f"{self._topic}/cmd", 1), (f"{self._topic}/ack", 1)])
        self._listener = asyncio.create_task(self._listen())
        self._opened.callback(self._listener.cancel)
        await self._send_state()
        return self

    async def __aexit__(self, *_):
        await self._opened.aclose()

    def received(self, op):
        return [command["args"] for command in self.commands.values() if command["op"] == op]

    async def job_of(self, unit_id):
        jobs = self.memory["jobs"]
        return await until(lambda: next((job for job, units in jobs.items() if unit_id in units), None))

    async def emit(self, event, **fields):
        """Returns once the gateway has acknowledged the event."""
        self.memory["toResend"] = self._numbered(event, fields)
        await self.resend()

    async def leave_a_gap(self):
        """Sends the second of two events. The first comes only with the next `resend`."""
        self.memory["toResend"] = self._numbered("alarm-cleared", {"alarmId": "first"})
        await self._publish("events", self._numbered("alarm-cleared", {"alarmId": "second"}))

    async def resend(self):
        async with asyncio.timeout(60):
            while self._acked < self.memory["seq"]:
                self._new_ack.clear()
                await self._publish("events", self.memory["toResend"])
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._new_ack.wait(), RESEND_SEC)

    async def start(self, unit_id, **arrival):
        job_id = await self.job_of(unit_id)
        await self.emit("arrived", jobId=job_id, unitId=unit_id, **arrival)
        await self.emit("started", jobId=job_id, unitId=unit_id)

    async def finish(self, unit_id, lot, result="ok", **fields):
        materials = [{"material": lot.partition("-")[0].lower(), "lot": lot}]
        job_id = await self.job_of(unit_id)
        await self.emit(
            "finished", jobId=job_id, unitId=unit_id, result=result, materials=materials, **fields
        )

    async def release(self, unit_id):
        job_id = await self.job_of(unit_id)
        await self.emit("released", jobId=job_id, unitId=unit_id)
        self._forget(job_id, [unit_id])
        await self._send_state()

    async def process(self, unit_id, lot, **fields):
        await self.start(unit_id)
        await self.finish(unit_id, lot, **fields)
        await self.release(unit_id)

    async def jam(self, unit_id, direction):
        job_id = await self.job_of(unit_id)
        await self.emit(
            "transfer-failed", jobId=job_id, errorCode="jam", direction=direction, detail="Gate 2"
        )

    async def go_offline(self):
        self._listener.cancel()
        await self._publish("state", {"online": False, "bootId": self.memory["bootId"]})

    def _numbered(self, event, fields):
        self.memory["seq"] += 1
        return {
            "bootId": self.memory["bootId"],
            "seq": self.memory["seq"],
            "at": now(),
            "event": event,
            **fields,
        }

    async def _connect(self):
        login = self.memory["login"]
        client = aiomqtt.Client(
            "127.0.0.1", self._port, username=login["username"], password=login["password"]
        )
        with suppress(aiomqtt.MqttError):
            return await self._opened.enter_async_context(client)
        return None

    async def _listen(self):
        async for message in self._client.messages:
            payload = json.loads(message.payload)
            if message.topic.value.endswith("/cmd"):
                await self._answer(payload)
            else:
                self._acked = max(self._acked, payload["seq"])
                self._new_ack.set()

    async def _answer(self, command):
        is_new, args = command["cmdId"] not in self.commands, command["args"]
        self.commands[command["cmdId"]] = command
        await self._publish("reply", {"cmdId": command["cmdId"], "status": "accepted"})
        if is_new and command["op"] == "dispatch":
            self.memory["jobs"][args["jobId"]] = [unit["unitId"] for unit in args["units"]]
        elif is_new and command["op"] == "cancel":
            self._forget(args["jobId"], args["units"])
        await self._send_state()

    def _forget(self, job_id, unit_ids):
        jobs = self.memory["jobs"]
        if left := [unit_id for unit_id in jobs.pop(job_id, []) if unit_id not in unit_ids]:
            jobs[job_id] = left

    async def _send_state(self):
        state = {"online": True, "bootId": self.memory["bootId"], "at": now(), "software": SOFTWARE}
        await self._publish("state", state | {"mode": "running", "jobs": list(self.memory["jobs"])})

    async def _publish(self, channel, payload):
        await self._client.publish(f"{self._topic}/{channel}", json.dumps(payload), 1, channel == "state")
