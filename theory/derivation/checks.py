"""Comparing a formula with a number that was found another way."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import sympy as sp

from zipf_rhm.theory.symbolic.nodes import substitute

DIGITS = 16
ROUNDING = sp.Rational(1, 10**12)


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
        return number if number.is_Rational else sp.N(number, DIGITS)

    def accepts(self, value: sp.Expr) -> bool:
        reference = self.value(self.reference)
        rounding = 0 if value.is_Rational and reference.is_Rational else abs(reference) * ROUNDING
        allowed = self.value(self.tolerance)
        below, above = (0 if self.bound == side else allowed for side in ("upper", "lower"))
        return bool(value.is_comparable and -below - rounding <= value - reference <= above + rounding)
