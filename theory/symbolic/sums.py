"""Sums over ranks that stay unevaluated. SymPy's own `Sum` stops at its first small term when evaluated."""

import itertools
import math
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from mpmath import mp

from zipf_rhm.theory.symbolic import calculus, power_sums, symbols
from zipf_rhm.theory.symbolic.evaluation import RangeNode, as_float, as_mpf, length, rational
from zipf_rhm.theory.symbolic.floats import Arrays
from zipf_rhm.theory.symbolic.long_sums import long_sum
from zipf_rhm.theory.symbolic.nodes import Power, is_awkward, power
from zipf_rhm.theory.symbolic.sequences import (
    RANK,
    at,
    body,
    breaks,
    compiled,
    geometric_form,
    is_elementary,
    mp_function,
    power_form,
    sequence,
    split_constants,
)

READABLE_DIGITS = 12
SHARED_FROM = 257
MAX_TERMS = 10_000  # taken one by one, as fractions or on arrays


def rank_sum(term: sp.Expr, k: sp.Symbol, first: Any, last: Any) -> sp.Expr:
    return RankSum(sequence(term, k), first, last)


def term_at(terms: sp.Lambda, k: sp.Expr) -> sp.Expr:
    """One term. SymPy would write out a function such as gamma in full, however large the rank."""
    return at(terms, k) if is_light(terms, k) else sp.Expr.__new__(RankSum, terms, k, k)


def is_light(terms: sp.Lambda, k: sp.Expr) -> bool:
    return not k.is_number or k < MAX_TERMS or is_elementary(body(terms))


class SumNode(RangeNode):
    """The sum of `term` over first, first + 1, ..., last.

    If last - first is not whole, it is the sum from `first` on less that from last + 1 on, as for zeta.
    """

    first = property(lambda self: self.args[1])
    last = property(lambda self: self.arguments[2])
    size = property(lambda self: self.last + 1 - self.first)

    @property
    def term(self) -> sp.Expr:
        """An expression in `RANK`."""
        raise NotImplementedError

    def definition(self) -> sp.Expr:
        return sp.Sum(self.term.xreplace({RANK: symbols.k}), (symbols.k, self.first, self.last))

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        slope = RankSum(sequence(self.term.diff(symbol)), self.first, self.last)
        for start, sign in ((self.first, 1), (self.last + 1, -1)):
            if (speed := start.diff(symbol)) != 0:
                slope += sign * speed * RankSum(sequence(self.term.diff(RANK)), start, sp.oo)
        return slope

    def _eval_nseries(self, x: sp.Symbol, n: int, logx: Any = None, cdir: int = 0) -> sp.Expr:
        return calculus.taylor_series(self, x, n, smooth=not sp.Tuple(self.first, self.last).has(x))

    def _eval_is_extended_nonnegative(self) -> bool | None:
        return self.term.is_nonnegative or None

    def _eval_is_extended_positive(self) -> bool | None:
        return (self.term.is_positive and (self.size.is_extended_positive or self.first == 1)) or None


