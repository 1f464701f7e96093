"""Redacts the secrets that a script has read from its console, output, errors and emails."""

import re
from base64 import b64encode
from decimal import Decimal
from typing import Any
from urllib.parse import quote, quote_plus

from floorline_contracts.exact_json import dumps

MASK = "***"


def encodings_of(secret: str) -> set[str]:
    """The secret itself, and its encodings in JSON, a URL, a form and base64."""
    found = {secret, secret.strip() or secret, dumps(secret).decode()[1:-1]}
    found |= {quote_plus(secret), quote(secret, safe="!*'()")}
    for offset in range(3):
        encoded = b64encode(bytes(offset) + secret.encode()).decode()
        # Leave out the base64 characters at either end that also depend on the bytes around the secret.
        found.add(encoded[-(-offset * 4 // 3) : (offset + len(secret.encode())) * 4 // 3])
    return found


class SecretMask:
    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self._pattern: re.Pattern[str] | None = None

    def add(self, secret: str) -> None:
        if secret not in self._secrets:
            self._secrets.add(secret)
            self._pattern = None

    def text(self, text: str) -> str:
        if not self._secrets:
            return text
        if self._pattern is None:
            longest_first = sorted(set().union(*map(encodings_of, self._secrets)), key=len, reverse=True)
            self._pattern = re.compile("|".join(map(re.escape, longest_first)))
        return self._pattern.sub(MASK, text)

    def value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(name): self.value(member) for name, member in value.items()}
        if isinstance(value, list):
            return [self.value(member) for member in value]
        if isinstance(value, int | Decimal) and str(value) in self._secrets:
            return MASK
        return self.text(value) if isinstance(value, str) else value

    def line(self, text: str, max_length: int) -> str:
        """Masks the text and truncates it to one line. Truncating first could leave part of a secret."""
        line = " ".join(self.text(text).split())
        return line if len(line) <= max_length else f"{line[: max_length - 1]}…"
