"""Redacts the secrets that a script has read from its console, output, errors and emails.

Code escapes a secret in more ways than can be listed, so text is unescaped before it is searched.
"""

import html
import json
import re
import string
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any
from urllib.parse import unquote

MASK = "***"

# Shorter parts of a secret would turn up by chance. Those of a JSON secret are masked as whole words.
_MIN_PART = 6
_MIN_WORD = 4
# Any stretch of this length from a long key is masked, so that cutting text short does not expose it.
_MIN_STRETCH = 12
_LONG_KEY = re.compile(r"[\w+/=~-]{16,}")
_SEPARATOR = re.compile(r"[\r\n:;,|&]")
_NAME_AND_EQUALS = re.compile(r"^[^=]+=(?=[^=])")

_MAX_LAYERS = 3
_ESCAPE = re.compile(
    r"%[cd][0-9a-f]%[89ab][0-9a-f]|%e[0-9a-f](?:%[89ab][0-9a-f]){2}|%f[0-4](?:%[89ab][0-9a-f]){3}"
    r"|%[0-9a-f]{2}|[%\\]u[0-9a-f]{4}|\\.|&(?:#\d{1,6}|#x[0-9a-f]{1,5}|amp|lt|gt|quot|apos);",
    re.IGNORECASE,
)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
# Ignores case, a form's spelling of a space, and the URL-safe spelling of base64, and keeps the length.
_FOLD = str.maketrans(string.ascii_uppercase + "+-_", string.ascii_lowercase + "  /")


def _parts_of(secret: str) -> Iterator[str]:
    """What code takes out of a secret: the values in its JSON, or its lines and `user:password` pieces."""
    with suppress(ValueError, RecursionError):
        if isinstance(document := json.loads(secret, parse_int=str, parse_float=str), dict | list):
            yield from _values_in(document)
            return
    yield secret.strip()
    for piece in _SEPARATOR.split(secret):
        value = _NAME_AND_EQUALS.sub("", piece.strip()).removeprefix("//")
        if len(value) >= _MIN_PART:
            yield value
    with suppress(ValueError):
        if (decoded := b64decode(secret.strip(), validate=True).decode("ascii")).isprintable():
            yield from _parts_of(decoded)


def _values_in(document: Any) -> Iterator[str]:
    if isinstance(document, dict | list):
        for member in document.values() if isinstance(document, dict) else document:
            yield from _values_in(member)
    elif isinstance(document, str):
        yield document


def _encodings_of(text: str) -> Iterator[str]:
    """The spellings that unescaping does not undo: hexadecimal and base64."""
    # `btoa` takes each character as one byte.
    for raw in {text.encode(errors="replace"), text.encode("latin-1", errors="replace")}:
        yield raw.hex()
        for offset in range(3):
            encoded = b64encode(bytes(offset) + raw).decode()
            # Leave out the base64 characters at either end that also depend on the bytes around the secret.
            yield encoded[-(-offset * 4 // 3) : (offset + len(raw)) * 4 // 3]


def _unescape(escape: str) -> str:
    if escape[0] == "&":
        return html.unescape(escape)
    if len(escape) == 2:
        return _CONTROLS.get(escape[1], escape[1])
    if escape[1] in "uU":
        return chr(int(escape[2:], 16))
    return chr(int(escape[1:], 16)) if len(escape) == 3 else unquote(escape)


def _layers_of(text: str) -> Iterator[tuple[str, Sequence[int]]]:
    """The text, then the text with each layer of escapes undone, with where each character began in it."""
    starts: Sequence[int] = range(len(text) + 1)
    yield text, starts
    for _ in range(_MAX_LAYERS):
        pieces: list[str] = []
        next_starts: list[int] = []
        done = 0
        for escape in _ESCAPE.finditer(text):
            plain = _unescape(escape[0])
            pieces += [text[done : escape.start()], plain]
            next_starts += [*starts[done : escape.start()], *[starts[escape.start()]] * len(plain)]
            done = escape.end()
        if not pieces:
            return
        text, starts = "".join(pieces) + text[done:], [*next_starts, *starts[done:]]
        yield text, starts


class SecretMask:
    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self._spellings: set[str] = set()
        self._words: set[str] = set()
        self._stretches: set[str] = set()

    @property
    def is_empty(self) -> bool:
        return not self._secrets

    def add(self, secret: str) -> None:
        if secret in self._secrets:
            return
        self._secrets.add(secret)
        for part in {secret, *_parts_of(secret)}:
            if len(part) >= _MIN_PART:
                self._add_part(part)
            elif len(part) >= _MIN_WORD:
                self._words.add(part.translate(_FOLD))

    def text(self, text: str) -> str:
        if self.is_empty or len(text) < _MIN_WORD:
            return text
        spans = sorted(
            (starts[start], starts[end])
            for layer, starts in _layers_of(text)
            for start, end in self._find(layer.translate(_FOLD))
        )
        pieces: list[str] = []
        done = 0
        for start, end in spans:
            if start > done or not pieces:
                pieces += [text[done:start], MASK]
            done = max(done, end)
        return "".join(pieces) + text[done:]

    def value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(name): self.value(member) for name, member in value.items()}
        if isinstance(value, list):
            return [self.value(member) for member in value]
        if isinstance(value, int | Decimal) and str(value).translate(_FOLD) in self._spellings:
            return MASK
        return self.text(value) if isinstance(value, str) else value

    def line(self, text: str, max_length: int) -> str:
        """Masks the text and truncates it to one line. Truncating first could leave part of a secret."""
        line = " ".join(self.text(text).split())
        return line if len(line) <= max_length else f"{line[: max_length - 1]}…"

    def _add_part(self, part: str) -> None:
        encodings = list(_encodings_of(part))
        layers = [layer for cased in {part, part.upper(), part.lower()} for layer, _ in _layers_of(cased)]
        self._spellings.update(each.translate(_FOLD) for each in layers + encodings if len(each) >= _MIN_WORD)
        for key in _LONG_KEY.findall(part) + encodings:
            self._stretches.update(_stretches_of(key.translate(_FOLD)))

    def _find(self, folded: str) -> Iterator[tuple[int, int]]:
        for spelling in self._spellings:
            end = 0
            while (start := folded.find(spelling, end)) >= 0:
                yield start, (end := start + len(spelling))
        for word in filter(folded.__contains__, self._words):
            yield from (found.span() for found in re.finditer(rf"(?<!\w){re.escape(word)}(?!\w)", folded))
        if self._stretches:
            for start, stretch in enumerate(_stretches_of(folded)):
                if stretch in self._stretches:
                    yield start, start + _MIN_STRETCH


def _stretches_of(text: str) -> Iterator[str]:
    return (text[start : start + _MIN_STRETCH] for start in range(len(text) - _MIN_STRETCH + 1))
