"""Numbers as people type them (1e5, 1/2, inf), read exactly."""

import numbers
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from typing import Any

from zipf_rhm.errors import InputError

MAX_DECIMAL_EXPONENT = 308


def as_fraction(name: str, value: Any) -> Fraction:
    """The number that `value` stands for: the floats 0.1 and 1/3 give 1/10 and 1/3."""
    if isinstance(value, numbers.Rational) and not isinstance(value, bool):
        return Fraction(int(value.numerator), int(value.denominator))
    if getattr(value, "is_Float", False):
        value = float(value)
    text = str(value).strip()
    try:
        if "/" in text:
            return Fraction(text.replace(" ", ""))
        decimal = Decimal(text)
        if decimal and abs(decimal.adjusted()) > MAX_DECIMAL_EXPONENT:
            raise OverflowError
        exact = Fraction(decimal)
    except (InvalidOperation, OverflowError, ValueError, ZeroDivisionError):
        raise InputError(
            f"{name} = {value!r} is not a number within 1e±{MAX_DECIMAL_EXPONENT}: "
            "write it like 3, 0.5, 1/2 or 1e5."
        ) from None
    if isinstance(value, float) and float(simple := exact.limit_denominator(10**6)) == value:
        return simple
    return exact


def as_integer(name: str, value: Any, minimum: int) -> int:
    number = as_fraction(name, value)
    if number.denominator != 1 or number < minimum:
        raise InputError(f"{name} = {value} is not allowed: give a whole number of at least {minimum}.")
    return int(number)


def is_infinite(value: Any) -> bool:
    return str(value).strip().lower().lstrip("+") in ("inf", "infinity", "oo")


def is_expression(value: Any) -> bool:
    """Whether `value` is a SymPy expression other than a plain number. SymPy need not be imported."""
    return hasattr(value, "free_symbols") and not getattr(value, "is_Number", False)


def is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def certainly(comparison: Any) -> bool:
    """Whether a comparison of numbers or of SymPy expressions is known to hold."""
    return bool(comparison == True)  # noqa: E712 (an undecided relation has no truth value)


def as_distribution(name: str, values: Any) -> tuple[Fraction, ...]:
    """Exact probabilities. Rounding in their sum, up to that of float32, is divided out."""
    if not is_list(values):
        raise InputError(f"{name} is {values!r}, not a list: give one list of probabilities per layer.")
    f = [as_fraction(f"a probability in {name}", value) for value in values]
    if any(f_k < 0 for f_k in f):
        raise InputError(f"{name} has the probability {float(min(f)):g}: probabilities must be >= 0.")
    if abs((total := sum(f, Fraction(0))) - 1) > 1e-6:
        raise InputError(
            f"the probabilities of {name} sum to {float(total):.7g}, not 1: "
            "rescale them (fractions such as 1/3 are accepted)."
        )
    return tuple(f_k / total for f_k in f)
