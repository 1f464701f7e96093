"""An escalation's journal: the first entries of its history, with their items, kept in its own row.

Most escalations have a handful of small entries. Compressed together they take a fifth of the space of a
table's rows, and no statement of their own. From the first entry that does not fit, the journal is full,
and entries go to the tables `history` and `items`.
"""

import zlib
from datetime import datetime
from typing import NamedTuple

from floorline_contracts.base import JsonObject
from floorline_contracts.exact_json import dumps, loads

#: Before compression. Every change rewrites the journal, so it must stay small.
MAX_BYTES = 3000

# A window that just holds a journal, and no checksum. The default settings take longer to set up than to run.
_WINDOW_BITS = -12
_MEMORY_LEVEL = 4


class JournalEntry(NamedTuple):
    """Stored as a JSON array, so the order of the fields must not change."""

    action: str
    by: str
    at: datetime | str  # text, once it has been read back
    detail: JsonObject
    item: tuple[JsonObject, JsonObject] | None  # its payload and metadata. Its key is in `detail`


def extended(journal: bytes, entry: JournalEntry) -> bytes | None:
    """None if the entry does not fit."""
    longer = b"%b%b\n" % (journal, dumps(entry))
    return longer if len(longer) <= MAX_BYTES else None


def entries(journal: bytes) -> list[JournalEntry]:
    return [JournalEntry(*loads(line)) for line in journal.splitlines()]


def item_keys(journal: bytes) -> list[str]:
    return [entry.detail["key"] for entry in entries(journal) if entry.item]


def compress(journal: bytes) -> bytes:
    compressor = zlib.compressobj(wbits=_WINDOW_BITS, memLevel=_MEMORY_LEVEL)
    return compressor.compress(journal) + compressor.flush()


def decompress(stored: bytes) -> bytes:
    return stored and zlib.decompress(stored, _WINDOW_BITS)
