"""Admission control for calls to an ERP: a limit on those under way, and one at a time until signed in.

An ERP may lock its account after a few failed sign-ins, and every call is a sign-in.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TypeVar

from floorline_runtime.db.database import Database
from floorline_runtime.db.errors import DatabaseDown
from outbox_sender.domain.outcomes import Accepted, Down, Refused, Unknown, Up
from outbox_sender.erp.errors import ErpDown
from outbox_sender.erp.sign_in_locks import SignInLocks

OutcomeT = TypeVar("OutcomeT")

#: How long an accepted call vouches for the credentials. The password may be changed in the ERP at any time.
_SIGNED_IN_SEC = 10.0

#: The outages in which no call may be made until a person saves the connection or asks for a check.
IS_REJECTED = "credentials AND blocking"
_STANDING = f"""
SELECT (SELECT reason FROM outages WHERE company_id = $1 AND {IS_REJECTED}),
    EXISTS (SELECT FROM connections WHERE company_id = $1 AND credentials_revision <= $2)
"""
_NOTE_SIGN_IN = "UPDATE connections SET signed_in = true WHERE company_id = $1 AND credentials_revision <= $2"

#: Gets the company, the revision of the configuration that was used, and the cause.
BeginOutage = Callable[[str, int, Down], Awaitable[None]]


class CallGate:
    """Belongs to one revision of a company's configuration. The connector tells it how each call went."""

    def __init__(
        self,
        db: Database,
        begin_outage: BeginOutage,
        locks: SignInLocks,
        slots: asyncio.Semaphore,
        company_id: str,
        revision: int,
        *,
        sign_in_stored: bool,
    ) -> None:
        self._db = db
        self._begin_outage = begin_outage
        self._locks = locks
        self._slots = slots
        self._company_id = company_id
        self._revision = revision
        self._sign_in_stored = sign_in_stored
        self._signed_in_until = 0.0
        self._down: Down | None = None  # final, since an outage begins a new revision

    def note(self, outcome: OutcomeT) -> OutcomeT:
        """Returns the outcome, having learned from it whether the ERP accepts the credentials."""
        match outcome:
            case Accepted() | Up(signed_in=True) | Refused(transaction_no=str()):
                self._signed_in_until = time.monotonic() + _SIGNED_IN_SEC
            case Down(credentials=True) as rejection:
                self._down = rejection
        return outcome

    @asynccontextmanager
    async def slot(self, ping: Callable[[], Awaitable[Up | Unknown | Down]]) -> AsyncIterator[None]:
        """If a ping cannot prove the credentials, the caller's own call goes alone instead."""
        async with AsyncExitStack() as alone:
            if self._needs_sign_in():
                await alone.enter_async_context(self._locks.local[self._company_id])
            if self._needs_sign_in():
                await alone.enter_async_context(self._locks.shared(self._company_id))
                alone.push_async_callback(self._store)  # before the next replica may try
                await self._sign_in(ping)
            if not self._needs_sign_in():
                await alone.aclose()
            async with self._slots:
                if self._down:
                    raise ErpDown(self._down)
                try:
                    yield
                finally:
                    await self._store()

    def _needs_sign_in(self) -> bool:
        return not self._down and time.monotonic() >= self._signed_in_until

    async def _sign_in(self, ping: Callable[[], Awaitable[Up | Unknown | Down]]) -> None:
        [(rejection, is_current)] = await self._db.rows(_STANDING, self._company_id, self._revision)
        if rejection:
            self._down = Down(rejection, credentials=True)
        elif not is_current:  # the sign-in that a person has just allowed is for the newer revision's gate
            self._down = Down("its connection has just been saved or checked again")
        elif isinstance(outcome := await ping(), Down):
            self._down = outcome

    async def _store(self) -> None:
        """Never raises, or the caller would lose its call's outcome. A later caller stores it instead."""
        with suppress(DatabaseDown):
            if self._down:
                await self._begin_outage(self._company_id, self._revision, self._down)
            elif self._signed_in_until and not self._sign_in_stored:
                await self._db.execute(_NOTE_SIGN_IN, self._company_id, self._revision)
                self._sign_in_stored = True
