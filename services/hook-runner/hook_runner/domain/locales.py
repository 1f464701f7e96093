"""Formats dates and numbers as browsers do, for a few locales. Any other locale or option is an error."""

from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Literal

from floorline_contracts.base import JsonObject
from hook_runner.domain.local_time import wall_clock

DatePart = Literal["date", "time", "both"]

#: A number as JavaScript's `String` writes it, up to the size of the largest double.
NUMBER = r"^(NaN|-?(Infinity|[0-9]{1,309}(\.[0-9]{1,30})?|[0-9](\.[0-9]{1,30})?e[+-][0-3]?[0-9]{1,2}))$"

_DEFAULT_MAX_FRACTION_DIGITS = 3
_ANY_DOUBLE = Context(prec=500, rounding=ROUND_HALF_UP)


@dataclass(frozen=True)
class _Locale:
    date: str  # a format string of the datetime `t`
    between: str  # a date and its time
    day_periods: tuple[str, str] | None  # None for a 24-hour clock
    separators: str  # of groups, then of decimals
    minus: str = "-"


_LOCALES = {
    "en-US": _Locale("{t.month}/{t.day}/{t.year}", ", ", ("AM", "PM"), ",."),
    "en-CA": _Locale("{t:%Y-%m-%d}", ", ", ("a.m.", "p.m."), ",."),
    "en-GB": _Locale("{t:%d/%m/%Y}", ", ", None, ",."),
    "de-DE": _Locale("{t.day}.{t.month}.{t.year}", ", ", None, ".,"),
    "sv-SE": _Locale("{t:%Y-%m-%d}", " ", None, "\N{NO-BREAK SPACE},", "\N{MINUS SIGN}"),
}
_BY_TAG = {tag.lower(): locale for tag, locale in _LOCALES.items()}
_BY_TAG |= {"en": _LOCALES["en-US"], "de": _LOCALES["de-DE"], "sv": _LOCALES["sv-SE"]}


def format_date(epoch_ms: int, part: DatePart, tag: str, options: JsonObject) -> str:
    locale = _locale(tag, options, ["timeZone"], "Build the text from plantTime()")
    local = wall_clock(epoch_ms, str(options.get("timeZone", "UTC")))
    date, time = locale.date.format(t=local), f"{local:%H:%M:%S}"
    if locale.day_periods:
        time = f"{local.hour % 12 or 12}:{local:%M:%S} {locale.day_periods[local.hour >= 12]}"
    return {"date": date, "time": time, "both": date + locale.between + time}[part]


def format_number(text: str, tag: str, options: JsonObject) -> str:
    known = ["minimumFractionDigits", "maximumFractionDigits"]
    locale = _locale(tag, options, known, "Build the text with toFixed()")
    if any(type(digits) is not int or not 0 <= digits <= 20 for digits in options.values()):
        raise ValueError("a number of fraction digits must be a whole number from 0 to 20")
    least: int = options.get("minimumFractionDigits", 0)
    most: int = options.get("maximumFractionDigits", max(least, _DEFAULT_MAX_FRACTION_DIGITS))
    if least > most:
        raise ValueError("minimumFractionDigits is above maximumFractionDigits")
    number = Decimal(text)
    sign = locale.minus if number.is_signed() else ""
    if not number.is_finite():
        return "NaN" if number.is_nan() else f"{sign}∞"
    rounded = _ANY_DOUBLE.quantize(number.copy_abs(), Decimal(1).scaleb(-most))
    whole, _, fraction = f"{rounded:,f}".partition(".")
    digits = f"{whole}.{fraction.rstrip('0').ljust(least, '0')}".removesuffix(".")
    return sign + digits.translate(str.maketrans(",.", locale.separators))


def _locale(tag: str, options: JsonObject, known_options: list[str], advice: str) -> _Locale:
    if tag.lower() not in _BY_TAG:
        raise ValueError(f"the locale {tag[:40]} is not supported, only {', '.join(_LOCALES)}. {advice}")
    if unknown := [name for name in options if name not in known_options]:
        raise ValueError(
            f"the option {unknown[0][:40]} is not supported, only {' and '.join(known_options)}. {advice}"
        )
    return _BY_TAG[tag.lower()]
