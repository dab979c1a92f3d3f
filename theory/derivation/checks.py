"""Comparing a formula with a number that was found another way."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

import sympy as sp

from zipf_rhm.theory.symbolic.nodes import substitute

DIGITS = 16
ROUNDING = sp.Rational(1, 10**12)
MANY_TERMS, SPARE_DIGITS = 12, 8


def evaluated(number: sp.Expr) -> sp.Expr:
    """The terms of a long series share a few factors, which `sympy.N` would evaluate anew in each."""
    if len(terms := sp.Add.make_args(number)) > MANY_TERMS:
        real = cache(lambda factor: sp.N(factor, DIGITS + SPARE_DIGITS))
        values = [sp.Mul(*map(real, sp.Mul.make_args(term))) for term in terms]
        total = sp.Add(*values)
        if total.is_Float and abs(total) * 10**SPARE_DIGITS > sum(map(abs, values)):
            return sp.N(total, DIGITS)
    return sp.N(number, DIGITS)


@dataclass(frozen=True)
class Check:
    """A number that a step's expression must reproduce at one point, found by the route `against`.

    `at` gives a value to every symbol of the expression, and `where` says what is special about that point,
    such as "a tie". `tolerance` is absolute, for an approximation with a known error; rounding is always
    allowed for, unless both sides are fractions. A `bound` must also lie on its own side of the reference.
    """

    against: str
    reference: Any
    at: Mapping[sp.Symbol, Any] = field(default_factory=dict)
    tolerance: Any = 0
    bound: Literal["lower", "upper"] | None = None
    where: str = ""

    def value(self, expression: Any) -> sp.Expr:
        number = substitute(sp.sympify(expression), self.at)
        return number if number.is_Rational else evaluated(number)

    def accepts(self, value: sp.Expr) -> bool:
        reference = self.value(self.reference)
        rounding = 0 if value.is_Rational and reference.is_Rational else abs(reference) * ROUNDING
        allowed = self.value(self.tolerance)
        below, above = (0 if self.bound == side else allowed for side in ("upper", "lower"))
        return bool(value.is_comparable and -below - rounding <= value - reference <= above + rounding)
