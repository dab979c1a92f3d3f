"""The building blocks of the exact curve, each with its exact, mpmath and NumPy value."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp
from mpmath import mp

from zipf_rhm.theory.symbolic import power_sums, symbols
from zipf_rhm.theory.symbolic.evaluation import (
    Arrays,
    Node,
    as_float,
    as_mpf,
    compare,
    exact_number,
    length,
    rational,
)

READABLE_DIGITS = 12
MAX_ROOT = 12
NEGLIGIBLE_STEP = 1e11  # this many ranks from both ends, a misplaced tie moves the tail by about 1e-11


class PowerSum(Node):
    """PowerSum(sigma, A, B) is the sum of k^-sigma from A to B: zeta(sigma, A) - zeta(sigma, B + 1)."""

    is_extended_nonnegative = True

    @classmethod
    def simplified(cls, *arguments: Any) -> sp.Expr | None:
        sigma, first, last = arguments
        if first is sp.oo or first == last + 1:
            return sp.S.Zero
        if first == 1 and last is sp.oo:
            return sp.zeta(sigma)
        node = sp.Expr.__new__(cls, *arguments)
        return node.rational() if node.length() <= READABLE_DIGITS else None

    def definition(self) -> sp.Expr:
        sigma, first, last = self.args
        if first.is_integer or first.has(RanksBelow, sp.ceiling):
            return sp.Sum(symbols.k**-sigma, (symbols.k, first, last))
        return self.closed_form()

    def closed_form(self) -> sp.Expr:
        sigma, first, last = self.args
        beyond = 0 if last is sp.oo else sp.zeta(sigma, last + 1, evaluate=False)
        return sp.zeta(sigma, first, evaluate=False) - beyond

    def length(self) -> float:
        if not all(argument.is_Integer for argument in self.args):
            return math.inf
        sigma, first, last = self.args
        # The denominator divides both lcm(1..B)^sigma, which is below 3^(B sigma), and the product.
        return float(sigma * min(0.48 * last, (last - first + 1) * math.log10(max(last.p, 1))))

    def rational(self) -> sp.Rational:
        return sp.Rational(power_sums.power_sum_fraction(*map(int, self.args)))

    def mpf(self) -> Any:
        sigma, first, last = self.args
        return power_sums.power_sum_mpf(as_mpf(sigma - 1), as_mpf(first), as_mpf(last + 1 - first))

    def floats(self, arrays: Arrays) -> Any:
        sigma, first, last = self.args
        start, end = arrays(first), as_float(last + 1)
        return power_sums.power_sum_floats(as_float(sigma - 1), start, np.maximum(end - start, 0))

    def _eval_is_extended_positive(self) -> bool | None:
        return True if self.args[1] == 1 and self.args[2].is_positive else None

    def _eval_is_finite(self) -> bool | None:
        return True if self.args[1].is_positive else None

    def _latex(self, printer: Any) -> str:
        if self.args[1] == 1:
            return super()._latex(printer)
        zetas = printer._print(self.closed_form())
        return str(zetas) if self.args[2] is sp.oo else rf"\left({zetas}\right)"


class Tail(Node):
    """Tail(sigma, K, m) is the share of PowerSum(sigma, 1, m) beyond rank K; exactly 1 at K = 0."""

    @classmethod
    def simplified(cls, *arguments: Any) -> sp.Expr | None:
        return sp.Expr.__new__(cls, *arguments).definition() if arguments[1].is_number else None

    def definition(self) -> sp.Expr:
        sigma, K, m = self.args
        return PowerSum(sigma, K + 1, m) / PowerSum(sigma, 1, m)

    def floats(self, arrays: Arrays) -> Any:
        return np.where(arrays(self.args[1]) > 0, np.minimum(arrays(self.definition()), 1), 1)

    def _sympystr(self, printer: Any) -> str:
        return f"({printer._print(self.definition())})"


class RanksBelow(Node):
    """RanksBelow(P, unit, sigma, m) counts the ranks k <= m with unit k^sigma < P. Ties are exact."""

    is_integer = True
    is_nonnegative = True

    @classmethod
    def simplified(cls, *arguments: Any) -> sp.Expr | None:
        if not all(argument.is_number for argument in arguments):
            return None
        P, unit, sigma, m = arguments
        P = exact_number("P", P)

        def kappa() -> Any:
            return (as_mpf(P) / as_mpf(unit)) ** (1 / as_mpf(sigma))

        spare = 100 + int(1 / as_float(sigma)).bit_length()
        with mp.workprec(spare):
            if (rough := kappa()) > 2 * as_mpf(m):
                return m
        with mp.workprec(spare + 64 * (max(mp.mag(rough), 0) // 64 + 1)):
            nearest = int(mp.nint(fine := kappa()))
            gap = fine - nearest
        if nearest and abs(gap) < 1e-20:
            gap = compare(P, unit * power(nearest, sigma))
        return min(m, sp.Integer(max(0, nearest if gap > 0 else nearest - 1)))

    def definition(self) -> sp.Expr:
        P, unit, sigma, m = self.args
        below = sp.ceiling(power(P / unit, 1 / sigma), evaluate=False) - 1
        return below if m is sp.oo else sp.Min(m, below, evaluate=False)

    def floats(self, arrays: Arrays) -> Any:
        P, *constants = self.args
        unit, sigma, m = map(as_float, constants)
        kappa = np.minimum((arrays(P) / unit) ** (1 / sigma), m + 1)
        count = np.clip(np.ceil(kappa) - 1, 0, m)
        rounding = 4e-16 * kappa * (2 + 2 / sigma + np.log1p(kappa))
        close = (np.abs(kappa - np.rint(kappa)) <= rounding) & (kappa > 0.5) & (kappa < m + 1)
        doubtful = np.flatnonzero(close & (np.minimum(kappa, m - kappa) < NEGLIGIBLE_STEP))
        count[doubtful] = arrays.decided(self, doubtful)
        return count

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return sp.S.Zero  # between the steps


class AnyFails(Node):
    """AnyFails(u, n) is 1 - (1 - u)^n, kept accurate at small u. More pairs (u, n) add more factors."""

    @classmethod
    def simplified(cls, *arguments: Any) -> sp.Expr | None:
        if len(arguments) == 2 and (arguments[1] == 1 or arguments[0] in (0, 1)):
            return arguments[0]
        return None

    @property
    def pairs(self) -> list[tuple[sp.Expr, sp.Expr]]:
        return list(zip(self.args[::2], self.args[1::2], strict=True))

    def definition(self, evaluate: bool = True) -> sp.Expr:
        return 1 - sp.Mul(*(sp.Pow(1 - u, n, evaluate=evaluate or not u.is_Rational) for u, n in self.pairs))

    def length(self) -> float:
        return sum(float(n) * length(u) if n.is_Integer else math.inf for u, n in self.pairs)

    def rational(self) -> sp.Rational:
        return 1 - sp.Mul(*((1 - rational(u)) ** n for u, n in self.pairs))

    def mpf(self) -> Any:
        log_success = mp.fsum(as_mpf(n) * mp.log1p(-min(as_mpf(u), 1)) for u, n in self.pairs)
        return -mp.expm1(max(log_success, -mp.prec))

    def floats(self, arrays: Arrays) -> Any:
        # A summed tail can round above 1, and an n beyond the floats must not turn u = 0 into NaN.
        terms = (np.minimum(arrays(n), 1e308) * np.log1p(-np.minimum(arrays(u), 1)) for u, n in self.pairs)
        return 0.0 - np.expm1(sum(terms))

    def _sympystr(self, printer: Any) -> str:
        return f"({printer._print(self.definition(evaluate=False))})"

    def _latex(self, printer: Any) -> str:
        return rf"\left({printer._print(self.definition(evaluate=False))}\right)"


class Clip(Node):
    """Clip(value, low, high) is the value, kept within the limits."""

    @classmethod
    def simplified(cls, *arguments: Any) -> sp.Expr | None:
        value, low, high = arguments
        if not all(argument.is_number for argument in arguments):
            return None
        if high is not sp.oo and compare(value, high) >= 0:
            return high
        return low if compare(value, low) <= 0 else value

    def definition(self) -> sp.Expr:
        value, low, high = self.args
        return sp.Min(high, sp.Max(low, value, evaluate=False), evaluate=False)

    def floats(self, arrays: Arrays) -> Any:
        return np.clip(*map(arrays, self.args))


class Power(Node):
    """A positive base to a fraction such as 0.6180339887, whose root SymPy would try to extract."""

    is_positive = True

    def definition(self) -> sp.Expr:
        return sp.Pow(*self.args, evaluate=False)

    def mpf(self) -> Any:
        return mp.power(*map(as_mpf, self.args))

    def floats(self, arrays: Arrays) -> Any:
        return np.power(*map(arrays, self.args))

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        base, exponent = self.args
        return self * exponent * base.diff(symbol) / base


def power(base: Any, exponent: sp.Expr) -> sp.Expr:
    awkward = exponent.is_Rational and exponent.q > MAX_ROOT and base not in (0, 1, sp.oo)
    return Power(base, exponent) if awkward else sp.Pow(base, exponent)


def substitute(expression: sp.Expr, values: Mapping[sp.Expr, Any]) -> sp.Expr:
    """`xreplace`, with every power built by `power`."""
    if expression in values or not expression.args:
        return sp.sympify(values.get(expression, expression))
    arguments = [substitute(argument, values) for argument in expression.args]
    if arguments == list(expression.args):
        return expression
    return power(*arguments) if expression.is_Pow else expression.func(*arguments)
