"""The probabilities of a layer's rules, and the sums over ranks that the curves need."""

import bisect
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import lru_cache
from typing import Any, Self

import numpy as np
import sympy as sp
from mpmath import mp

from zipf_rhm.arrays import FloatArray
from zipf_rhm.errors import InputError
from zipf_rhm.theory.symbolic import mixtures, symbols
from zipf_rhm.theory.symbolic.evaluation import Arrays, Node, as_float, as_mpf, compare, exact_number
from zipf_rhm.theory.symbolic.mixtures import Spectrum
from zipf_rhm.theory.symbolic.nodes import PowerSum, RanksBelow, Tail, power

LOG_LAST_RANK = 700.0


def as_floats(numbers: Iterable[sp.Expr]) -> FloatArray:
    return np.array([x.p / x.q if x.is_Rational else as_float(x) for x in numbers])


class Zipf(sp.Basic):  # type: ignore[misc]
    """Zipf(a, m): f_k = k^-(1+a) / H for k = 1..m, with a > -1."""

    def __new__(cls, a: Any, m: Any) -> Self:
        law: Self = super().__new__(cls, sp.sympify(a), sp.sympify(m))
        return law

    a = property(lambda self: self.args[0])
    m = property(lambda self: self.args[1])
    sigma = property(lambda self: 1 + self.a)
    support = distinct = m

    @property
    def H(self) -> sp.Expr:
        """The normalisation, which Appendix B replaces by 1/a."""
        return PowerSum(self.sigma, 1, self.m)

    @property
    def purity(self) -> sp.Expr:
        """F, the sum of squared probabilities."""
        return PowerSum(2 * self.sigma, 1, self.m) / self.H**2

    def probability(self, k: sp.Expr) -> sp.Expr:
        return 1 / (self.H * power(k, self.sigma))

    def tail(self, K: sp.Expr) -> sp.Expr:
        """The probability of the ranks above K. A real K interpolates with Hurwitz's zeta."""
        return Tail(self.sigma, K, self.m)

    def resolved(self, P: sp.Expr, scale: sp.Expr) -> sp.Expr:
        """The number of ranks with scale / f_k < P."""
        return RanksBelow(P, scale * self.H, self.sigma, self.m)

    def lost_mass(self, P: sp.Expr, scale: sp.Expr) -> sp.Expr:
        return self.tail(self.resolved(P, scale))

    def atoms(self) -> list[tuple[sp.Expr, sp.Expr]]:
        """Each distinct probability, with the number of rules that have it."""
        return [(self.probability(k), sp.S.One) for k in range(1, self.m + 1)]

    def missed(self, z: sp.Expr) -> sp.Expr:
        f_k = self.probability(symbols.k)
        return sp.Sum(f_k * sp.exp(-z * f_k), (symbols.k, 1, self.m))

    def missed_mpf(self, z: Any) -> Any:
        sigma, m, H = as_mpf(self.sigma), as_mpf(self.m), as_mpf(self.H)
        t = z / H
        least = t * m**-sigma
        # Ranks below `first` are damped beyond the working precision, and from `smooth` on a term differs
        # little enough from its neighbours for Euler-Maclaurin to converge.
        first = max(1, min(self.m, int((t / (least + mp.prec)) ** (1 / sigma))))
        smooth = first + int(mp.prec * max(sigma, 1))
        peak = min(m, max(1, t ** (1 / sigma)))
        unit = peak**-sigma * mp.exp(-t * peak**-sigma)

        def term(k: Any) -> Any:
            return (rate := mp.power(k, -sigma)) * mp.exp(-t * rate) / unit

        def derivatives(k: Any) -> Iterator[Any]:
            """From the Taylor series in e of the term at k (1 + e), the exponential of a known series."""
            exponent, logs, series = t * k**-sigma, [], [term(k)]
            for j in itertools.count(1):
                yield series[-1] * mp.factorial(j - 1) / k ** (j - 1)
                logs.append(sigma * (-1) ** j - j * exponent * mp.binomial(-sigma, j))
                series.append(mp.fdot(logs, reversed(series)) / j)

        total = mp.fsum(map(term, range(first, min(self.m + 1, smooth))))
        if smooth <= self.m:
            alpha, start = as_mpf(self.a / self.sigma), mp.mpf(int(smooth))
            with mp.extraprec(mp.prec):
                ends = mp.gammainc(alpha, least) - mp.gammainc(alpha, t * start**-sigma)
            integral = ends * t**-alpha / (sigma * unit)
            slopes = {"adiffs": derivatives(start), "bdiffs": derivatives(m)}
            # The tolerance is absolute, and the sum is about as large as the integral.
            total += mp.sumem(term, [start, m], integral=integral, tol=mp.eps * max(1, integral), **slopes)
        return total * unit / H

    def spectrum(self, floor: float) -> Spectrum:
        """The law of log f in floats. Rules with log f below `floor` are merged."""
        sigma, log_H = as_float(self.sigma), math.log(as_float(self.H))
        last = min(
            self.m, sp.Integer(math.ceil(math.exp(np.clip((-floor - log_H) / sigma, 0, LOG_LAST_RANK))))
        )
        ranks, counts = mixtures.rank_rule(float(last), sigma)
        logs = -sigma * np.log(ranks) - log_H
        weights = np.append(np.exp(logs + np.log(counts)), as_float(self.tail(last)))
        return Spectrum(np.append(logs, min(floor, logs.min())), weights)


