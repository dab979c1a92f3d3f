"""Numbers as people type them (1e5, 1/2, inf), read exactly."""

import math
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


def as_zipf_exponent(value: Any) -> Fraction | float:
    """The exponent a, as a fraction or as `math.inf`."""
    if is_infinite(value):
        return math.inf
    if (a := as_fraction("a", value)) < -1:
        raise InputError(f"a = {value} is below -1, where rules are uniform: give a >= -1.")
    return a


def as_distribution(name: str, values: Any) -> tuple[Fraction, ...]:
    """Exact probabilities. Rounding in their sum, up to that of float32, is divided out."""
    if isinstance(values, str) or not isinstance(values, Iterable):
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
