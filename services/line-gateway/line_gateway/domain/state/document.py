"""The base classes of the JSON documents in which routes and machines are stored."""

from collections.abc import Callable
from datetime import timedelta
from typing import Self

from msgspec import Struct


class Document(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A stored document, or a part of one.

    Field names, types and defaults are all part of the stored format, since a field that has its default
    is left out. Changing any of them takes a new version and an upgrade step: see versions.py.
    """


class ObservedDocument(Document, kw_only=True, dict=True):
    """A part of a document that tells an observer whenever one of its fields is assigned.

    A change inside a list or a dict is not noticed, so assign the field a new one.
    """

    def observe(self, observer: Callable[[Self, str], None]) -> None:
        """The observer is called with this part and the name of the field."""
        self.__dict__["observer"] = observer

    def __setattr__(self, name: str, value: object) -> None:
        unchanged = getattr(self, name) is value and not isinstance(value, dict | list)
        super().__setattr__(name, value)
        if not unchanged and (observer := self.__dict__.get("observer")):
            observer(self, name)


def shift(document: object, step: timedelta, *fields: str) -> None:
    """Moves those of these times that are set."""
    for name in fields:
        if document is not None and (when := getattr(document, name)):
            setattr(document, name, when + step)
