"""An email, from when it is queued until the mail server has it."""

import re
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from floorline_contracts.base import Model
from floorline_contracts.mail import Address

EmailState = Literal["queued", "sent", "failed"]


def _split_addresses(value: object) -> object:
    return re.findall(r"[^,;\s]+", value) if isinstance(value, str) else value


Recipients = Annotated[list[Address], Field(min_length=1, max_length=50), BeforeValidator(_split_addresses)]


class RenderedEmail(Model):
    """A template, filled in and addressed, or an email of Floorline's own."""

    template: str | None
    to: list[str]
    subject: str
    text: str | None
    html: str | None


class Email(RenderedEmail):
    id: str
    execution_id: str | None = Field(description="Null if Floorline itself wrote it")
    undelivered: list[str] = Field(description="Those of `to` that the mail server has not accepted yet")
    state: EmailState
    attempts: int
    next_attempt_at: datetime
    result: str
    correlation_id: str | None
    created_at: datetime
