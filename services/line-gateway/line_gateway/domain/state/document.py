"""The base class of the JSON documents in which routes and machines are stored."""

from msgspec import Struct


class Document(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A stored document, or a part of one.

    Field names, types and defaults are all part of the stored format, since a field that has its default
    is left out. Changing any of them takes a new version and an upgrade step: see versions.py.
    """
