"""Interprets what an ERP script returned, and overrules it where its own requests leave room for doubt."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from pydantic import ConfigDict, Field, ValidationError

from floorline_contracts.base import Input, Name, explain
from floorline_contracts.erp_scripts import BookReply, CheckReply, FindReply
from hook_runner.domain.masking import MASK

#: Statuses with which a server turns a request away without acting on it, whatever its content.
_TURNED_AWAY = {301, 307, 308, 401, 403, 407, 419, 429}
_ABSENT = {404, 410}


@dataclass
class SentRequest:
    """One of a script's HTTP requests, and what became of it."""

    target: str = field(repr=False)  # its method and address, which may hold a secret
    summary: str  # the same, masked and shortened
    read_only: bool  # the script declared that it changes nothing
    status: int | None = None  # None if no whole answer came
    may_have_arrived: bool = True
    followed: bool = False  # it was redirected, and the next request went there

    @property
    def may_have_booked(self) -> bool:
        return self.may_have_arrived and not self.read_only and self.status not in _TURNED_AWAY

    @property
    def is_unanswered(self) -> bool:
        """A 5xx counts, since it may come from a proxy or from a fault after the ERP's commit."""
        return self.status is None or self.status == 408 or self.status >= 500

    def __str__(self) -> str:
        return f"{self.summary} got {f'the status {self.status}' if self.status else 'no answer'}"


@dataclass(frozen=True)
class ErpScriptEnding:
    """How a run ended. Secrets are already masked."""

    output: Any
    error: str | None
    requests: list[SentRequest]


class _Returned(Input):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    reason: str | None = None
    credentials: bool = Field(False, strict=True)


class _ReturnedWithNumbers(_Returned):
    reference: Name | Literal[""] | None = None
    container: Name | Literal[""] | None = None


class _BookReturned(_ReturnedWithNumbers):
    outcome: Literal["booked", "refused", "not_reached", "unconfirmed"]


class _FindReturned(_ReturnedWithNumbers):
    outcome: Literal["found", "not_found", "not_reached", "cannot_tell"]


class _CheckReturned(_Returned):
    outcome: Literal["ok", "not_reached"]


ReturnedT = TypeVar("ReturnedT", bound=_Returned)


def read_book(ending: ErpScriptEnding) -> tuple[BookReply, str | None]:
    """Returns the reply, and the script's fault if it has one. So do `read_find` and `read_check`."""
    returned = _validate(_BookReturned, ending)
    if isinstance(returned, str):
        return BookReply(outcome="unconfirmed", reason=f"the script failed: {returned}"), returned
    reply = BookReply(**_fields(returned))
    doubts = [request for request in ending.requests if request.may_have_booked]
    if reply.outcome == "refused":
        doubts = [request for request in doubts if request.is_unanswered]
    if reply.outcome in ("refused", "not_reached") and doubts:
        reason = f"{reply.reason.removesuffix('.')}, but {doubts[-1]}, and may have booked it"
        return BookReply(outcome="unconfirmed", reason=reason), None
    return reply, None


def read_find(ending: ErpScriptEnding) -> tuple[FindReply, str | None]:
    """`not_found` leads to another booking, so it counts only if every look-up was properly answered."""
    returned = _validate(_FindReturned, ending)
    fault = returned if isinstance(returned, str) else None
    if isinstance(returned, str):
        reply = FindReply(outcome="cannot_tell", reason=f"the script failed: {returned}")
    else:
        reply = FindReply(**_fields(returned))
    if fault or reply.outcome == "not_found":
        last_tries = {request.target: request for request in ending.requests if not request.followed}.values()
        for request in last_tries:
            if request.is_unanswered or request.status in _TURNED_AWAY:
                return FindReply(
                    outcome="not_reached", reason=str(request), credentials=request.status == 401
                ), fault
            if not fault and (request.status or 0) >= 300 and request.status not in _ABSENT:
                return FindReply(outcome="cannot_tell", reason=str(request)), None
    return reply, fault


def read_check(ending: ErpScriptEnding) -> tuple[CheckReply, str | None]:
    returned = _validate(_CheckReturned, ending)
    if isinstance(returned, str):
        rejected = any(request.status == 401 for request in ending.requests)
        reason = f"the script failed: {returned}"
        return CheckReply(outcome="not_reached", reason=reason, credentials=rejected), returned
    return CheckReply(**_fields(returned)), None


def _validate(model: type[ReturnedT], ending: ErpScriptEnding) -> ReturnedT | str:
    if ending.error:
        return ending.error
    if not isinstance(ending.output, dict):
        return "it did not return an object with an outcome"
    try:
        returned = model.model_validate(ending.output)
    except ValidationError as error:
        return f"what it returned is not valid: {explain(error)}"
    if isinstance(returned, _ReturnedWithNumbers) and MASK in (returned.container or ""):
        return "its container holds a part of a secret. Move what is not secret into the script"
    return returned


def _fields(returned: _Returned) -> dict[str, Any]:
    fields = {name: value for name, value in returned if value}
    if fields["outcome"] not in ("booked", "found", "not_found", "ok"):
        fields.setdefault("reason", "the script gave no reason")
    return fields
