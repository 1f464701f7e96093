"""The request bodies and filters of /api/email-templates and /api/emails."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from floorline_contracts.base import Input, Key
from floorline_runtime.db.paging import Correlated
from hook_runner.domain.email import EmailState
from hook_runner.domain.templates import VARIABLE


def _check_variables(text: str) -> str:
    _, stray, rest = VARIABLE.sub("", text).partition("{{")
    if stray:
        raise ValueError(f"{stray}{rest[:20]} is not a variable. Write one as " + "{{name}} or {{name.part}}")
    return text


Body = Annotated[str, Field(min_length=1, max_length=100_000), AfterValidator(_check_variables)]


class NewTemplate(Input):
    subject: Annotated[Key, AfterValidator(_check_variables)]
    text: Body | None = Field(None, examples=["We made {{quantity}} parts."])
    html: Body | None = Field(None, description="Values are escaped here")

    @model_validator(mode="after")
    def _has_a_body(self) -> Self:
        if not (self.text or self.html):
            raise ValueError("give the template a text, an html, or both")
        return self


class EmailFilter(Correlated):
    state: EmailState | None = None
    execution_id: Key | None = None