class RankSum(SumNode):
    """RankSum(terms, A, B) is the sum of any smooth sequence from A to B, which may be infinite."""

    tie_digits = 150

    @classmethod
    def simplified(cls, *arguments: Any) -> sp.Expr | None:
        terms, first, last = arguments
        if (term := body(terms)) == 0 or first is sp.oo or first == last + 1:
            return sp.S.Zero
        if first == last:
            return at(terms, first) if is_light(terms, first) else None
        if first == 1 and term.has(only_first := RANK**-sp.oo):  # a law with a = inf
            return at(sequence(term.xreplace({only_first: 1})), 1)
        if form := power_form(term):
            if not form.exponent.is_positive:
                return form.factor * PowerSum(-form.exponent, first + form.shift, last + form.shift)
        elif geometric := geometric_form(term):
            return geometric[0] * GeometricSum(geometric[1], first, last)
        return None

    term = property(lambda self: body(self.args[0]))

    def length(self) -> float:
        if not (self.size.is_Integer and self.size <= MAX_TERMS and is_light(self.args[0], self.last)):
            return math.inf
        # The first and the last term usually tell that there is no fraction.
        if math.inf in (length(at(self.args[0], k)) for k in (self.first, self.last)):
            return math.inf
        return sum(map(length, written_terms(self)))

    def rational(self) -> sp.Rational:
        return sp.Add(*map(rational, written_terms(self)))

    def _eval_is_finite(self) -> bool | None:
        # Left in doubt, SymPy asks whether the sum is 1, which takes 100 digits for a normalised law.
        return True if self.is_number else None

    def mpf(self) -> Any:
        if self.first.is_Integer and self.first + 1 < SHARED_FROM and self.last > 2 * SHARED_FROM:
            head = RankSum(self.args[0], self.first, SHARED_FROM - 1)
            return head.mpf() + shared_tail(RankSum(self.args[0], SHARED_FROM, self.last))
        with mp.extraprec(64):
            term, first = mp_function(self.term), as_mpf(self.first)
            whole = self.size if self.size.is_Integer or self.size is sp.oo else int(as_mpf(self.size))
            rest = 0 if whole == self.size else as_mpf(self.size - whole)

        def piecewise(function: Any, start: Any, count: Any) -> Any:
            cuts = [cut for k in breaks(self.term) if 0 < (cut := int(k - start)) < count]
            ends = [0, *cuts, mp.inf if count is sp.oo else int(count)]
            return mp.fsum(long_sum(function, start + a, b - a) for a, b in itertools.pairwise(ends))

        def difference(k: Any) -> Any:
            with mp.extraprec(max(0, mp.mag(k)) + 10):
                return term(k) - term(k + rest)

        total = piecewise(term, first + rest, whole)
        return total + piecewise(difference, first, sp.oo) if rest else total

    def floats(self, arrays: Arrays) -> Any:
        if not (self.size.is_Integer and self.size <= MAX_TERMS and self.first.is_number):
            return arrays.pointwise(self)
        if not is_elementary(self.term):
            return arrays.pointwise(self)
        template, constants = split_constants(self.term)
        function, values = compiled(template, len(constants), "numpy"), list(map(arrays, constants))
        return sum(function(k, *values) for k in as_float(self.first) + np.arange(int(self.size)))

    def _sympystr(self, printer: Any) -> str:
        return f"Rank{printer._print(self.definition())}"


@lru_cache(maxsize=8)
def written_terms(total: RankSum) -> list[sp.Expr]:
    return [at(total.args[0], total.first + j) for j in range(total.size)]


@lru_cache(maxsize=64)
def values_by_precision(tail: RankSum) -> dict[int, Any]:
    return {}


def shared_tail(tail: RankSum) -> Any:
    """The long part of every sum of a sequence that starts early. One value serves all lower precisions."""
    values = values_by_precision(tail)
    if max(values, default=0) < mp.prec:
        with mp.workprec(64 * math.ceil(mp.prec / 64)):
            values[mp.prec] = tail.mpf()
    return values[max(values)]


