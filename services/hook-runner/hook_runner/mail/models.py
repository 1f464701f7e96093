import re
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from floorline_contracts.base import Input, Key, Model
from floorline_runtime.db.paging import Correlated
from hook_runner.records import Named

EmailState = Literal["queued", "sent", "failed"]

#: `{{quantity}}`, or a dotted path such as `{{details.workcenter}}` or `{{lots.0}}`.
VARIABLE = re.compile(r"\{\{\s*([\w-]+(?:\.[\w-]+)*)\s*\}\}")

_ADDRESS = re.compile(r"[\w!#$%&'*+/=^`{|}~-]+(\.[\w!#$%&'*+/=^`{|}~-]+)*@[\w-]+(\.[\w-]+)*", re.ASCII)


def _is_address(text: str) -> str:
    if len(text) > 254 or not _ADDRESS.fullmatch(text):
        raise ValueError("must be an address alone, such as planning@example.com")
    return text


def _as_list(given: object) -> object:
    return re.findall(r"[^,;\s]+", given) if isinstance(given, str) else given


def _has_only_variables(text: str) -> str:
    _, stray, rest = VARIABLE.sub("", text).partition("{{")
    if stray:
        raise ValueError(f"{stray}{rest[:20]} is not a variable. Write one as " + "{{name}} or {{name.part}}")
    return text


Address = Annotated[str, AfterValidator(_is_address)]
Recipients = Annotated[list[Address], Field(min_length=1, max_length=50), BeforeValidator(_as_list)]
Body = Annotated[str, Field(min_length=1, max_length=100_000), AfterValidator(_has_only_variables)]


class NewTemplate(Input):
    subject: Annotated[Key, AfterValidator(_has_only_variables)]
    text: Body | None = Field(None, examples=["We made {{quantity}} parts."])
    html: Body | None = Field(None, description="Values are escaped here")

    @model_validator(mode="after")
    def _has_a_body(self) -> Self:
        if not (self.text or self.html):
            raise ValueError("give the template a text, an html, or both")
        return self


class Template(Named):
    subject: str
    text: str | None
    html: str | None


class Letter(Model):
    """A template, filled in and addressed."""

    template: str
    to: list[str]
    subject: str
    text: str | None
    html: str | None


class Email(Letter):
    id: str
    execution_id: str
    undelivered: list[str] = Field(description="Those of `to` that the mail server has not accepted yet")
    state: EmailState
    attempts: int
    next_attempt_at: datetime
    result: str
    correlation_id: str | None
    created_at: datetime


class EmailFilter(Correlated):
    state: EmailState | None = None
    execution_id: Key | None = None
