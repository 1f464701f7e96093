"""Conditional requests (RFC 9110, section 13), which keep a change from undoing one that it has not seen."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Header

from floorline_contracts.versioned import Versioned
from floorline_runtime.problems import PreconditionFailed


def _matches(header: str, record: Versioned) -> bool:
    return not {"*", record.etag}.isdisjoint(tag.strip() for tag in header.split(","))


@dataclass(frozen=True)
class Preconditions:
    if_match: str | None = None
    if_none_match: str | None = None

    @property
    def given(self) -> bool:
        return self.if_match is not None or self.if_none_match is not None

    def check(self, current: Versioned | None) -> None:
        """Call it in the change's transaction, with the record as read under the lock that its writers take.

        `current` is None if there is no such record.
        """
        if current is None:
            if self.if_match is not None:
                raise PreconditionFailed("This has been removed since you read it, so nothing was changed.")
        elif self.if_match is not None and not _matches(self.if_match, current):
            raise PreconditionFailed(
                "This has been changed since you read it, so nothing was changed. Read it again, and send"
                " its ETag as If-Match, with the quotes."
            )
        elif self.if_none_match is not None and _matches(self.if_none_match, current):
            raise PreconditionFailed("This already exists, so nothing was changed.", code="already-exists")

    def check_absent(self, exists: bool, detail: str) -> None:
        """Applies `If-None-Match: *` to something that has no version, such as credentials."""
        if exists and self.if_none_match == "*":
            raise PreconditionFailed(detail, code="already-exists")


async def _read_headers(
    if_match: Annotated[
        str | None, Header(alias="If-Match", description="The `etag` that you read. An older one is a 412")
    ] = None,
    if_none_match: Annotated[
        str | None, Header(alias="If-None-Match", description="With `*`, it is a 412 if the record exists")
    ] = None,
) -> Preconditions:
    return Preconditions(if_match, if_none_match)


#: The type of an endpoint's parameter that takes the request's preconditions.
IfUnchanged = Annotated[Preconditions, Depends(_read_headers)]


def check_namesakes(expected: int | None, found: int) -> None:
    """Call it before adding a record, under the lock that the others who add one take."""
    if expected not in (None, found):
        raise PreconditionFailed(
            "One like this has been added or removed since you read the list, so nothing was changed."
        )


#: The precondition of a POST that adds a record whose name need not be unique.
IfNamesakes = Annotated[
    int | None,
    Header(
        alias="If-Namesakes",
        ge=0,
        description="How many records of this name you have read. It is a 412 if there are more or fewer",
    ),
]
