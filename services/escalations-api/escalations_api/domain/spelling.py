"""Near spellings of a lot's name: those that a person or a spreadsheet makes of it.

A lot is stored under each of its `stored_keys`, and a name finds it by any of its `search_keys`. The keys
are in the table `lots`, so a change here needs a migration that computes them again.
"""

import functools
import re
import unicodedata
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Context, Decimal

_MAX_KEY_LENGTH = 200
_SPREADSHEET_DIGITS = 15
#: Marks the key of what a spreadsheet makes of a lot. Consecutive lots may share such a key, so it must
#: find the name as the spreadsheet shows it, and not another lot's key of the same kind.
_CONVERTED = "~"

_LOOKALIKES = str.maketrans("oil", "011")
_WORD_LOT = re.compile(r"^(?:lote?|batch)(?:[\W_]*(?:no|nr|number))?(?![a-z])[\W_]*(?=[^\W_])")
_ZERO_FRACTION = re.compile(r"(?<=\d)[.,]0+$")
_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")
_SEPARATORS = re.compile(r"[\W_]+")
_SPACE_BESIDE_LETTER = re.compile(r"(?<!\d) | (?!\d)")

_MONTHS = [
    names.split("/")
    for names in "jan/ene feb mar apr/abr may jun jul aug/ago sep oct nov dec/dic".split()  # noqa: SIM905
]


@functools.lru_cache(maxsize=1024)
def stored_keys(lot: str) -> frozenset[str]:
    plain = _plain(lot)
    return _keys(plain) | {_CONVERTED + key for name in _converted(plain) for key in _keys(name)}


def search_keys(name: str) -> frozenset[str]:
    plain = _plain(name)
    own = _keys(plain)
    return own.union((_CONVERTED + key for key in own), *map(_keys, _converted(plain)))


def _plain(name: str) -> str:
    """Without case, accents, or the punctuation that pasting leaves at either end."""
    letters = (each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each))
    return re.sub(r"^[\W_]+|[\W_]+$", "", "".join(letters).casefold())


def _keys(plain: str) -> frozenset[str]:
    names = {plain, _WORD_LOT.sub("", plain)}
    names |= {_ZERO_FRACTION.sub("", name) for name in names}
    keys = set()
    for name in names:
        spaced = _SEPARATORS.sub(" ", name)
        # 2024-001 is like 2024001, and like 2024-1. The second keeps its gap, or it would be like 20241.
        for text in (spaced.replace(" ", ""), spaced):
            # An O may be a leading zero, or a letter before one.
            keys.add(_LEADING_ZEROS.sub("", _SPACE_BESIDE_LETTER.sub("", text.translate(_LOOKALIKES))))
            keys.add(_SPACE_BESIDE_LETTER.sub("", _LEADING_ZEROS.sub("", text)).translate(_LOOKALIKES))
    return frozenset(key[:_MAX_KEY_LENGTH] for key in keys)


def _converted(plain: str) -> Iterator[str]:
    """What a spreadsheet shows once it has taken the name for a number or a date."""
    if re.fullmatch(r"[0-9]+(e\+?[0-9]{1,2})?", plain):
        yield from _as_number(Decimal(plain), scientific="e" in plain)
    elif decimal := re.fullmatch(r"([0-9]+[.,][0-9]*[1-9])0+", plain):
        yield decimal[1]
    yield from _as_date(re.findall(r"[0-9]+|[^\W\d_]+", plain))


def _as_number(number: Decimal, *, scientific: bool) -> Iterator[str]:
    digits = f"{number:f}"
    if scientific or len(digits) > _SPREADSHEET_DIGITS:
        yield digits[:_SPREADSHEET_DIGITS].ljust(len(digits), "0")
    if scientific or len(digits) >= 12:
        for precision in range(3, 7):  # it depends on the column's width
            rounded = Context(prec=precision, rounding=ROUND_HALF_UP).plus(number)
            yield f"{rounded:.{precision - 1}e}"
            yield f"{rounded.normalize():e}"


def _as_date(parts: list[str]) -> Iterator[str]:
    numbers = [int(part) for part in parts if part.isascii() and part.isdecimal() and len(part) <= 4]
    if len(parts) == len(numbers) == 2:
        for month, other in (numbers, numbers[::-1]):
            if 1 <= month <= 12:
                yield from _with_month_name(month, other)
    elif len(parts) == 2 and len(numbers) == 1:
        for month, names in enumerate(_MONTHS, 1):
            if set(names) & set(parts):
                yield from _with_month_name(month, numbers[0])
    elif len(parts) == len(numbers) == 3:
        year, first, second = numbers if len(parts[0]) == 4 else (numbers[2], *numbers[:2])
        if 1 <= min(first, second) <= 12 and max(first, second) <= 31:
            year += 2000 if year < 100 else 0
            yield f"{first} {second} {year}"
            yield f"{first} {second} {year % 100}"
            if len(parts[0]) == 4:
                yield f"{second} {first} {year}"


def _with_month_name(month: int, day_or_year: int) -> Iterator[str]:
    if day_or_year < 100 or 1900 <= day_or_year < 2100:
        for name in _MONTHS[month - 1]:
            yield f"{day_or_year % 100} {name}"
            yield f"{name} {day_or_year % 100}"
