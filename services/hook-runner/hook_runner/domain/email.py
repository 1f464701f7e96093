"""Email addresses, and an email from when a script sends it until the mail server has it."""

import re
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from floorline_contracts.base import Model

EmailState = Literal["queued", "sent", "failed"]

_ADDRESS = re.compile(r"[\w!#$%&'*+/=^`{|}~-]+(\.[\w!#$%&'*+/=^`{|}~-]+)*@[\w-]+(\.[\w-]+)*", re.ASCII)


def _check_address(text: str) -> str:
    if len(text) > 254 or not _ADDRESS.fullmatch(text):
        raise ValueError("must be an address alone, such as planning@example.com")
    return text


def _split_addresses(value: object) -> object:
    return re.findall(r"[^,;\s]+", value) if isinstance(value, str) else value


Address = Annotated[str, AfterValidator(_check_address)]
Recipients = Annotated[list[Address], Field(min_length=1, max_length=50), BeforeValidator(_split_addresses)]


class RenderedEmail(Model):
    """A template, filled in and addressed."""

    template: str
    to: list[str]
    subject: str
    text: str | None
    html: str | None


class Email(RenderedEmail):
    id: str
    execution_id: str
    undelivered: list[str] = Field(description="Those of `to` that the mail server has not accepted yet")
    state: EmailState
    attempts: int
    next_attempt_at: datetime
    result: str
    correlation_id: str | None
    created_at: datetime
