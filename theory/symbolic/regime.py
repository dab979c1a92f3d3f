"""Signs that SymPy cannot decide, settled by sample values and kept as stated conditions."""

from collections.abc import Mapping
from functools import lru_cache

import sympy as sp

DIGITS = 50
ZERO = sp.Float(1e-35)  # relative to the terms that cancelled


@lru_cache(maxsize=4096)
def unknown_factor(expression: sp.Expr) -> sp.Expr:
    """`expression` over those of its factors whose sign SymPy knows, so with the same sign."""
    if expression.is_positive or expression.is_negative:
        return sp.sign(expression)
    result = sp.S.One
    for factor in sp.Mul.make_args(sp.factor(expression)):
        base, exponent = factor.as_base_exp()
        if factor.is_negative:
            result = -result
        elif exponent.is_odd:
            result *= base.args[0] - 1 if isinstance(base, sp.log) else 1 if base.is_positive else base
        elif not (factor.is_positive or exponent.is_even):
            result *= factor
    return result


def inequality(positive: sp.Expr) -> sp.Basic:
    """`positive > 0`, with no minus sign on either side."""
    minus = sp.Add(*(term for term in sp.Add.make_args(positive) if term.could_extract_minus_sign()))
    larger, smaller = positive - minus, -minus
    return (
        sp.Lt(smaller, larger, evaluate=False) if larger.is_number else sp.Gt(larger, smaller, evaluate=False)
    )


class Regime:
    """The region of parameters around `samples` in which every sign that was asked for stays the same."""

    def __init__(self, samples: Mapping[sp.Symbol, sp.Expr]) -> None:
        self.samples = dict(samples)
        self.positives: list[sp.Expr] = []
        self._floats = {symbol: value.evalf(DIGITS) for symbol, value in samples.items()}
        self._values: dict[sp.Expr, sp.Expr] = {}

    def value(self, expression: sp.Expr) -> sp.Expr:
        if expression not in self._values:
            # Coefficients are sums and products of earlier ones, whose values are known.
            if expression.is_Add or expression.is_Mul:
                number = expression.func(*map(self.value, expression.args))
            else:
                number = expression.xreplace(self._floats)
            self._values[expression] = number if number.is_Float else number.evalf(DIGITS)
        return self._values[expression]

    def is_zero(self, expression: sp.Expr) -> bool:
        size = sum(abs(self.value(term)) for term in sp.Add.make_args(expression))
        return bool(abs(self.value(expression)) <= ZERO * size)

    def sign(self, expression: sp.Expr, state: bool = True) -> int:
        """The sign at the samples. With `state`, it becomes a condition unless it holds everywhere."""
        if self.is_zero(expression):
            return 0
        sign = 1 if self.value(expression) > 0 else -1
        if state and expression.free_symbols:
            self.positives.append(sign * expression)
        return sign

    def conditions(self, numbers: Mapping[sp.Symbol, sp.Expr]) -> tuple[sp.Basic, ...]:
        """The stated signs that are still open once `numbers` are put in, less those that others imply."""
        found = dict.fromkeys(unknown_factor(positive.xreplace(numbers)) for positive in self.positives)
        open_ = [positive for positive in found if positive.free_symbols and not positive.is_positive]
        needed = [one for one in open_ if not any((one - other).is_positive for other in open_)]
        return tuple(map(inequality, needed))
