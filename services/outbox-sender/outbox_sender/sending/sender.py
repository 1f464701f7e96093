"""Sends a lane's entries one at a time. Each is saved as `sending` before its call is made."""

import asyncio
import time
from collections import defaultdict
from functools import partial

from floorline_contracts.base import new_id
from floorline_contracts.phrases import phrase
from floorline_contracts.writes import ReadBack
from floorline_runtime.clock_steps import DeadlineClock
from floorline_runtime.config_cache import ConfigCache
from floorline_runtime.db.database import Database
from floorline_runtime.db.errors import DatabaseDown
from floorline_runtime.db.group_commit import Batcher
from floorline_runtime.lanes import Lane
from outbox_sender.blocking.outages import Outages
from outbox_sender.config import SendingConfig
from outbox_sender.domain import calls
from outbox_sender.domain.calls import CALL_START_SEC, CallNotMade, CallReport, WaitPolicy
from outbox_sender.domain.entry import Entry, LaneKey
from outbox_sender.domain.findings import after_find
from outbox_sender.domain.outcomes import Accepted, Down, Unknown, outage_in
from outbox_sender.domain.read_back import inconclusive
from outbox_sender.domain.states import StateChange, transition
from outbox_sender.entries import store
from outbox_sender.erp.connector import ErpConnector
from outbox_sender.erp.errors import ErpDown, LookupFailed
from outbox_sender.sending.lane_saver import LaneSaver
from outbox_sender.sending.preflight import Postponed, Preflight, ReadyToSend

_READ_BACK_SEC = 10.0
_OTHER_LANE_POLL_SEC = 0.5
#: A wait may have been read just before it was moved for a step of the clock.
_LONGEST_PAUSE_SEC = 5
#: For each company. With more, a backlog of many lanes could queue at hook-runner until their waits time out.
_MAX_ENTRIES_IN_PROGRESS = 64
#: A hold can queue thousands of status changes. They have a limit of their own, so other entries pass them.
_MAX_STATUS_CHANGES_IN_PROGRESS = 8
#: After this many unknown outcomes in a row the ERP is pinged, lest the whole backlog turn unconfirmed.
_MAX_UNKNOWN_IN_A_ROW = 3


