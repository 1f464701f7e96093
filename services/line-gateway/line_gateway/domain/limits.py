"""Checks a machine's measurements against the limits in its line file."""

import re
import struct
from decimal import Decimal

from floorline_contracts.facts import Limit, Work
from floorline_contracts.line_file import LimitSpec, MachineSpec
from floorline_contracts.phrases import phrase

_NUMBER = re.compile(r"[+-]?(\d{1,400}(\.\d{0,400})?|\.\d{1,400})([eE][+-]?\d{1,3})?", re.ASCII)
#: The relative error of a few operations on 64-bit floats, as in 0.1 + 0.2.
_DOUBLE_ERROR = Decimal("1e-15")
_MAX_REASON_LENGTH = 4000


def apply(spec: MachineSpec | None, work: Work) -> Work:
    """The work with its machine's limits, and as a reject if a measurement does not meet them.

    A report whose result is unknown may have lost its measurements too, so only a number can reject it.
    """
    if not spec or not spec.limits:
        return work
    measured = work.measurements or {}
    faults = [
        fault
        for name, limit in spec.limits.items()
        if work.result != "unknown" or _as_number(measured.get(name)) is not None
        if (fault := fault_of(name, measured.get(name), limit))
    ]
    limits = {name: Limit(**dict(limit)) for name, limit in spec.limits.items()}
    if not faults or (work.result == "reject" and work.reason):
        return work.model_copy(update={"limits": limits})
    return work.model_copy(
        update={
            "limits": limits,
            "result": "reject",
            "reported_result": None if work.result == "reject" else work.result,
            "reason": "; ".join(faults)[:_MAX_REASON_LENGTH],
        }
    )


def fault_of(name: str, reported: object, limit: LimitSpec) -> str | None:
    """Why a measurement does not meet its limit, if it does not."""
    if reported is None:
        return phrase("{name} was not measured", name=name)
    if (value := _as_number(reported)) is None:
        return phrase("{name} is not a number", name=name)
    unit = f" {limit.unit}" if limit.unit else ""
    if limit.min is not None and value < limit.min and not _is_float_form(value, limit.min):
        return phrase("{name} {value} is under {limit}", name=name, value=value, limit=f"{limit.min:f}{unit}")
    if limit.max is not None and value > limit.max and not _is_float_form(value, limit.max):
        return phrase("{name} {value} is over {limit}", name=name, value=value, limit=f"{limit.max:f}{unit}")
    return None


def _as_number(reported: object) -> Decimal | None:
    if not isinstance(reported, int | float | Decimal | str):
        return None
    text = str(reported).strip()
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def _is_float_form(value: Decimal, bound: Decimal) -> bool:
    """Whether the value is the bound itself as a binary float holds it, written to any number of digits.

    A PLC's 32-bit REAL cannot hold 5.1, and reports 5.0999999 or 5.099999904632568 for it.
    """
    if abs(value - bound) <= abs(bound) * _DOUBLE_ERROR:
        return True
    if abs(value - bound) > abs(bound):  # which also keeps it within a REAL's range
        return False
    real, last_digit = _as_real(bound), Decimal(1).scaleb(int(value.as_tuple().exponent))
    return _as_real(value) == real and abs(value - real) < max(last_digit, abs(real) * _DOUBLE_ERROR)


def _as_real(number: Decimal) -> Decimal:
    return Decimal(struct.unpack("f", struct.pack("f", float(number)))[0])
