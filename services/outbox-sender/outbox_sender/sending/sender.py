"""A lane's work: one entry after another, each call recorded before it leaves."""

import asyncio
import time
from collections import defaultdict
from functools import partial

from floorline_contracts.base import new_id
from floorline_contracts.writes import ReadBack
from floorline_runtime.db.database import Database
from floorline_runtime.db.errors import DatabaseDown
from floorline_runtime.db.group_commit import Batcher
from floorline_runtime.lanes import Lane
from outbox_sender.entries import store
from outbox_sender.entries.models import Entry
from outbox_sender.entries.states import Change, to
from outbox_sender.holds.outages import Outages
from outbox_sender.plex.client import Plex
from outbox_sender.plex.outcomes import Accepted, Down
from outbox_sender.plex.questions import CannotTell
from outbox_sender.sending import endings
from outbox_sender.sending.clearance import Clearance, Cleared, Postponed
from outbox_sender.sending.commits import Commits
from outbox_sender.sending.endings import Ending, NeverLeft, Patience
from outbox_sender.sending.read_back import cannot_tell, read_back
from outbox_sender.setup import Setup, Setups

#: A call leaves within this long of being recorded, or not at all.
LEAVE_SEC = 3.0
_READ_BACK_SEC = 10.0
_TAKING_TURNS_SEC = 0.5
#: A backlog of many lanes must not queue at hook-runner for longer than the sender waits for a verdict.
_ENTRIES_IN_HAND = 64
#: After this many unknown outcomes in a row Plex is probed, before the whole backlog turns unconfirmed.
_SUSPICIOUS = 3


class Sender:
    def __init__(
        self,
        db: Database,
        setups: Setups,
        clearance: Clearance,
        commits: Commits,
        outages: Outages,
        move_retry_sec: float,
    ) -> None:
        self._db = db
        self._setups = setups
        self._clearance = clearance
        self._commits = commits
        self._outages = outages
        self._move_retry_sec = move_retry_sec
        # Busy lanes that set out together go on to share their calls to hook-runner and their commits.
        self._heads = Batcher(partial(store.heads, db), pause_sec=0.02)
        self._hands = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(_ENTRIES_IN_HAND))

    async def work(self, lane: Lane) -> None:
        company_id = lane.key.partition("/")[0]
        while True:
            async with self._hands[company_id]:
                head = await self._heads.submit(lane.key) if lane.active else None
                wait = await self._see_to(lane, head) if head else None
            if wait is None:
                return
            if wait:
                await lane.pause(wait)

    async def _see_to(self, lane: Lane, head: store.Head) -> float | None:
        """Gives the seconds until the lane should look again, or None if it has to be woken."""
        entry = head.entry
        if entry.state == "sending":
            await self._commits.decide(lane.lease, endings.orphaned(entry, head.seconds_to(entry.deadline)))
            return 0
        setup = await self._setups.at(entry.company_id, head.revision)
        if setup.held:
            return None
        if wait := head.seconds_to(entry.due_at):
            return wait
        if entry.state == "unconfirmed":
            await self._look_back(lane, entry, setup, head.seconds_to(entry.deadline))
        elif await store.waits_for_another_lane(self._db, entry):
            return _TAKING_TURNS_SEC
        else:
            await self._attempt(lane, entry, setup)
        return 0

    async def _attempt(self, lane: Lane, entry: Entry, setup: Setup) -> None:
        match await self._clearance.clear(entry, setup):
            case Change() as change if lane.active:
                await self._commits.decide(lane.lease, change, setup.revision)
            case Postponed() as postponed:
                await self._postpone(lane, postponed, setup)
            case Cleared() as cleared:
                await self._send(lane, cleared, setup)

    async def _send(self, lane: Lane, cleared: Cleared, setup: Setup) -> None:
        plex, company_id = cleared.plex, cleared.entry.company_id
        # The slot comes first, so that a crash leaves no more entries in doubt than there were calls.
        async with plex.slots:
            # An older move may have been retried while this one waited for its hooks or its slot.
            if await store.waits_for_another_lane(self._db, cleared.entry) or not lane.active:
                return
            if plex.unknown_in_a_row >= _SUSPICIOUS and (down := await plex.probe()):
                await self._postpone(lane, Postponed(cleared.entry, down), setup)
                return
            called = await self._call(lane, cleared, setup)
        if called:
            entry, ending = called
            await self._commits.record(entry, ending, self._patience(plex))
            if isinstance(ending.outcome, Down):
                await self._outages.begin(company_id, setup.revision, ending.outcome)

    async def _postpone(self, lane: Lane, postponed: Postponed, setup: Setup) -> None:
        await self._commits.decide(lane.lease, endings.waiting(postponed.entry, postponed.down))
        await self._outages.begin(postponed.entry.company_id, setup.revision, postponed.down)

    async def _call(self, lane: Lane, cleared: Cleared, setup: Setup) -> tuple[Entry, Ending] | None:
        plex, call_id = cleared.plex, new_id("call")
        leave_by = time.monotonic() + LEAVE_SEC
        intent = to(
            cleared.entry,
            "sending",
            "Sending.",
            deadline_in=LEAVE_SEC + plex.timeout_sec,
            call_id=call_id,
            data_source_id=plex.sources[cleared.source].id,
        )
        try:
            entry = await self._commits.decide(lane.lease, intent, setup.revision)
        except DatabaseDown:
            # The commit may have gone through, and would then look like a call to the next sender.
            await self._commits.record_late(cleared.entry, Ending(call_id, NeverLeft()), self._patience(plex))
            raise
        if not entry:
            return None
        if not lane.active or time.monotonic() > leave_by:
            return entry, Ending(call_id, NeverLeft())
        left_at = time.monotonic()
        outcome = await plex.execute(cleared.source, cleared.variables)
        if entry.noun == "write" or not isinstance(outcome, Accepted):
            return entry, Ending(call_id, outcome, waited_sec=time.monotonic() - left_at)
        return entry, Ending(call_id, outcome, await _confirm(plex, endings.with_master_unit(entry, outcome)))

    async def _look_back(self, lane: Lane, entry: Entry, setup: Setup, seconds_left: float) -> None:
        """A move is read back. A write comes here at its call's deadline, and is left to a person."""
        plex = setup.plex
        if entry.noun == "write" or plex is None:
            await self._commits.decide(lane.lease, to(entry, "unconfirmed", None))
            return
        try:
            async with plex.slots:
                found = await read_back(plex, entry)
        except CannotTell as error:
            if error.down:
                await self._outages.begin(entry.company_id, setup.revision, error.down)
                return
            found = cannot_tell(error)
        change = endings.after_read_back(entry, found, self._patience(plex), seconds_left)
        await self._commits.decide(lane.lease, change, setup.revision)

    def _patience(self, plex: Plex) -> Patience:
        return Patience(self._move_retry_sec, plex.timeout_sec)


async def _confirm(plex: Plex, move: Entry) -> ReadBack:
    """Plex has accepted the move, so a read-back that fails changes nothing."""
    try:
        async with asyncio.timeout(_READ_BACK_SEC):
            return await read_back(plex, move)
    except CannotTell as error:
        return cannot_tell(error)
    except TimeoutError:
        return cannot_tell(f"no answer within {_READ_BACK_SEC:g} s")
