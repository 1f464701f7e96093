"""The messages with which outbox-sender has hook-runner run the script that connects a company's ERP."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from floorline_contracts.base import Model
from floorline_contracts.bus import Call, Event
from floorline_contracts.hooks import HookTarget


class ErpScriptCall(Model):
    """The fields that every call has."""

    company_id: str
    script_id: str
    timeout_sec: float = Field(gt=0, le=300)  # for the whole run, with all of its requests


class ErpEntryCall(ErpScriptCall):
    """A call about one attempt at a write or a move."""

    correlation_id: str | None
    target: HookTarget  # its request is the one to book, with the hooks' changes
    unit_id: str | None = None


class ErpReply(Model):
    reason: str = ""  # for people: one line with no secret, which may lack a full stop
    reference: str | None = None  # the ERP's own number for the booking
    container: str | None = None  # the container that a production made, or the master unit that was built
    credentials: bool = False  # with `not_reached`: the ERP rejects the script's credentials


class BookReply(ErpReply):
    """`refused` and `not_reached` mean that nothing was booked. The second is an outage."""

    outcome: Literal["booked", "refused", "not_reached", "unconfirmed"]


class RunBook(ErpEntryCall, Call[BookReply]):
    """Runs the script's `book`. A repeat gets the stored outcome, and runs nothing.

    An attempt runs again only under a new `call_id`, and only if its last outcome was `not_reached`.
    """

    name = "run-book"

    call_id: str
    deadline: datetime  # on Postgres's clock. After it `book` neither starts nor sends a request


class FindReply(ErpReply):
    """`not_reached` is worth asking again. `cannot_tell` is also the answer of a script with no `find`."""

    outcome: Literal["found", "not_found", "not_reached", "cannot_tell"]


class RunFind(ErpEntryCall, Call[FindReply]):
    """Closes the attempt, so that its `book` can neither start nor go on, then runs the script's `find`."""

    name = "run-find"

    submitted_at: datetime  # tells an attempt that never ran from one whose record has been pruned


class CheckReply(ErpReply):
    """`unusable` means that the script is missing, is not active or has no `book`."""

    outcome: Literal["ok", "not_reached", "unusable"]
    script_name: str | None = None
    has_find: bool = False
    has_check: bool = False  # without one, `ok` says nothing about the ERP itself


class RunCheck(ErpScriptCall, Call[CheckReply]):
    """Describes the script and, with `probe`, runs its `check` if it has one. Nothing is booked."""

    name = "run-check"

    probe: bool = True


class ErpScriptChosen(Event):
    """The company's connection was saved or removed. hook-runner keeps the chosen script usable."""

    type = "erp-script.chosen"
    subject = "hook-requests"

    script_id: str | None  # None if the connection is not a script