class PowerSum(SumNode):
    """PowerSum(sigma, A, B) is the sum of k^-sigma from A to B: zeta(sigma, A) - zeta(sigma, B + 1)."""

    is_extended_nonnegative = True

    @classmethod
    def simplified(cls, *arguments: Any) -> sp.Expr | None:
        sigma, first, last = arguments
        if first is sp.oo or first == last + 1:
            return sp.S.Zero
        if sigma == 0:
            return last + 1 - first
        if sigma is sp.oo:
            return sp.Integer(first == 1) if first.is_number else None
        if last is sp.oo and (sigma - 1).is_nonpositive:
            return sp.oo
        if first == 1 and last in (1, sp.oo):
            return sp.S.One if last == 1 else sp.zeta(sigma)
        node = sp.Expr.__new__(cls, *arguments)
        return node.rational() if node.length() <= READABLE_DIGITS else None

    term = property(lambda self: RANK ** -self.args[0])

    def closed_form(self) -> sp.Expr:
        sigma, first, last = self.arguments
        beyond = 0 if last is sp.oo else sp.zeta(sigma, last + 1, evaluate=False)
        return sp.zeta(sigma, first, evaluate=False) - beyond

    def definition(self) -> sp.Expr:
        return super().definition() if self.size.is_integer or self.first == 1 else self.closed_form()

    def length(self) -> float:
        sigma, first, last = self.arguments
        if not (sigma.is_Integer and first.is_Rational and self.size.is_Integer):
            return math.inf
        # The denominator divides both lcm(1..B)^sigma, which is below 3^(B sigma), and the product.
        return float(sigma * min(0.48 * last.p, self.size * math.log10(max(last.p, 1))))

    def rational(self) -> sp.Rational:
        sigma, first, _ = self.arguments
        return sp.Rational(
            power_sums.power_sum_fraction(int(sigma), Fraction(first.p, first.q), int(self.size))
        )

    def mpf(self) -> Any:
        return power_sums.power_sum_mpf(as_mpf(self.args[0] - 1), as_mpf(self.first), as_mpf(self.size))

    def floats(self, arrays: Arrays) -> Any:
        if (sigma := self.args[0]).has(arrays.variable) or self.last.has(arrays.variable) or sigma is sp.oo:
            return arrays.pointwise(self)
        count = np.maximum(np.inf if self.last is sp.oo else arrays(self.size), 0)
        return power_sums.power_sum_floats(
            as_float(sigma - 1), *np.broadcast_arrays(arrays(self.first), count)
        )

    def _eval_is_extended_positive(self) -> bool | None:
        return (self.size.is_extended_positive or self.first == 1) or None

    def _eval_as_leading_term(self, x: sp.Symbol, logx: Any = None, cdir: int = 0) -> sp.Expr:
        sigma, first, last = self.arguments
        if last is sp.oo and not sigma.has(x) and sp.limit(first, x, 0) is sp.oo:
            return (power(first, 1 - sigma) / (sigma - 1)).as_leading_term(x)
        return super()._eval_as_leading_term(x, logx, cdir)

    def _eval_power(self, exponent: sp.Expr) -> sp.Expr | None:
        return Power(self, exponent) if is_awkward(self, exponent) else None

    def _eval_is_finite(self) -> bool | None:
        return True if self.args[1].is_positive else None

    def _latex(self, printer: Any) -> str:
        if self.first == 1:
            return super()._latex(printer)
        zetas = printer._print(self.closed_form())
        return str(zetas) if self.last is sp.oo else rf"\left({zetas}\right)"


class GeometricSum(SumNode):
    """GeometricSum(r, A, B) is the sum of r^k from A to B, for any r > 0, 1 included."""

    @classmethod
    def simplified(cls, *arguments: Any) -> sp.Expr | None:
        r, first, last = arguments
        if first is sp.oo or first == last + 1:
            return sp.S.Zero
        if r == 1:
            return last + 1 - first
        if last is sp.oo and (r - 1).is_positive:
            return sp.oo
        node = sp.Expr.__new__(cls, *arguments)
        return node.rational() if node.length() <= READABLE_DIGITS else None

    term = property(lambda self: self.args[0] ** RANK)

    def definition(self) -> sp.Expr:
        r = self.args[0]
        beyond = 0 if self.last is sp.oo else power(r, self.last + 1)
        return (power(r, self.first) - beyond) / (1 - r)

    def length(self) -> float:
        highest = self.first if self.last is sp.oo else self.last
        if not (self.args[0].is_Rational and self.first.is_Integer and highest.is_Integer):
            return math.inf
        return float(highest + 1) * length(self.args[0])

    def rational(self) -> sp.Rational:
        return rational(self.definition())

    def mpf(self) -> Any:
        with mp.extraprec(max(0, mp.mag(as_mpf(self.first + 1 if self.last is sp.oo else self.last)))):
            step, first = as_mpf(self.args[0] - 1), as_mpf(self.first)
            rate = mp.log1p(step) if abs(step) < 0.5 else mp.log(as_mpf(self.args[0]))
            return (
                mp.exp(rate * first)
                * (-1 if self.last is sp.oo else mp.expm1(rate * as_mpf(self.size)))
                / step
            )

    def floats(self, arrays: Arrays) -> Any:
        if (r := self.args[0]).has(arrays.variable):
            return arrays.pointwise(self)
        rate, count = as_float(sp.log(r)), np.inf if self.last is sp.oo else arrays(self.size)
        return np.exp(rate * arrays(self.first)) * np.expm1(rate * count) / as_float(r - 1)