class LaneSender:
    def __init__(
        self,
        db: Database,
        configs: ConfigCache[SendingConfig],
        preflight: Preflight,
        saver: LaneSaver,
        outages: Outages,
        clock: DeadlineClock,
        move_retry_sec: float,
    ) -> None:
        self._db = db.queues
        self._configs = configs
        self._preflight = preflight
        self._saver = saver
        self._outages = outages
        self._clock = clock
        self._move_retry_sec = move_retry_sec
        # Reading heads in batches keeps busy lanes in step, so their hook calls and commits are batched too.
        self._heads = Batcher(partial(store.read_heads, self._db), pause_sec=0.02)
        self._in_progress = defaultdict[str, asyncio.Semaphore](
            lambda: asyncio.Semaphore(_MAX_ENTRIES_IN_PROGRESS)
        )
        self._status_changes_in_progress = defaultdict[str, asyncio.Semaphore](
            lambda: asyncio.Semaphore(_MAX_STATUS_CHANGES_IN_PROGRESS)
        )

    async def work(self, lane: Lane) -> None:
        """Returns when the lane is empty, sending is blocked, or the lane stops being active."""
        company_id = LaneKey.parse(lane.key).company_id
        limits = self._in_progress
        while True:
            async with limits[company_id]:
                head = await self._heads.submit(lane.key) if lane.active else None
                if head and limits is not (limits_of_head := self._limits_of(head.entry)):
                    limits = limits_of_head
                    continue
                wait = await self._process_head(lane, head) if head else None
            if wait is None:
                return
            if wait:
                await lane.pause(wait)

    def _limits_of(self, entry: Entry) -> defaultdict[str, asyncio.Semaphore]:
        return self._status_changes_in_progress if entry.kind == "container_status" else self._in_progress

    async def _process_head(self, lane: Lane, head: store.LaneHead) -> float | None:
        """Returns the seconds until the lane should read its head again, or None to wait for a wake-up."""
        entry = head.entry
        if entry.may_wait:
            await self._clock.now()  # if the clock was stepped, this head is out of date and cannot be saved
        if entry.state == "sending":
            await self._saver.save_fenced(
                lane.lease, calls.after_interrupted_call(entry, head.seconds_to(entry.deadline))
            )
            return 0
        config = await self._configs.at(entry.company_id, head.revision)
        if config.blocked:
            return None
        if entry.may_wait and (wait := head.seconds_to(entry.due_at)):
            return min(wait, _LONGEST_PAUSE_SEC)
        if entry.state == "unconfirmed":
            await self._recheck_unconfirmed(lane, entry, config, head.seconds_to(entry.deadline))
        elif await store.waits_for_another_lane(self._db, entry):
            return _OTHER_LANE_POLL_SEC
        else:
            await self._attempt(lane, entry, config)
        return 0

    async def _attempt(self, lane: Lane, entry: Entry, config: SendingConfig) -> None:
        match await self._preflight.check(entry, config):
            case StateChange() as change if lane.active:
                await self._saver.save_fenced(lane.lease, change, config.revision)
            case Postponed() as postponed:
                await self._postpone(lane, postponed, config)
            case ReadyToSend() as ready:
                try:
                    await self._send(lane, ready, config)
                except ErpDown as error:
                    await self._postpone(lane, Postponed(ready.entry, error.down), config)

    async def _send(self, lane: Lane, ready: ReadyToSend, config: SendingConfig) -> None:
        erp, company_id = ready.erp, ready.entry.company_id
        # The slot is taken before `sending` is saved, so a crash leaves no waiting entry unconfirmed.
        async with erp.slot():
            # An older move may have been retried while this one waited for its hooks or its slot.
            if await store.waits_for_another_lane(self._db, ready.entry) or not lane.active:
                return
            if erp.unknown_in_a_row >= _MAX_UNKNOWN_IN_A_ROW and (down := outage_in(await erp.ping())):
                raise ErpDown(down)
            called = await self._call(lane, ready, config)
        if called:
            entry, report = called
            await self._saver.save_outcome(entry, report, self._wait_policy(erp))
            if isinstance(report.outcome, Down):
                await self._outages.begin(company_id, config.revision, report.outcome)

    async def _postpone(self, lane: Lane, postponed: Postponed, config: SendingConfig) -> None:
        await self._saver.save_fenced(lane.lease, calls.requeue_for_outage(postponed.entry, postponed.down))
        await self._outages.begin(postponed.entry.company_id, config.revision, postponed.down)

    async def _call(
        self, lane: Lane, ready: ReadyToSend, config: SendingConfig
    ) -> tuple[Entry, CallReport] | None:
        """Saves the entry as `sending`, then calls the ERP. Returns None if it could not be saved."""
        erp, call_id = ready.erp, new_id("call")
        start_by = time.monotonic() + CALL_START_SEC
        sending = transition(
            ready.entry,
            "sending",
            phrase("Sending."),
            deadline_in=CALL_START_SEC + erp.timeout_sec,
            call_id=call_id,
            script_id=erp.script_id,
            unanswered_finds=0,
            data_source_id=erp.data_source_id(ready.entry),
        )
        try:
            entry = await self._saver.save_fenced(lane.lease, sending, config.revision)
            is_free = bool(entry) and await self._preflight.is_still_free(ready)
        except DatabaseDown:
            # The commit may have succeeded. Unless it is undone, the entry would be taken for unconfirmed.
            await self._saver.save_late_outcome(
                ready.entry, CallReport(call_id, CallNotMade()), self._wait_policy(erp)
            )
            raise
        if not entry:
            return None
        if not is_free or not lane.active or time.monotonic() > start_by:
            return entry, CallReport(call_id, CallNotMade())
        started = time.monotonic()
        outcome = await erp.book(entry, ready.workcenter)
        erp.unknown_in_a_row = erp.unknown_in_a_row + 1 if isinstance(outcome, Unknown) else 0
        if entry.noun == "write" or not isinstance(outcome, Accepted):
            return entry, CallReport(call_id, outcome, waited_sec=time.monotonic() - started)
        return entry, CallReport(
            call_id, outcome, await _read_back_accepted(erp, calls.with_master_unit(entry, outcome))
        )

    async def _recheck_unconfirmed(
        self, lane: Lane, entry: Entry, config: SendingConfig, seconds_left: float
    ) -> None:
        """Looks the entry up in the ERP that it was sent to. Otherwise it leaves its lane, for a person."""
        erp = config.erp
        if not entry.is_looked_up or erp is None or erp.script_id != entry.script_id:
            await self._saver.save_fenced(lane.lease, transition(entry, "unconfirmed", None))
            return
        try:
            async with erp.slot():
                found = await erp.find(entry)
        except LookupFailed as error:
            if error.down:
                await self._outages.begin(entry.company_id, config.revision, error.down)
                return
            found = inconclusive(error)
        if isinstance(found, ReadBack):
            change = calls.after_read_back(entry, found, self._wait_policy(erp), seconds_left)
        else:
            change = after_find(entry, found, self._wait_policy(erp), seconds_left)
        await self._saver.save_fenced(lane.lease, change, config.revision)

    def _wait_policy(self, erp: ErpConnector) -> WaitPolicy:
        return WaitPolicy(self._move_retry_sec, erp.timeout_sec)


async def _read_back_accepted(erp: ErpConnector, move: Entry) -> ReadBack | None:
    """Reads back a move that the ERP has accepted. If the read-back fails, the move is still sent."""
    try:
        async with asyncio.timeout(_READ_BACK_SEC):
            return await erp.read_back(move)
    except LookupFailed as error:
        return inconclusive(error)
    except TimeoutError:
        return inconclusive(f"no answer within {_READ_BACK_SEC:g} s")