class Table(sp.Basic):  # type: ignore[misc]
    """Table(probabilities, counts): any law, as its distinct positive probabilities from the largest down."""

    def __new__(cls, probabilities: sp.Tuple, counts: sp.Tuple) -> Self:
        # Sorting here also orders a table whose symbols are given values later.
        atoms = list(zip(probabilities, counts, strict=True))
        if not probabilities.free_symbols:
            atoms.sort(
                key=lambda atom: Fraction(atom[0].p, atom[0].q) if atom[0].is_Rational else as_float(atom[0]),
                reverse=True,
            )
        table: Self = super().__new__(cls, *(sp.Tuple(*column) for column in zip(*atoms, strict=True)))
        return table

    @classmethod
    def of(cls, probabilities: Iterable[Any]) -> Self:
        counts = Counter(f for f in probabilities if f != 0)
        return cls(sp.Tuple(*counts), sp.Tuple(*counts.values()))

    @classmethod
    def uniform(cls, m: sp.Expr) -> Self:
        return cls(sp.Tuple(1 / m), sp.Tuple(m))

    support = property(lambda self: sp.Add(*self.args[1]))
    distinct = property(lambda self: sp.Integer(len(self.args[0])))

    @property
    def purity(self) -> sp.Expr:
        return sp.Add(*(count * f * f for f, count in self.atoms()))

    def probability(self, k: sp.Expr) -> sp.Expr:
        if self.distinct == 1 and not (k.is_number and self.support.is_number):
            return self.args[0][0] if self.support != 1 else sp.KroneckerDelta(k, 1)
        if not k.is_number:
            raise InputError(f"the rank {k} is a symbol, but the probabilities are a list: give a number.")
        for f, count in self.atoms():
            if (k := k - count) <= 0:
                return f
        return sp.S.Zero

    def tail(self, K: sp.Expr) -> sp.Expr:
        mass = sp.S.Zero
        for f, count in self.atoms():
            mass += f * (count - min(max(K, 0), count))
            K -= count
        return mass

    def resolved(self, P: sp.Expr, scale: sp.Expr) -> sp.Expr:
        return self.support - Rare(P / scale, self, 0)

    def lost_mass(self, P: sp.Expr, scale: sp.Expr) -> sp.Expr:
        return Rare(P / scale, self, 1)

    def atoms(self) -> list[tuple[sp.Expr, sp.Expr]]:
        return list(zip(*self.args, strict=True))

    def missed(self, z: sp.Expr) -> sp.Expr:
        return sp.Add(*(count * f * sp.exp(-z * f) for f, count in self.atoms()))

    def missed_mpf(self, z: Any) -> Any:
        return mp.fsum(as_mpf(count * f) * mp.exp(-z * as_mpf(f)) for f, count in self.atoms())

    def spectrum(self, floor: float) -> Spectrum:
        f, counts = map(as_floats, self.args)
        return Spectrum(np.log(f), f * counts)


Law = Zipf | Table


@lru_cache(maxsize=8)
def sums_from_rank(table: Table, p: sp.Integer) -> list[sp.Expr]:
    """The sums of f^p over each atom and those after it, ending with the empty sum."""
    terms = (count * f if p else count for f, count in reversed(table.atoms()))
    return list(itertools.accumulate(terms, initial=sp.S.Zero))[::-1]


class Rare(Node):
    """Rare(x, table, p) is the sum of f^p over the rules with x f <= 1: their number or their mass."""

    @classmethod
    def simplified(cls, *arguments: Any) -> sp.Expr | None:
        x, table, p = arguments
        if x.free_symbols or table.free_symbols:
            return None
        x = exact_number("x", x)
        first = bisect.bisect_left(table.args[0], True, key=lambda f: compare(x * f, sp.S.One) <= 0)
        return sums_from_rank(table, p)[first]

    def definition(self) -> sp.Expr:
        x, table, p = self.args
        return sp.Add(*(count * f**p * sp.Heaviside(1 - x * f, 1) for f, count in table.atoms()))

    def floats(self, arrays: Arrays) -> Any:
        x, table, p = self.args
        f, tails = as_floats(table.args[0]), as_floats(sums_from_rank(table, p))
        below, above = (np.searchsorted(1 / f, arrays(x) * (1 + rounding)) for rounding in (-1e-15, 1e-15))
        values, doubtful = tails[below], np.flatnonzero(below != above)
        values[doubtful] = arrays.decided(self, doubtful)
        return values
