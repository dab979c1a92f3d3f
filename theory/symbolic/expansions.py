"""The first terms of an expression as its variable grows, with symbols in the exponents.

SymPy's `series` and `limit` give up, or never return, on k^-(1+a) ln(k)^b and its like. This recursion over
the expression always ends. Where the order of two terms depends on a parameter, a `Regime` decides.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cmp_to_key, reduce
from typing import Any, TypeVar

import sympy as sp

from zipf_rhm.theory.symbolic.forms import exponential, merged
from zipf_rhm.theory.symbolic.regime import Regime
from zipf_rhm.theory.symbolic.scales import (
    ONE,
    Base,
    Monomial,
    exp_of,
    iterated_log,
    log_of,
    over,
    times,
    written,
)

T = TypeVar("T")
Term = tuple[Monomial, sp.Expr]

LENGTHS = (3, 5, 8)  # of the series, tried in turn while cancellations leave too little
AS_GAMMA = (sp.factorial, sp.binomial, sp.beta, sp.RisingFactorial, sp.FallingFactorial, sp.catalan)
AS_EXP = (sp.sinh, sp.cosh, sp.tanh, sp.coth, sp.sech, sp.csch)


class NoExpansion(Exception):
    """The expression is not made of powers, logarithms and exponentials at infinity."""


class TooShort(NoExpansion):
    """The terms that were kept have cancelled."""


@dataclass(frozen=True)
class Series:
    """`terms` from the largest down, and the size of what is left out: None if nothing is."""

    terms: tuple[Term, ...]
    error: Monomial | None = None

    def written(self, X: sp.Expr) -> list[sp.Expr]:
        return [merged(coefficient) * written(monomial, X) for monomial, coefficient in self.terms]


def constant(value: Any) -> Series:
    return Series(((ONE, sp.sympify(value)),) if value != 0 else ())


def monomial_series(monomial: Monomial, coefficient: Any = 1) -> Series:
    return Series(((monomial, sp.sympify(coefficient)),))


VARIABLE = monomial_series(iterated_log(0))


class Expander:
    """Arithmetic on series of at most `length` terms. With `state`, signs become stated conditions."""

    def __init__(self, regime: Regime, length: int, state: bool = True) -> None:
        self.regime, self.length, self.state = regime, length, state
        self._dominant: dict[Monomial, tuple[Base, sp.Expr]] = {}

    def dominant(self, monomial: Monomial) -> tuple[Base, sp.Expr]:
        """The factor that decides whether a monomial other than 1 grows or decays."""

        def order(first: tuple[Base, sp.Expr], second: tuple[Base, sp.Expr]) -> int:
            if isinstance(first[0], int) and isinstance(second[0], int):
                return second[0] - first[0]
            return self.compare(log_of(first[0]), log_of(second[0]), self.state)

        if monomial not in self._dominant:
            self._dominant[monomial] = max(monomial, key=cmp_to_key(order))
        return self._dominant[monomial]

    def compare(self, first: Monomial, second: Monomial, state: bool = False) -> int:
        """1 if `first` outgrows `second`, -1 for the reverse, and 0 if they are the same."""
        if first == second:
            return 0
        return self.regime.sign(self.dominant(over(first, second))[1], state)

    def series(self, terms: Iterable[Term], errors: Iterable[Monomial | None] = ()) -> Series:
        sums: dict[Monomial, sp.Expr] = defaultdict(lambda: sp.S.Zero)
        for monomial, coefficient in terms:
            sums[monomial] += coefficient
        size = cmp_to_key(self.compare)
        error = max((error for error in errors if error is not None), key=size, default=None)
        kept = [
            monomial
            for monomial, coefficient in sums.items()
            if (error is None or self.compare(monomial, error) > 0) and not self.regime.is_zero(coefficient)
        ]
        kept.sort(key=size, reverse=True)
        if len(kept) > self.length:
            kept, error = kept[: self.length], kept[self.length]
        return Series(tuple((monomial, sums[monomial]) for monomial in kept), error)

    def add(self, *parts: Series) -> Series:
        return self.series((term for part in parts for term in part.terms), (part.error for part in parts))

    def multiply(self, first: Series, second: Series) -> Series:
        def size(series: Series) -> Monomial | None:
            return series.terms[0][0] if series.terms else series.error

        pairs = ((first.error, size(second)), (second.error, size(first)))
        return self.series(
            ((times(M, N), b * c) for M, b in first.terms for N, c in second.terms),
            (times(M, N) for M, N in pairs if M is not None and N is not None),
        )

    def scaled(self, series: Series, factor: Any) -> Series:
        return self.multiply(series, constant(factor))

    def lead(self, series: Series) -> Term:
        if not series.terms:
            raise TooShort("all its terms cancel")
        for monomial, _ in series.terms[1:]:
            self.compare(series.terms[0][0], monomial, self.state)
        return series.terms[0]

    def taylor(self, coefficient: Callable[[int], Any], small: Series) -> Series:
        """The sum of coefficient(j) small^j."""
        parts, power = [constant(coefficient(0))], small
        for j in range(1, self.length):
            parts.append(self.scaled(power, coefficient(j)))
            power = self.multiply(power, small)
        return self.add(*parts, Series((), power.terms[0][0] if power.terms else power.error))

    def factored(self, series: Series, positive: bool) -> tuple[Monomial, sp.Expr, Series]:
        """M, c and s in c M (1 + s)."""
        monomial, coefficient = self.lead(series)
        if positive and self.regime.sign(coefficient, self.state) < 0:
            raise NoExpansion("it takes a root or the logarithm of a negative number")
        inverse = monomial_series(over(ONE, monomial), 1 / coefficient)
        return monomial, coefficient, self.multiply(Series(series.terms[1:], series.error), inverse)

    def power(self, series: Series, exponent: sp.Expr) -> Series:
        if exponent.is_Integer and 0 < exponent <= self.length:
            return reduce(self.multiply, [series] * int(exponent))
        monomial, coefficient, small = self.factored(series, positive=not exponent.is_integer)
        binomial = self.taylor(lambda j: sp.Mul(*((exponent - i) / (i + 1) for i in range(j))), small)
        return self.multiply(monomial_series(times(ONE, monomial, exponent), coefficient**exponent), binomial)

    def log(self, series: Series) -> Series:
        monomial, coefficient, small = self.factored(series, positive=True)
        logarithm = sp.expand_log(sp.log(coefficient), force=not coefficient.could_extract_minus_sign())
        large = self.series([*((log_of(base), power) for base, power in monomial), (ONE, logarithm)])
        return self.add(large, self.taylor(lambda j: -sp.Rational((-1) ** j, j) if j else 0, small))

    def split(self, series: Series) -> tuple[list[Term], sp.Expr, Series]:
        """The terms that grow, the constant, and the rest."""
        if series.error is not None and self.compare(series.error, ONE) >= 0:
            raise TooShort("it has too many growing terms in an exponent")
        signs = [(self.compare(term[0], ONE, self.state), term) for term in series.terms]
        small = Series(tuple(term for sign, term in signs if sign < 0), series.error)
        return [term for sign, term in signs if sign > 0], dict(series.terms).get(ONE, sp.S.Zero), small

    def exp(self, series: Series) -> Series:
        large, limit, small = self.split(series)
        monomial = times(ONE, frozenset((exp_of(M), coefficient) for M, coefficient in large))
        lead = monomial_series(monomial, exponential(limit))
        return self.multiply(lead, self.taylor(lambda j: 1 / sp.factorial(j), small))

    def function(self, function: Any, argument: Series) -> Series:
        large, limit, small = self.split(argument)
        if not large:
            t = sp.Dummy("t", real=True)

            def coefficient(j: int) -> sp.Expr:
                value = function(t).diff(t, j).subs(t, limit) / sp.factorial(j)
                if not self.regime.value(value).is_comparable or value.has(sp.oo, -sp.oo):
                    raise NoExpansion(f"{function} is not smooth at {limit}")
                return value

            return self.taylor(coefficient, small)
        if function not in (sp.gamma, sp.loggamma, sp.atan, sp.erfc) or self.regime.sign(large[0][1]) < 0:
            raise NoExpansion(f"the growth of {function} is not known")
        inverse = self.power(argument, sp.S.NegativeOne)

        def odd(coefficient: Callable[[int], sp.Expr]) -> Series:
            return self.taylor(lambda j: coefficient(j // 2) if j % 2 else 0, inverse)

        if function is sp.atan:
            return self.add(constant(sp.pi / 2), odd(lambda i: -sp.Rational((-1) ** i, 2 * i + 1)))
        if function is sp.erfc:
            gaussian = self.exp(self.scaled(self.multiply(argument, argument), -1))
            return self.multiply(gaussian, odd(lambda i: (-1) ** i * sp.rf(sp.S.Half, i) / sp.sqrt(sp.pi)))
        stirling = self.add(
            self.multiply(self.add(argument, constant(-sp.S.Half)), self.log(argument)),
            self.scaled(argument, -1),
            constant((sp.log(2) + sp.log(sp.pi)) / 2),
            odd(lambda i: sp.bernoulli(2 * i + 2) / ((2 * i + 2) * (2 * i + 1))),
        )
        return self.exp(stirling) if function is sp.gamma else stirling

    def of(self, expression: sp.Expr, k: sp.Symbol, value: Series = VARIABLE) -> Series:
        """The series of `expression`, where k has the series `value`."""
        if not expression.has(k):
            return constant(expression)
        if expression == k:
            return value
        if isinstance(expression, AS_GAMMA + AS_EXP):
            plain = expression.rewrite(
                sp.exp if isinstance(expression, AS_EXP) else sp.gamma, piecewise=False
            )
            if not plain.has(expression):
                return self.of(plain, k, value)
        if expression.is_Pow and expression.exp.has(k):
            return self.exp(self.log_of(expression, k, value))
        if not isinstance(expression, sp.Add | sp.Mul | sp.Pow) and len(expression.args) != 1:
            raise NoExpansion(f"the growth of {expression.func} is not known")
        parts = [self.of(argument, k, value) for argument in expression.args]
        if expression.is_Add:
            return self.add(*parts)
        if expression.is_Mul:
            return reduce(self.multiply, parts)
        if expression.is_Pow:
            return self.power(parts[0], expression.exp)
        if isinstance(expression, sp.exp | sp.log):
            return self.exp(parts[0]) if isinstance(expression, sp.exp) else self.log(parts[0])
        return self.function(expression.func, parts[0])

    def log_of(self, expression: sp.Expr, k: sp.Symbol, value: Series = VARIABLE) -> Series:
        """The series of ln(expression). It needs fewer terms than that of a rapidly varying expression."""
        base, exponent = expression.as_base_exp()
        if exponent.has(k) or (exponent != 1 and not exponent.is_even):
            return self.multiply(self.of(exponent, k, value), self.log_of(base, k, value))
        if expression.is_Mul and not expression.could_extract_minus_sign():
            return self.add(*(self.log_of(factor, k, value) for factor in expression.args))
        if isinstance(expression, sp.gamma | sp.factorial) and expression.has(k):
            argument = expression.args[0] + int(isinstance(expression, sp.factorial))
            return self.function(sp.loggamma, self.of(argument, k, value))
        return self.log(self.of(expression, k, value))


def with_enough_terms(regime: Regime, compute: Callable[[Expander], T], state: bool = True) -> T:
    """`compute`, tried with longer series until it no longer finds them `TooShort`."""
    for length in LENGTHS[:-1]:
        try:
            return compute(Expander(regime, length, state))
        except TooShort:
            continue
    return compute(Expander(regime, LENGTHS[-1], state))
